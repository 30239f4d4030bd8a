"""One prompt from start to end: its hooks, its events, and the loop for it and for each follow-up."""

import asyncio
from dataclasses import replace

from playfilo.agent.briefing import brief
from playfilo.agent.events import AgentEnd, AgentStart
from playfilo.agent.hooks import AfterRun, BeforeRun
from playfilo.agent.limits import LimitReached, time_limit
from playfilo.agent.loop import loop
from playfilo.agent.output import WantedOutput
from playfilo.agent.run import Run
from playfilo.agent.runtime import Runtime
from playfilo.errors import describe_failure
from playfilo.history.messages import AssistantMessage, Text, UserMessage
from playfilo.session.relocation import tell_new_folder


async def run_prompt(runtime: Runtime, message: UserMessage, output: WantedOutput | None) -> AssistantMessage:
    dispatcher = runtime.dispatcher
    runtime.services.redactor.keys.update(runtime.model.secrets)
    wanted = await dispatcher.hook(BeforeRun(message.text, runtime.system_prompt(runtime.tools)))
    prompt = UserMessage((Text(wanted.text), *message.content[1:], *([output.request] if output else [])))
    run = Run.of(runtime, wanted.system_prompt)
    dispatcher.emit(AgentStart())
    end = AgentEnd(aborted=True, reason="aborted")
    try:
        async with time_limit(runtime.limits.seconds, runtime.timed_from) as run.clock:
            reply = await _answer(run, prompt, output)
        end = AgentEnd(reason="length" if reply.stop_reason == "length" else "done")
        return reply
    except Exception as error:
        end = AgentEnd(
            error=describe_failure(error), reason=error.reason if isinstance(error, LimitReached) else "error"
        )
        raise
    finally:
        try:
            if end.aborted or end.error is not None:
                await dispatcher.hook(AfterRun(end.aborted, end.error))
        finally:
            runtime.queues.run_ended()
            runtime.record_asides()
            dispatcher.emit(replace(end, steps=run.steps, usage=run.spent.total))


async def _answer(run: Run, prompt: UserMessage, output: WantedOutput | None) -> AssistantMessage:
    runtime = run.runtime
    runtime.paused_until.clear()  # The user has chosen to try now.
    runtime.record_settings()
    incoming, steering = runtime.queues.around(prompt), False
    await set_the_scene(run, incoming)
    while incoming:
        reply = await loop(run, incoming, steering=steering)
        while output and (correction := output.check(reply)):
            reply = await loop(run, [correction], steering=True)
        await runtime.dispatcher.hook(AfterRun(aborted=False, error=None))
        steering = bool(runtime.queues.steering)
        incoming = runtime.queues.take_next()
    return reply


async def set_the_scene(run: Run, incoming: list[UserMessage]) -> None:
    """Add what the model should know before it reads the prompt."""
    try:
        await run.runtime.files.tell_differences(run.runtime.session)
        tell_new_folder(run.runtime.session)
        await brief(run)
    except asyncio.CancelledError:  # An abort loses no prompt, however soon it comes.
        for message in incoming:
            run.record(message)
        raise
