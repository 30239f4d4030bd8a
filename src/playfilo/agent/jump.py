"""Applying the jump that `tobe` returned."""

import asyncio
from dataclasses import replace

from playfilo.agent.batch import answer, result_of
from playfilo.agent.events import Jumped, MessageEnd, ToolEnd
from playfilo.agent.hooks import BeforeJump
from playfilo.agent.run import Run
from playfilo.agent.tool import ToolError
from playfilo.errors import PlayfiloError
from playfilo.history.messages import ToolCall, ToolResultMessage
from playfilo.history.nodes import Node, short
from playfilo.memory.view import resolve_target
from playfilo.store.actions import INCARNATE
from playfilo.text import one_line
from playfilo.travel.jump import Jump, arrive, kept_lines, refusal


async def apply_jump(run: Run, call: ToolCall, jump: Jump) -> None:
    """A jump that cannot be made is an ordinary tool error, and nothing moves."""
    runtime, session = run.runtime, run.runtime.session
    tokens_before = run.context_tokens()
    made: list[Node] = []
    if reason := refusal(in_reply=0, in_prompt=run.jumps, limit=runtime.limits.jumps):
        return answer(run, call, result_of(call, reason, is_error=True))
    try:
        wanted = await runtime.dispatcher.hook(BeforeJump(jump.target, jump.note, jump.restore_files))
        session.require_store()
        target = resolve_target(runtime.view(for_model=True), wanted.target)
        jump = replace(jump, target=target.id, note=wanted.note, restore_files=wanted.restore_files)
        if jump.keep and "read" not in run.tools:
            raise ToolError("`keep` reads files, and you have no `read` tool.")
        readable = runtime.permissions.for_reading(runtime.tool_context(lambda text: None), session.path)
        kept = await asyncio.to_thread(kept_lines, jump, readable)
        files = await runtime.files.prepare(session, jump.target, restore=jump.restore_files, by_model=True)
        jobs = [
            f"Job {job.id} is still running: `{one_line(job.command, 120)}`"
            for job in runtime.environment.jobs.running()
        ]
        facts = [files.summary, *jobs, *kept]
        await runtime.files.carry_out(session, files, lambda: made.extend(_move(run, call, jump, facts)))
    except PlayfiloError as error:
        answer(run, call, result_of(call, f"No jump was made. {error}", is_error=True))
    except asyncio.CancelledError:
        if not made:
            answer(run, call, result_of(call, "Aborted by the user; no jump was made.", is_error=True))
        raise
    finally:
        if made:
            run.jumps += 1
            result, note = made
            emit = runtime.dispatcher.emit
            emit(ToolEnd(call, _departure(call, jump)))
            emit(MessageEnd(result))
            emit(Jumped(result.id, jump.target, jump.note, tokens_before, run.context_tokens(), files.restored))
            emit(MessageEnd(note))


def _departure(call: ToolCall, jump: Jump) -> ToolResultMessage:
    if_back = "If this is the result of your own last call, you have since come back here."
    return result_of(call, f"Jumped to [{short(jump.target)}]. {if_back}")


def _move(run: Run, call: ToolCall, jump: Jump, facts: list[str]) -> tuple[Node, Node]:
    """One transaction: the call's result on the old branch, the note under the target, the log's row and the head."""
    session, update = run.runtime.session, run.runtime.session.begin_update()
    result = update.add(_departure(call, jump), **run.tag(run.context_tokens()))
    arrival = arrive(update, session.services.store, jump, facts, stored_head=str(result.parent_id), tag=run.tag_after)
    update.log(INCARNATE, result.id, arrival, carryover_message=jump.note)
    update.settle(run.runtime.settings)
    session.apply(update, strict=True)
    return result, arrival
