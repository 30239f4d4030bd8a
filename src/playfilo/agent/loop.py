"""The loop. It keeps no messages: each request is made from the path to the session's head."""

from playfilo.agent.batch import run_batch
from playfilo.agent.events import TurnEnd, TurnStart
from playfilo.agent.jump import apply_jump
from playfilo.agent.mishaps import point_out_written_call
from playfilo.agent.news import record_news
from playfilo.agent.reply import next_reply
from playfilo.agent.run import Run
from playfilo.history.messages import AssistantMessage, UserMessage
from playfilo.travel.undo import STEER_FIELD


async def loop(run: Run, incoming: list[UserMessage], *, steering: bool = False) -> AssistantMessage:
    """With `steering`, the first message too joins the prompt before it, and `undo` takes both back."""
    runtime, emit = run.runtime, run.runtime.dispatcher.emit
    while True:
        emit(TurnStart())
        runtime.record_asides()
        record_news(runtime)
        for index, message in enumerate(incoming):
            run.record(message, **{STEER_FIELD: True} if steering or index else {})
        if incoming:
            runtime.files.prompt_started(runtime.session)

        run.take_step()
        reply = await next_reply(run)
        must_retry = point_out_written_call(runtime, reply)
        if jump := await run_batch(run, reply.calls):
            await apply_jump(run, *jump)
        emit(TurnEnd(reply))
        if not reply.calls:  # Or an edit made after the prompt returns could land in its snapshot.
            await runtime.files.settled()

        steering = bool(runtime.queues.steering)
        incoming = runtime.queues.take_steering() if reply.calls else runtime.queues.take_next()
        if not (reply.calls or incoming or must_retry):
            return reply
