"""A node in full, as parts that the page knows how to show. Every part is text, or an image."""

import difflib
import json
from collections.abc import Iterator

from playfilo.history.briefing import without_other_sessions
from playfilo.history.describe import call_summary, full_text
from playfilo.history.entries import as_list, as_object, as_text
from playfilo.history.jsontext import JsonObject, dumps
from playfilo.history.messages import AssistantMessage, Image, Part, Thinking, ToolCall, ToolResultMessage
from playfilo.history.nodes import Node
from playfilo.history.notes import WARNING, carryover, is_note
from playfilo.text import clip_middle, one_line, printable

MAX_TEXT = 1_000_000
"""Characters of one part or patch. `playfilo recall` and `playfilo diff` print any length."""

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_SUMMARY_LENGTH = 200
_LONGEST_MATCHED_EDIT = 20_000
# Pi's names for the two sides of an edit, and Claude Code's.
_EDIT_KEYS = (("oldText", "newText"), ("old_string", "new_string"))


def entry_json(node: Node) -> JsonObject:
    fields: JsonObject = {"parts": list(_parts(node))}
    match node.message:
        case AssistantMessage(model=model, failed=failed):
            return fields | {"model": printable(one_line(model or "", 60)), "failed": failed}
        case ToolResultMessage(call_id=call_id, is_error=failed):
            return fields | {"answers": call_id, "failed": failed}
    return fields


def texts_of(entry: JsonObject) -> Iterator[str]:
    for part in entry["parts"]:
        yield from texts_of(part) if "parts" in part else [part.get("text", "")]


def shown(text: str) -> str:
    return printable(clip_middle(text, MAX_TEXT))


def _parts(node: Node) -> Iterator[JsonObject]:
    message = node.message
    if is_note(node) and message:
        yield _plain("markdown", carryover(node))
        if ours := message.text.partition(WARNING)[2]:
            yield _folded("What else the model was told", [_plain("text", ours)])
    elif summary := as_text(node.entry.get("summary")):
        yield _plain("markdown", summary)
    elif node.kind == "bashExecution":
        yield _plain("output", full_text(node))
    elif message is None:
        entry = json.dumps(without_other_sessions(node), indent=2, ensure_ascii=False)
        yield _folded("Entry", [_plain("output", entry)])
    else:
        text_as = {AssistantMessage: "markdown", ToolResultMessage: "output"}.get(type(message), "text")
        yield from filter(None, (_part(part, text_as) for part in message.content))
        if isinstance(message, AssistantMessage) and message.failed:
            yield _plain("failure", message.error or message.stop_reason)


def _part(part: Part, text_as: str) -> JsonObject | None:
    match part:
        case Image() if part.mime_type in _IMAGE_TYPES:
            return {"type": "image", "url": f"data:{part.mime_type};base64,{part.data}"}
        case Image():
            return _plain("text", f"(an image of type {one_line(part.mime_type, 60)})")
        case ToolCall():
            return _call(part)
        case _ if not part.text.strip():
            return None
        case Thinking():
            return _folded("Thinking", [_plain("markdown", part.text)], one_line(part.text, _SUMMARY_LENGTH))
    return _plain(text_as, part.text)


def _call(call: ToolCall) -> JsonObject:
    name = one_line(call.name, 60)
    parts = [_plain("output", call.malformed)] if call.malformed else list(_arguments(call.arguments))
    hint = call_summary(call, _SUMMARY_LENGTH).removeprefix(name).strip()
    is_edit = any(part["type"] == "diff" for part in parts)
    fields = {"type": "call", "id": call.id, "open": is_edit}
    return _folded(name, parts or [_plain("output", "(no arguments)")], hint) | fields


def _arguments(arguments: JsonObject) -> Iterator[JsonObject]:
    """An edit shows as a diff and a file's content as code. All the other arguments are listed above them."""
    rest, special = dict(arguments), []
    for old, new in _EDIT_KEYS:
        if isinstance(rest.get(old), str) and isinstance(rest.get(new), str):
            special.append(_plain("diff", _edit_diff(rest.pop(old), rest.pop(new))))
    if (edits := as_list(rest.get("edits"))) and all(map(as_object, edits)):
        special += (part for edit in rest.pop("edits") for part in _arguments(edit))
    path = as_text(rest.get("path")) or as_text(rest.get("file_path"))
    if path and as_text(rest.get("content")):
        special.append(_plain("code", rest.pop("content")) | {"language": path.rpartition(".")[2][:20]})
    if rest:
        yield _plain("output", "\n".join(f"{key}: {as_text(value) or dumps(value)}" for key, value in rest.items()))
    yield from special


def _edit_diff(old: str, new: str) -> str:
    before, after = old.split("\n"), new.split("\n")
    if old == new or len(old) + len(new) > _LONGEST_MATCHED_EDIT:  # Matching lines takes quadratic time.
        return "\n".join([*(f"-{line}" for line in before), *(f"+{line}" for line in after)])
    return "\n".join(list(difflib.unified_diff(before, after, n=len(before), lineterm=""))[3:])


def _folded(title: str, parts: list[JsonObject], hint: str = "") -> JsonObject:
    return {"type": "folded", "title": printable(title), "hint": printable(hint), "parts": parts}


def _plain(kind: str, text: str) -> JsonObject:
    return {"type": kind, "text": shown(text)}
