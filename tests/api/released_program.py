"""A user's program that uses all of docs/api.md as commit 37a169b had it. It must run unchanged for good.

It takes a base URL and a model, and needs the replies that `test_released.py` scripts.
"""

import asyncio
import dataclasses
import logging
import os
import sys
from dataclasses import replace
from pathlib import Path

import playfilo
from playfilo import (
    Block,
    Blocked,
    LimitReached,
    PlayfiloError,
    Tool,
    ToolContext,
    ToolError,
    ToolResult,
    events,
    hooks,
)

URL, MODEL = sys.argv[1:]
HERE = Path.cwd()
COMMON = {"base_url": URL, "cwd": HERE / "work", "home": HERE / "home", "environ": {**os.environ, "SHOP": "north"}}
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
HOOKS = {
    "session_start": hooks.SessionStart,
    "session_shutdown": hooks.SessionShutdown,
    "before_agent_start": hooks.BeforeRun,
    "agent_end": hooks.AfterRun,
    "before_request": hooks.BeforeRequest,
    "tool_call": hooks.BeforeTool,
    "tool_result": hooks.AfterTool,
    "before_jump": hooks.BeforeJump,
    "session_before_compact": hooks.BeforeCompact,
    "session_before_switch": hooks.BeforeSwitch,
    "session_switch": hooks.AfterSwitch,
}
EVENTS = """AgentStart AgentEnd TurnStart TurnEnd ReplyStart ReplyDelta MessageEnd ToolStart ToolProgress ToolEnd Jumped
    RetryStart RetryEnd CompactionStart CompactionEnd QueueChanged Notice"""
heard, hooked = [], set()


def stock(part: str, context: ToolContext) -> dict:
    """How many there are."""
    context.progress("counting")
    if part == "none":
        raise ToolError("No such part.")
    return {"shop": context.environ["SHOP"], "in": context.cwd.name}


async def echo(arguments, context):
    return ToolResult((playfilo.Text(arguments["text"]),))


async def answer(question, choices):
    return choices[-1]


def gate(call):
    match call:
        case hooks.BeforeTool("bash", _):
            return Block("no shell")
        case hooks.BeforeTool("echo", arguments):
            assert call == hooks.BeforeTool("echo", {"text": "quiet"})
            return hooks.BeforeTool("echo", {"text": arguments["text"].upper()})
    return None


def setup(agent: playfilo.Agent):
    for name, kind in HOOKS.items():
        agent.on(name, lambda event, name=name, kind=kind: hooked.add(name) if isinstance(event, kind) else None)
    agent.on("tool_call", gate)
    agent.on("tool_result", lambda done: replace(done, result=replace(done.result, details=done.call.id)))
    agent.on("before_agent_start", lambda run: replace(run, text=run.text, system_prompt=run.system_prompt + "!"))
    agent.on("before_request", lambda request: replace(request, messages=request.messages))
    agent.on("before_jump", lambda jump: replace(jump, target="start", note=jump.note + "!", restore_files=False))
    agent.on("session_before_compact", lambda fold: replace(fold, summary=fold.instructions))
    agent.add_tool(stock, writes=False)
    agent.add_tool(Tool("echo", "Says it back.", {"type": "object"}, echo))
    agent.add_command("hello", lambda text: f"Hello, {text}.", "Greets")


async def refused(error, work):
    try:
        await work
    except error:
        return
    raise AssertionError(f"No {error.__name__}")


async def work(agent):
    results = []
    stop = agent.subscribe(lambda event: isinstance(event, events.ToolEnd) and results.append(event.result))
    reply = await agent.prompt("Use the tools.", [playfilo.Image(PIXEL, "image/png")])
    stop()
    assert isinstance(reply, playfilo.AssistantMessage) and (reply.text, reply.stop_reason) == ("Used.", "stop")
    assert all(isinstance(each, playfilo.ToolResultMessage) and each.details == each.call_id for each in results)
    assert [each.text for each in results[:3]] == ['{"shop":"north","in":"work"}', "No such part.", "QUIET"]
    assert "no shell" in results[3].text
    assert (await agent.prompt("/hello you")).text == (await agent.prompt(" /Hello you")).text == "Hello, you."
    assert await agent.ask("Which?", ["a", "b"]) == "b"
    stats = agent.stats()
    assert (stats.path.user_messages, stats.path.replies, stats.session.tool_calls, stats.session.tool_results) == (
        1,
        2,
        4,
        4,
    )
    assert stats.path.usage.cost is None and 0 < stats.context_tokens < stats.context_window == 50_000

    agent.label("start")
    agent.set_name("mine")
    agent.set_thinking("high")
    agent.set_model(MODEL)
    await agent.prompt("Write.")
    agent.label("written", "HEAD")
    assert len(await agent.diff("start")) == len(await agent.diff("start", "written")) == 1
    await agent.rewind("start", files=True, conversation=False)
    assert not (HERE / "work" / "a.txt").exists()
    assert (await agent.prompt("Jump.")).text == "Jumped."

    agent.follow_up("And then.")
    assert (await agent.prompt("First.")).text == "Second."
    await refused(PlayfiloError, agent.prompt("Fail."))
    running = asyncio.create_task(agent.prompt("Wait."))
    while not isinstance(heard[-1], events.ReplyDelta):
        await asyncio.sleep(0.01)
    agent.steer("Too late.")
    assert agent.is_running and await agent.abort() == [playfilo.UserMessage((playfilo.Text("Too late."),))]
    assert (await running).stop_reason == "aborted"
    assert (await agent.compact("All is well.")).entry["summary"].startswith("All is well.")

    first, file = agent.session_id, agent.session_file
    assert await agent.fork("written") == [] and await agent.new_session() == [] and agent.session_id != first
    assert await agent.switch(file) == [] and agent.session_id == first
    agent.on("session_before_switch", lambda _: Block("stay"))
    await refused(Blocked, agent.new_session())
    agent.set_name("mine")


async def main():
    (HERE / "work").mkdir()
    (HERE / "home").mkdir()
    (HERE / "home" / "config.toml").write_text("[retry]\nfirst_wait = 0\n[compaction]\nkeep_recent_tokens = 1\n")
    (HERE / "file.py").write_text("def setup(agent):\n    agent.on('agent_end', lambda _: 1 / 0)\n")
    store = HERE / "own.db"
    async with playfilo.open_agent(
        MODEL,
        **COMMON,
        context_window=50_000,
        thinking="low",
        system_prompt="Be brief.",
        append_system_prompt="Really.",
        store=store,
        extensions=[setup, HERE / "file.py", playfilo.mcp_tools],
        on_event=heard.append,
        ask=answer,
    ) as agent:
        await work(agent)
    assert hooked == set(HOOKS)
    kinds = {getattr(events, name) for name in EVENTS.split()}
    assert all(map(dataclasses.is_dataclass, kinds)) and not kinds - set(map(type, heard))

    with playfilo.open_history(store, cwd=HERE / "work", home=HERE / "home") as history:
        session = history.sessions(all_projects=False)[0]
        assert (session.id, session.head, session.name) == (agent.session_id, agent.head, "mine")
        assert (session.cwd, session.file, session.title) == (
            str(HERE / "work"),
            str(agent.session_file),
            "Use the tools.",
        )
        start = history.node("start")
        assert isinstance(start, playfilo.Node) and start.timestamp and start.entry["type"] == "message"
        assert (start.role, start.message.text) == ("assistant", "Used.")
        assert start in history.ancestors("HEAD") and history.children(start.parent_id) == [start]

    for how in ({"session": agent.session_id}, {"continue_latest": True}, {"from_node": start.id}):
        async with playfilo.open_agent(MODEL, **COMMON, store=store, **how) as again:
            assert (again.session_id == agent.session_id) == ("from_node" not in how)

    warnings = []
    logging.getLogger("playfilo").addFilter(warnings.append)
    async with playfilo.open_agent(
        MODEL, **COMMON, persist=False, discover=False, tools=["read", stock], max_steps=1, max_cost=5
    ) as limited:
        assert limited.session_file is None and await limited.ask("Anyone?") is None
        await refused(LimitReached, limited.prompt("Go on for ever."))
    assert "cost is unknown" in warnings[0].getMessage()
    print("All as documented.")


asyncio.run(main())
