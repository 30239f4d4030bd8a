"""Invented records of Pi, Claude Code and Codex, and what Playfilo reads from them."""

import json

from playfilo.formats.read import read_source
from playfilo.history.entries import pi_message, read_message
from playfilo.history.messages import AssistantMessage, ToolResultMessage

TIME = "2026-03-01T10:00:00.000Z"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def write(path, records):
    """Text is written as it is, so that a line can be damaged."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join((record if isinstance(record, str) else json.dumps(record)) + "\n" for record in records))
    return path


def read(path):
    problems = []
    source = read_source(path, problems.append)
    return source, list(source.entries), problems


def branch(entries, leaf=None):
    by_id = {entry["id"]: entry for entry in entries}
    path = [by_id[leaf] if leaf else entries[-1]]
    while path[-1]["parentId"]:
        path.append(by_id[path[-1]["parentId"]])
    return path[::-1]


def outline(entries, leaf=None):
    """The messages of a branch, a short line each."""
    lines = []
    for entry in branch(entries, leaf):
        match read_message(pi_message(entry)):
            case AssistantMessage() as reply:
                lines.append(" ".join(filter(None, ["reply", reply.text, *(f"<{call.id}>" for call in reply.calls)])))
            case ToolResultMessage() as result:
                lines.append(f"result <{result.call_id}> {result.text}")
            case message if message:
                kind = "user" if entry["type"] == "message" else entry["type"]
                lines.append(f"{kind} {entry.get('summary', message.text)}")
    return lines


def pi_session(session_id="pi-1", cwd="/garden", turns=("water the ferns",)):
    records = [{"type": "session", "version": 3, "id": session_id, "timestamp": TIME, "cwd": cwd}]
    for turn in turns:
        for role, words in (("user", turn), ("assistant", f"Done: {turn}")):
            number = len(records)
            links = {"id": f"e{number}", "parentId": f"e{number - 1}" if number > 1 else None}
            message = {"role": role, "content": [text(words)]}
            records.append({"type": "message", **links, "timestamp": TIME, "message": message})
    return records


def text(words):
    return {"type": "text", "text": words}


def claude(kind, uuid, parent, **fields):
    common = {"sessionId": "claude-1", "cwd": "/garden", "timestamp": TIME}
    return {"type": kind, "uuid": uuid, "parentUuid": parent, **common, **fields}


def claude_user(uuid, parent, content, **fields):
    return claude("user", uuid, parent, message={"role": "user", "content": content}, **fields)


def claude_reply(uuid, parent, message_id, block, output=1, **fields):
    usage = {"input_tokens": 5, "output_tokens": output, "cache_read_input_tokens": 70}
    message = {"id": message_id, "role": "assistant", "model": "claude-test", "content": [block], "usage": usage}
    return claude("assistant", uuid, parent, message=message, **fields)


def claude_call(uuid, parent, message_id, call_id, **fields):
    block = {"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": f"run {call_id}"}}
    return claude_reply(uuid, parent, message_id, block, **fields)


def claude_result(uuid, parent, call_id, **fields):
    block = {"type": "tool_result", "tool_use_id": call_id, "content": f"ran {call_id}"}
    return claude_user(uuid, parent, [block], **fields)


def claude_session():
    """Calls that run while the reply streams, with results on side branches, and a message typed meanwhile."""
    return [
        {"type": "file-history-snapshot", "messageId": "u1"},
        claude_user("u1", None, "count the seeds"),
        claude_reply("a1", "u1", "m1", {"type": "thinking", "thinking": "three trays", "signature": "sig"}),
        claude_call("a2", "a1", "m1", "t1"),
        claude("progress", "p1", "a2", data={"type": "hook_progress"}),
        claude_call("a3", "a2", "m1", "t2"),
        claude_result("r1", "a2", "t1", toolUseResult={"stdout": "twelve"}),
        claude_call("a4", "r1", "m1", "t3", output=40),
        claude_result("r3", "a4", "t3"),
        claude("attachment", "q1", "r3", attachment={"type": "queued_command", "prompt": "skip the basil"}),
        {"type": "last-prompt", "lastPrompt": "count the seeds"},
        claude_result("r2", "a3", "t2"),
        claude("attachment", "h2", "h1", attachment={"type": "written before its parent"}),
        claude("attachment", "h1", "r2", attachment={"type": "hook_success"}),
        claude_reply("a5", "h2", "m2", text("36 seeds")),
        claude("system", "s1", "a5", subtype="turn_duration"),
        {"type": "ai-title", "aiTitle": "Seed count"},
    ]


def codex(kind, **payload):
    return {"timestamp": TIME, "type": kind, "payload": payload}


def codex_header(**fields):
    return codex("session_meta", id="codex-1", cwd="/garden", **fields)


def codex_message(role, words):
    block = {"type": "output_text" if role == "assistant" else "input_text", "text": words}
    return codex("response_item", type="message", role=role, content=[block])


def codex_turn(words):
    said = [codex_message("user", words), codex("event_msg", type="user_message", message=words)]
    return [*said, codex_message("assistant", f"did {words}")]


def codex_call(call_id, arguments='{"cmd": "ls"}'):
    return codex("response_item", type="function_call", name="shell", call_id=call_id, arguments=arguments)


def codex_output(call_id):
    return codex("response_item", type="function_call_output", call_id=call_id, output=f"ran {call_id}")


def codex_count(total, output):
    last = {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": output}
    return codex("event_msg", type="token_count", info={"total_token_usage": {"n": total}, "last_token_usage": last})


def codex_session():
    summary = [{"type": "summary_text", "text": "two trays"}]
    return [
        codex_header(),
        codex_message("developer", "<permissions>none</permissions>"),
        codex_message("user", "<environment_context>sh</environment_context>"),
        codex("turn_context", model="gpt-test"),
        *codex_turn("count the seeds")[:2],
        codex("response_item", type="reasoning", summary=summary, encrypted_content="sealed"),
        codex_call("t1"),
        codex_call("t2"),
        codex_output("t2"),
        codex("event_msg", type="exec_command_end", call_id="t1"),
        codex_output("t1"),
        codex_count(1, output=7),
        codex_count(1, output=7),
        codex_message("assistant", "24 seeds"),
        codex_count(2, output=9),
        codex("event_msg", type="thread_name_updated", thread_name="Seed count"),
    ]
