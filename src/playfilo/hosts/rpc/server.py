"""The two modes: one prompt as a stream of events, and a client's commands until stdin ends."""

import asyncio
import inspect
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

from playfilo import Agent, events
from playfilo.errors import UsageError, describe_failure
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import Image
from playfilo.hosts.rpc import history, permissions, running, settings, tasks
from playfilo.hosts.rpc.dialogs import Dialogs
from playfilo.hosts.rpc.host import Host
from playfilo.hosts.rpc.lines import Writer, claim_stdin, claim_stdout, read_lines, writing_to
from playfilo.hosts.rpc.request import Request, parse
from playfilo.hosts.rpc.stream import EventStream

Opener = Callable[..., AbstractAsyncContextManager[Agent]]
Handler = Callable[[Host, Request], Any]

# The next command does not wait for these. All others are carried out one by one, so a client can pipeline them.
_LONG: tuple[Handler, ...] = (running.prompt, running.compact, running.bash, tasks.btw)
_SHORT: tuple[Handler, ...] = (
    *(running.steer, running.follow_up, running.clear_queue, running.abort, running.abort_retry, running.abort_bash),
    *(settings.get_state, settings.get_session_stats, settings.get_commands),
    *(settings.get_available_models, settings.set_model, settings.cycle_model),
    *(settings.get_available_thinking_levels, settings.set_thinking_level, settings.cycle_thinking_level),
    *(settings.set_steering_mode, settings.set_follow_up_mode, settings.set_auto_compaction, settings.set_auto_retry),
    *(history.get_messages, history.get_last_assistant_text, history.get_entries, history.get_tree),
    *(history.new_session, history.switch_session, history.clone, history.fork, history.get_fork_messages),
    *(history.set_session_name, history.export_html, history.rewind, history.diff, history.label, tasks.adopt),
    *(permissions.set_permissions, permissions.get_jobs, permissions.stop_job, permissions.send_to_background),
)
COMMANDS = {handler.__name__: handler for handler in (*_LONG, *_SHORT)}

_MAX_WAITING = 100


async def stream_json(opener: Opener, text: str, images: Sequence[Image], schema: JsonObject | None = None) -> bool:
    """Returns whether the prompt ran to its end."""
    async with writing_to(claim_stdout()) as writer, opener() as agent:
        writer.send(agent.session.header)
        EventStream(agent, writer).follow()
        if schema is None:
            return (await agent.prompt(text, images)).stop_reason != "aborted"
        await agent.prompt(text, images, output=schema)
        return True


async def serve_rpc(opener: Opener) -> None:
    await serve(opener, claim_stdin(), claim_stdout())


async def serve(opener: Opener, source: int, sink: int) -> None:
    async with writing_to(sink) as writer:
        dialogs, host = Dialogs(writer), None

        def on_event(event: events.Event) -> None:
            if isinstance(event, events.Notice):
                dialogs.notify(event.text, "warning")
            elif isinstance(event, events.AgentStart) and host and host.starting:
                host.starting.succeed({"disposition": "started"})

        # Reading begins first, since an extension may ask a question while it is set up.
        requests: asyncio.Queue[Request | None] = asyncio.Queue(_MAX_WAITING)
        reading = asyncio.create_task(_read(source, writer, dialogs, requests))
        try:
            async with opener(on_event=on_event, ask=dialogs.ask) as agent:
                host = Host(agent, writer, EventStream(agent, writer), dialogs)
                host.stream.follow()
                try:
                    await _work(host, requests)
                finally:
                    dialogs.close()
        finally:
            reading.cancel()


async def _read(source: int, writer: Writer, dialogs: Dialogs, requests: asyncio.Queue[Request | None]) -> None:
    async for line in read_lines(source):
        if line and line.isspace():
            continue
        try:
            fields = parse(line)
        except ValueError as error:
            Request({}, writer).fail(f"Failed to parse command: {error}")
            await writer.room()
            continue
        if fields.get("type") == "extension_ui_response":
            dialogs.answer(fields)
        else:
            await requests.put(Request(fields, writer))
    dialogs.close()
    await requests.put(None)


async def _work(host: Host, requests: asyncio.Queue[Request | None]) -> None:
    under_way: set[asyncio.Task[None]] = set()
    try:
        while request := await requests.get():
            if (handler := COMMANDS.get(request.kind, _unknown)) in _LONG:
                under_way.add(task := asyncio.create_task(_answer(host, request, handler)))
                task.add_done_callback(under_way.remove)
                await asyncio.sleep(0)  # It takes hold of the agent before the next command looks.
            else:
                await _answer(host, request, handler)
            await host.writer.room()
    finally:
        await running.stop(under_way)


async def _answer(host: Host, request: Request, handler: Handler) -> None:
    try:
        data = handler(host, request)
        request.succeed(await data if inspect.isawaitable(data) else data)
    except OSError as error:
        request.fail(str(error))
    except Exception as error:
        request.fail(describe_failure(error))
    except asyncio.CancelledError:
        request.fail("Playfilo is shutting down.")
        raise


def _unknown(host: Host, request: Request) -> None:
    if request.kind == "parse":
        raise UsageError('Failed to parse command: it needs a string as its "type".')
    raise UsageError(f"Unknown command: {request.kind}")
