"""Invented sessions of the programs that `tests.support.transcripts` does not have. All tell one story."""

from playfilo.formats.edits import written_by
from playfilo.history.entries import read_message
from playfilo.history.messages import AssistantMessage, ToolResultMessage, Usage
from tests.support.transcripts import TIME, branch, outline, pi_session

STORY = ["user sow", "reply Sowing. <t1> <t2>", "result <t1> sown", "result <t2> no water", "reply Done."]


def messages(entries, kind):
    found = (read_message(entry.get("message")) for entry in branch(entries))
    return [message for message in found if isinstance(message, kind)]


def assert_story(entries):
    assert outline(entries) == STORY
    assert [result.is_error for result in messages(entries, ToolResultMessage)] == [False, True]
    reply = messages(entries, AssistantMessage)[0]
    assert (reply.model, reply.usage, reply.stop_reason) == ("test", Usage(40, 7, cache_read=60), "toolUse")
    assert reply.content[0].text == "which bed?"
    assert [(each.path, each.text) for call in reply.calls for each in written_by(call)] == [("/garden/bed", "peas")]


def response(call_id, **body):
    return {"functionResponse": {"id": call_id, "name": "tool", "response": body}}


CALLS = [
    {"id": "t1", "name": "write_file", "args": {"file_path": "/garden/bed", "content": "peas"}},
    {"id": "t2", "name": "run_shell_command", "args": {"command": "water"}},
]


def qwen(number, kind, *parts, **fields):
    links = {"uuid": f"q{number}", "parentUuid": f"q{number - 1}" if number > 1 else None}
    common = {"sessionId": "qwen-1", "timestamp": TIME, "type": kind, "cwd": "/garden"}
    return links | common | ({"message": {"parts": list(parts)}} if parts else {}) | fields


QWEN = [
    qwen(1, "user", {"text": "sow"}),
    qwen(
        2,
        "assistant",
        {"text": "which bed?", "thought": True},
        {"text": "Sowing."},
        *({"functionCall": call} for call in CALLS),
        model="test",
        usageMetadata={"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 7},
    ),
    qwen(3, "system", subtype="ui_telemetry"),
    qwen(4, "tool_result", response("t1", output="sown")),
    qwen(5, "tool_result", response("t2", error="no water")),
    qwen(6, "assistant", {"text": "Done."}),
]


def gemini(message_id, kind, content, **fields):
    return {"id": message_id, "timestamp": TIME, "type": kind, "content": content, **fields}


RESPONSES = [response("t1", output="sown"), response("t2", error="no water")]
GEMINI = [
    {"sessionId": "gemini-1", "projectHash": "unknown", "startTime": TIME},
    gemini("g0", "user", [{"text": "<session_context>Linux</session_context>"}]),
    gemini("g1", "user", [{"text": "sow"}]),
    {"$set": {"lastUpdated": TIME}},
    gemini("g2", "gemini", "Sowing."),
    gemini(
        "g2",
        "gemini",
        "Sowing.",
        model="test",
        thoughts=[{"subject": "", "description": "which bed?"}],
        tokens={"input": 100, "cached": 60, "output": 4, "thoughts": 3},
        toolCalls=[call | {"result": RESPONSES} for call in CALLS],
    ),
    gemini("g3", "user", RESPONSES),
    gemini("g4", "gemini", "Done."),
]


def copilot(kind, event_id="e", **data):
    return {"type": kind, "data": data, "id": event_id, "timestamp": TIME}


COPILOT = [
    copilot("session.start", sessionId="copilot-1", selectedModel="test", context={"cwd": "/garden"}),
    copilot("user.message", content="sow", transformedContent="<now/> sow"),
    copilot("session.usage_record", usage={"inputTokens": 100, "cacheReadTokens": 60, "outputTokens": 7}),
    copilot(
        "assistant.message",
        content="Sowing.",
        reasoningText="which bed?",
        toolRequests=[
            {"toolCallId": "t1", "name": "create", "arguments": {"path": "/garden/bed", "file_text": "peas"}},
            {"toolCallId": "t2", "name": "bash", "arguments": {"command": "water"}},
        ],
    ),
    copilot("tool.execution_complete", toolCallId="t1", success=True, result={"content": "sown"}),
    copilot("tool.execution_complete", toolCallId="t2", result={"content": "no water"}, shellExecution={"exitCode": 3}),
    copilot("assistant.message", content="Done."),
]

OPENCLAW = [pi_session()[0] | {"version": 7}, *pi_session(turns=("one", "two"))[1:]]
