"""Single requests to a `Model`, without an agent."""

from playfilo.history.messages import Text, ToolResultMessage, ToolSpec, UserMessage
from playfilo.llm.model import Request

TOOLS = [
    ToolSpec(name, f"Does {name}.", {"type": "object", "properties": {argument: {"type": "string"}}})
    for name, argument in (("read", "path"), ("bash", "command"))
]


def user(text):
    return UserMessage((Text(text),))


def results(reply, *content, is_error=False):
    return [ToolResultMessage(call.id, call.name, content or (Text("ok"),), is_error) for call in reply.calls]


async def ask(model, *messages, on_delta=lambda delta: None, **options):
    return await model.complete(Request("Be brief.", messages or [user("Hello")], TOOLS, **options), on_delta)
