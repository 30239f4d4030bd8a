"""Replies and refusals that would pass for success, or jam the session. What is done about them is on the path."""

from collections.abc import Sequence

from playfilo.agent.runtime import Runtime
from playfilo.history.context import context
from playfilo.history.entries import part_json
from playfilo.history.messages import AssistantMessage, Image, Part, Text, Thinking, ToolResultMessage
from playfilo.history.nodes import Node
from playfilo.history.notes import is_instruction, is_note
from playfilo.llm.model import ModelError
from playfilo.llm.slips import CHECK_THE_PARSER, writes_a_call
from playfilo.text import count

_NO_CALL = "playfilo.no_call"
_NO_CALL_TEXT = (
    "No tool was called: your last reply has a call in its text, and text is never run. Make the call again through "
    "the tool-calling interface, with valid arguments. If it was only an example, go on without repeating it."
)
_LOST_CALL_TEXT = (
    "No tool was called: the server says that your last reply made a call, but none arrived. Make it again, with "
    "valid arguments. If you made none, give your answer again."
)
_REFUSED_IMAGE = Text("(An image was left out: the model's server refused it.)")


def require_an_answer(runtime: Runtime, reply: AssistantMessage) -> None:
    """After its own calls a model may have nothing to add. To a prompt, nothing is no answer."""
    if reply.calls or reply.text.strip() or reply.failed:
        return
    name, thought = runtime.model.info.name, any(isinstance(part, Thinking) for part in reply.content)
    if reply.stop_reason == "length" and thought:
        way_out = "Lower the thinking level, or raise the model's max_output in config.toml."
        raise ModelError(
            f"{name} reached its limit on output while it was still thinking. {way_out}", usage=reply.usage
        )
    if reply.stop_reason == "length":  # Some servers cut the prompt to the window, which leaves no room at all.
        raise ModelError(f"{name}: the context window has no room for a reply", "overflow", usage=reply.usage)
    if _awaits_an_answer(runtime.session.path) and not writes_a_call(reply, runtime.tools):
        cause = "only thinking" if thought else "an empty reply"
        raise ModelError(f"{name}: the server sent {cause}", "transient", usage=reply.usage)


def point_out_written_call(runtime: Runtime, reply: AssistantMessage) -> bool:
    """Whether the model wrote a call that did not arrive as one, and is to try again. It is told only once in a row."""
    name, path = runtime.model.info.name, runtime.session.path
    if writes_a_call(reply, runtime.tools):
        if _was_just_told(path):
            raise ModelError(f"{name} wrote a tool call as text again, so nothing was run. {CHECK_THE_PARSER}")
        slip, remark = "wrote a tool call as text", _NO_CALL_TEXT
    elif reply.stop_reason == "toolUse" and not reply.calls and not _was_just_told(path):
        # A second one is taken for the answer, since a server may end every reply so.
        slip, remark = "announced a tool call that never arrived", _LOST_CALL_TEXT
    else:
        return False
    update = runtime.session.begin_update()
    update.append("custom_message", customType=_NO_CALL, content=remark, display=False)
    runtime.session.apply(update)
    runtime.dispatcher.warn(f"{name} {slip}, so nothing was run; it was told. {CHECK_THE_PARSER}")
    return True


def withdraw_images(runtime: Runtime, refusal: ModelError) -> bool:
    """Put a remark in place of the images that this model has not yet taken, or else of all. Whether there were any."""
    info, taken = runtime.model.info, 0
    with_images: list[tuple[Node, Sequence[Part]]] = []
    for node, message in context(runtime.session.path):
        if isinstance(message, AssistantMessage):
            if not message.failed and (message.provider, message.model) == (info.provider, info.id):
                taken = len(with_images)
        elif node.message and any(isinstance(part, Image) for part in message.content):
            with_images.append((node, node.message.content))
    if not with_images:
        return False
    update, images = runtime.session.begin_update(), 0
    for node, content in with_images[taken:] or with_images:
        images += sum(isinstance(part, Image) for part in content)
        parts = [part_json(_REFUSED_IMAGE if isinstance(part, Image) else part) for part in content]
        update.append("context_edit", {"targetId": node}, replacement={"content": parts})
    runtime.session.apply(update)
    runtime.dispatcher.warn(
        f"{refusal} From now on a remark stands in for {count(images, 'image')}. "
        f"If this model reads none, set images = false under [providers.{info.provider}] in config.toml."
    )
    return True


def _awaits_an_answer(path: Sequence[Node]) -> bool:
    for node in reversed(path):
        if isinstance(node.message, ToolResultMessage) or is_note(node):
            return False
        if is_instruction(node) or node.entry.get("customType") == _NO_CALL:
            break
    return True


def _was_just_told(path: Sequence[Node]) -> bool:
    """Since the last call that did work, and the user's last word."""
    for node in reversed(path):
        if node.entry.get("customType") == _NO_CALL:
            return True
        if isinstance(node.message, ToolResultMessage) or is_instruction(node):
            break
    return False
