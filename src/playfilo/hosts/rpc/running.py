"""Commands that start, steer and stop work."""

import asyncio

from playfilo import parse_command
from playfilo.errors import PlayfiloError, UsageError
from playfilo.history.jsontext import JsonObject
from playfilo.hosts.rpc.host import Host
from playfilo.hosts.rpc.request import Request
from playfilo.hosts.rpc.stream import OUTPUT_TAIL, present
from playfilo.types import Invocation, ModelError


async def prompt(host: Host, request: Request) -> JsonObject | None:
    agent, text, images = host.agent, request.text("message"), request.images()
    queues = {"steer": agent.steer, "followUp": agent.follow_up}
    behaviour = request.choice("streamingBehavior", queues, "")
    if command := _extension_command(host, text):
        if shown := await agent.run_command(*command):
            host.dialogs.notify(shown, "info")
        return {"disposition": "handled"}
    if host.stream.is_ending:  # That run will not look at its queues again.
        await agent.wait()
    if host.compacting:
        raise UsageError("A compaction is under way. Send the prompt after its response, or abort it.")
    if agent.is_running:
        if not behaviour:
            raise UsageError('The agent is busy. Add "streamingBehavior": "steer" or "followUp" to queue the message.')
        queues[behaviour](text, images)
        return {"disposition": "queued"}
    host.starting = request
    try:
        await agent.prompt(text, images)
    except PlayfiloError as error:
        if not request.is_answered:
            raise
        if not isinstance(error, ModelError):  # That one is in the failed reply.
            host.dialogs.notify(str(error), "error")
    finally:
        if host.starting is request:
            host.starting = None
    request.fail("The prompt was aborted before it began.")
    return None


def steer(host: Host, request: Request) -> JsonObject:
    host.agent.steer(_queueable(host, request), request.images())
    return {"disposition": "queued"}


def follow_up(host: Host, request: Request) -> JsonObject:
    host.agent.follow_up(_queueable(host, request), request.images())
    return {"disposition": "queued"}


def clear_queue(host: Host, request: Request) -> JsonObject:
    queued = host.agent.queued
    host.agent.take_queued()
    return {"steering": [m.text for m in queued.steering], "followUp": [m.text for m in queued.follow_ups]}


async def abort(host: Host, request: Request) -> None:
    """Queued messages stay: Pi's clients take them back with `clear_queue`, and read no data here."""
    await host.agent.abort(keep_queued=True)


async def abort_retry(host: Host, request: Request) -> None:
    if host.stream.is_waiting_to_retry:
        await abort(host, request)


async def compact(host: Host, request: Request) -> JsonObject:
    instructions = request.text("customInstructions", "")
    if host.compacting:
        raise UsageError("A compaction is under way already.")
    host.compacting = request
    try:
        if not await host.agent.compact(instructions):
            raise PlayfiloError("The compaction was aborted.")
    finally:
        host.compacting = None
    return host.stream.last_compaction


async def bash(host: Host, request: Request) -> JsonObject:
    command, hidden = request.text("command"), request.flag("excludeFromContext", False)
    tail, size = "", 0

    def on_output(text: str) -> None:
        nonlocal tail, size
        tail, size = (tail + text)[-OUTPUT_TAIL:], size + len(text)
        if not host.writer.is_behind:
            host.writer.send(present(type="bash_execution_update", id=request.id, delta=text))

    task = asyncio.current_task()
    assert task
    host.shells.add(task)
    try:
        done = await host.agent.shell(command, on_output, in_context=not hidden)
    except asyncio.CancelledError:
        return {"output": tail, "cancelled": True, "truncated": size > len(tail)}
    finally:
        host.shells.remove(task)
    kept = done.full_output_path and str(done.full_output_path)
    return present(
        output=done.output, exitCode=done.exit_code, cancelled=False, truncated=done.truncated, fullOutputPath=kept
    )


async def abort_bash(host: Host, request: Request) -> None:
    await stop(host.shells)


async def stop(tasks: set[asyncio.Task[None]]) -> None:
    for task in tasks:
        if not task.cancelling():  # A second cancel would cut short the ending of a command's processes.
            task.cancel()
    if tasks:
        await asyncio.wait(tasks)


def _extension_command(host: Host, text: str) -> Invocation | None:
    names = [each.name for each in host.agent.commands if each.kind == "extension"]
    return typed if (typed := parse_command(text.lstrip())) and typed.name.lower() in names else None


def _queueable(host: Host, request: Request) -> str:
    if _extension_command(host, text := request.text("message")):
        raise UsageError("An extension's command cannot be queued. Send it with prompt, which runs it at once.")
    return text
