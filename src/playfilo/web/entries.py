"""A node in full, as parts that the page knows how to show, and its changed files."""

import difflib
import json
from collections.abc import Iterator

from playfilo.config import Config
from playfilo.errors import PlayfiloError
from playfilo.history.briefing import without_other_sessions
from playfilo.history.describe import call_summary, full_text
from playfilo.history.entries import as_list, as_object, as_text
from playfilo.history.jsontext import JsonObject, dumps
from playfilo.history.messages import AssistantMessage, Image, Part, Thinking, ToolCall, ToolResultMessage
from playfilo.history.nodes import Node
from playfilo.history.notes import WARNING, carryover, is_note
from playfilo.memory.files import diffs_of
from playfilo.store.base import Store
from playfilo.text import clip_middle, one_line, printable
from playfilo.web.markup import MAX_HIGHLIGHTED, code_html, markdown_html

MAX_TEXT = 1_000_000
"""Characters of one part or patch. `playfilo recall` and `playfilo diff` print any length."""

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_SUMMARY_LENGTH = 200
# Pi's names for the two sides of an edit, and Claude Code's.
_EDIT_KEYS = (("oldText", "newText"), ("old_string", "new_string"))


def entry_json(node: Node) -> JsonObject:
    model = node.message.model if isinstance(node.message, AssistantMessage) else None
    return {"model": printable(one_line(model or "", 60)), "parts": list(_parts(node))}


def changes_json(config: Config, store: Store, node: Node) -> JsonObject:
    try:
        found = [diff.to_json() for diff in diffs_of(config, store, node)]
    except PlayfiloError as error:  # Snapshots stay on the machine that took them, and may have been freed.
        return {"files": [], "problem": printable(str(error))}
    return {"files": [file | {"path": _shown(file["path"]), "patch": _shown(file["patch"])} for file in found]}


def _parts(node: Node) -> Iterator[JsonObject]:
    message = node.message
    if is_note(node) and message:
        yield _markdown(carryover(node))
        if ours := message.text.partition(WARNING)[2]:
            yield _folded("What else the model was told", [_plain("text", ours)])
    elif summary := as_text(node.entry.get("summary")):
        yield _markdown(summary)
    elif node.kind == "bashExecution":
        yield _plain("output", full_text(node))
    elif message is None:
        yield _folded(
            "Entry", [_plain("output", json.dumps(without_other_sessions(node), indent=2, ensure_ascii=False))]
        )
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
            return _folded("Thinking", [_markdown(part.text)], one_line(part.text, _SUMMARY_LENGTH))
    return _markdown(part.text) if text_as == "markdown" else _plain(text_as, part.text)


def _call(call: ToolCall) -> JsonObject:
    arguments, name = call.arguments, one_line(call.name, 60)
    path = as_text(arguments.get("path")) or as_text(arguments.get("file_path"))
    if edits := _edits(arguments):
        parts = [_plain("diff", _edit_diff(old, new)) for old, new in edits]
    elif path and (content := as_text(arguments.get("content"))):
        parts = [{"type": "code", "html": code_html(_shown(content), path.rpartition(".")[2])}]
    else:
        lines = (f"{key}: {as_text(value) or dumps(value)}" for key, value in arguments.items())
        parts = [_plain("output", call.malformed or "\n".join(lines) or "(no arguments)")]
    hint = call_summary(call, _SUMMARY_LENGTH).removeprefix(name).strip()
    return _folded(name, parts, hint) | {"type": "call", "open": bool(edits)}


def _edits(arguments: JsonObject) -> list[tuple[str, str]]:
    edits = map(as_object, [arguments, *as_list(arguments.get("edits"))])
    pairs = ((edit.get(old), edit.get(new)) for edit in edits for old, new in _EDIT_KEYS)
    return [(old, new) for old, new in pairs if isinstance(old, str) and isinstance(new, str)]


def _edit_diff(old: str, new: str) -> str:
    before, after = old.split("\n"), new.split("\n")
    if len(old) + len(new) > MAX_HIGHLIGHTED:  # Matching lines takes quadratic time.
        return "\n".join([*(f"-{line}" for line in before), *(f"+{line}" for line in after)])
    return "\n".join(list(difflib.unified_diff(before, after, n=len(before), lineterm=""))[3:])


def _folded(title: str, parts: list[JsonObject], hint: str = "") -> JsonObject:
    return {"type": "folded", "title": printable(title), "hint": printable(hint), "parts": parts}


def _markdown(text: str) -> JsonObject:
    # Markdown can write a control character as an entity, so the result is made printable too.
    return {"type": "markdown", "html": printable(markdown_html(_shown(text)))}


def _plain(kind: str, text: str) -> JsonObject:
    return {"type": kind, "text": _shown(text)}


def _shown(text: str) -> str:
    return printable(clip_middle(text, MAX_TEXT))
