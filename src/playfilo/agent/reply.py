"""From the path to the model's next reply, which is committed however it ends."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from playfilo.agent.compaction import make_room, recover_from_overflow
from playfilo.agent.events import MessageEnd, ReplyDelta, ReplyStart
from playfilo.agent.mishaps import require_an_answer, withdraw_images
from playfilo.agent.request import make_request
from playfilo.agent.retry import with_retries
from playfilo.agent.run import Run
from playfilo.errors import PlayfiloError
from playfilo.history.context import context
from playfilo.history.messages import AssistantMessage, Text, Usage
from playfilo.llm.connect import known_keys, prepare
from playfilo.llm.model import Delta, ModelError

_MAX_OVERFLOWS = 3
_LEAST_ROOM = 1024


async def next_reply(run: Run) -> AssistantMessage:
    streamed: list[str] = []
    with _failure_on_record(run, streamed):
        await _meet_the_model(run)
    await make_room(run)
    with _failure_on_record(run, streamed):
        reply = await _ask_until_it_fits(run, streamed)
    reply = _commit(run, reply)
    if reply.failed:
        raise ModelError(reply.error or "The model stopped with an error.")
    if reply.stop_reason == "length":
        run.runtime.dispatcher.warn("The reply was cut off at the model's limit on output.")
    elif not (reply.calls or reply.text.strip()):
        run.runtime.dispatcher.warn("The model ended its turn without a word.")
    return reply


async def _meet_the_model(run: Run) -> None:
    """Before anything is measured against its window, which only its server may know."""
    runtime = run.runtime
    if run.steps == 1:  # The user may have logged in since the last prompt.
        runtime.services.redactor.keys.update(known_keys(runtime.services.config))
    for remark in await prepare(runtime.model, runtime.thinking if runtime.thinking_is_chosen else None):
        runtime.dispatcher.warn(remark)


async def _ask_until_it_fits(run: Run, streamed: list[str]) -> AssistantMessage:
    overflows = 0
    while True:
        try:
            return await with_retries(run, partial(_ask, run, streamed, overflows))
        except ModelError as error:
            if error.kind == "image" and withdraw_images(run.runtime, error):
                continue
            if error.kind != "overflow" or not run.runtime.compaction.enabled or overflows == _MAX_OVERFLOWS:
                raise
            await recover_from_overflow(run, error, overflows)
            overflows += 1


async def _ask(run: Run, streamed: list[str], overflows: int) -> AssistantMessage:
    runtime, model = run.runtime, run.runtime.model
    # Some servers refuse a request whose prompt and limit on output pass the window together, and we only estimate.
    room = max((runtime.window - run.context_tokens()) * 3 // 4 >> overflows, _LEAST_ROOM)
    request, binding = await make_request(run, context(runtime.session.path), room)

    def on_delta(delta: Delta) -> None:
        if delta.kind == "text":
            streamed.append(delta.text)
        runtime.dispatcher.emit(ReplyDelta(delta))

    runtime.dispatcher.emit(ReplyStart())
    try:
        with runtime.session.indexing_meanwhile():
            reply = await model.complete(request, on_delta)
        require_an_answer(runtime, reply)
        return replace(reply, made_with=binding)
    except ModelError:
        streamed.clear()
        raise
    finally:
        # A cloud's token is known only once it has been used.
        runtime.services.redactor.keys.update(model.secrets)


def _commit(run: Run, reply: AssistantMessage) -> AssistantMessage:
    session = run.runtime.session
    update = session.begin_update()
    node = update.add(reply)
    update.blobs += run.blobs
    # A reply sets the path's model, and the user may have chosen another meanwhile.
    update.settle(run.runtime.settings)
    session.apply(update)
    run.runtime.dispatcher.emit(MessageEnd(node))
    # The stored reply, so that tools run with the very arguments that the history shows.
    assert isinstance(node.message, AssistantMessage)
    return node.message


@contextmanager
def _failure_on_record(run: Run, streamed: list[str]) -> Iterator[None]:
    try:
        yield
    except asyncio.CancelledError:
        _commit_failure(run, "".join(streamed), "aborted", None)
        raise
    except PlayfiloError as error:
        _commit_failure(run, "", "error", str(error), error.usage if isinstance(error, ModelError) else None)
        raise


def _commit_failure(run: Run, text: str, stop_reason: str, error: str | None, usage: Usage | None = None) -> None:
    """An error is only for the record. Of a reply that was stopped, the model is later sent the words."""
    info = run.runtime.model.info
    content = (Text(text),) if text else ()
    _commit(run, AssistantMessage(content, stop_reason, info.api, info.provider, info.id, usage, error))
