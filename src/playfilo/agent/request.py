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
    runtime = run.runtime
    wanted = await runtime.dispatcher.hook(BeforeRequest(tuple([message for _, message in shown])))
    messages, binding = as_sent(run, shown, [*wanted.messages, *last])
    return Request(run.system_prompt, messages, run.specs, runtime.thinking, runtime.cache_key, room), binding


def as_sent(run: Run, shown: Sequence[Shown], wanted: Sequence[Message]) -> tuple[list[Message], Binding]:
    """A hook sees messages as they were written. Each that is still one of `shown` gets what we add."""
    path, info = run.runtime.session.path, run.runtime.model.info
    before = {message.id: text_for(run, briefing) for briefing, message in briefings(path)}
    after = tags(path) if run.can_jump else {}
    node_ids = {id(message): node.id for node, message in shown}
    sent = [
        with_text(message, before=before.get(node_id, ""), after=after.get(node_id, ""))
        for message in wanted
        for node_id in [node_ids.get(id(message), "")]
    ]
    prompt, tools = run.blobs
    return repair(sent, Audience(info.provider, info.api, info.id, prompt.id, tools.id, info.images))
