"""From the path to a request. Each is a prefix of the next, until a head moves or the context is cut."""

from collections.abc import Sequence

from playfilo.agent.briefing import text_for
from playfilo.agent.hooks import BeforeRequest
from playfilo.agent.run import Run
from playfilo.history.briefing import briefings
from playfilo.history.context import Shown
from playfilo.history.messages import Binding, Message
from playfilo.history.repair import Audience, repair
from playfilo.history.tags import tags, with_text
from playfilo.llm.model import Request


async def make_request(run: Run, shown: Sequence[Shown], room: int, *last: Message) -> tuple[Request, Binding]:
    """`last` follows the context, in this request alone. The binding is for the reply to record."""
    runtime, path, info = run.runtime, run.runtime.session.path, run.runtime.model.info
    before = {message.id: text_for(run, briefing) for briefing, message in briefings(path)}
    after = tags(path) if run.can_jump else {}
    # A hook sees messages as they were written. One that it leaves as it is gets what we add.
    node_ids = {id(message): node.id for node, message in shown}
    wanted = await runtime.dispatcher.hook(BeforeRequest(tuple([message for _, message in shown])))
    sent = [
        with_text(message, before=before.get(node_id, ""), after=after.get(node_id, ""))
        for message in wanted.messages
        for node_id in [node_ids.get(id(message), "")]
    ]
    prompt, tools = run.blobs
    messages, binding = repair(
        [*sent, *last], Audience(info.provider, info.api, info.id, prompt.id, tools.id, info.images)
    )
    return Request(run.system_prompt, messages, run.specs, runtime.thinking, runtime.cache_key, room), binding
