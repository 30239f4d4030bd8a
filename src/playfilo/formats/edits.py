"""The text that a tool call put into files, whichever program's tool it was."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from playfilo.history.entries import as_list, as_object, as_text
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import ToolCall

# The programs differ only in spelling, so one list of each serves them all.
_FILE_TOOLS = frozenset(
    ["write", "write_file", "create", "edit", "multiedit", "replace", "str_replace", "str_replace_editor", "insert"]
)
_PATH_KEYS = ("path", "file_path", "filePath")
_WHOLE_KEYS = ("content", "file_text")
_OLD_KEYS = ("oldText", "old_string", "oldString", "old_str")
_NEW_KEYS = ("newText", "new_string", "newString", "new_str")
_PATCH_TOOLS = frozenset(["apply_patch", "patch"])
_PATCH_KEYS = ("input", "patch", "patchText", "command", "cmd")
_PATCH = re.compile(r"^[^\n]*\*\*\* Begin Patch\s*\n(.*?)(?:^\*\*\* End Patch|\Z)", re.MULTILINE | re.DOTALL)
_PATCH_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n(?:\*\*\* Move to: (.+)\n)?", re.MULTILINE)
_HUNK_START = re.compile(r"^@@.*\n", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Written:
    path: str
    """As the call gave it: absolute, or relative to the session's folder."""
    text: str
    replaced: str | None
    """The passage that `text` took the place of, so lines in both are not new. `None` if `text` is the whole file."""


def written_by(call: ToolCall) -> list[Written]:
    """What the call asked to have written. Only its result tells whether that worked."""
    name, arguments = call.name.lower(), call.arguments
    if name in _FILE_TOOLS and (path := _first(arguments, _PATH_KEYS)):
        if (whole := _first(arguments, _WHOLE_KEYS)) is not None:
            return [Written(path, whole, None)]
        edits = map(as_object, [*as_list(arguments.get("edits")), arguments])
        passages = ((_first(edit, _NEW_KEYS), _first(edit, _OLD_KEYS)) for edit in edits)
        return [Written(path, new, old or "") for new, old in passages if new is not None]
    given = next((arguments[key] for key in _PATCH_KEYS if key in arguments), None)
    text = as_text(given) or "\n".join(filter(as_text, as_list(given)))
    if name in _PATCH_TOOLS or "apply_patch" in text:  # Codex also runs it as a shell command.
        return [written for patch in _PATCH.findall(text.replace("\r\n", "\n")) for written in _patched(patch)]
    return []


def hunk_sides(hunk: str) -> tuple[str, str]:
    """The text before and after one hunk of a diff."""
    lines = hunk.removesuffix("\n").split("\n")
    before, after = ("".join(f"{line[1:]}\n" for line in lines if line[:1] in (sign, " ", "")) for sign in "-+")
    return before, after


def _first(arguments: JsonObject, keys: tuple[str, ...]) -> str | None:
    return next((arguments[key] for key in keys if isinstance(arguments.get(key), str)), None)


def _patched(patch: str) -> Iterator[Written]:
    pieces = _PATCH_FILE.split(patch)
    for action, path, moved_to, body in zip(*(pieces[start::4] for start in range(1, 5)), strict=True):
        for hunk in filter(None, _HUNK_START.split(body)):
            before, after = hunk_sides(hunk)
            yield Written((moved_to or path).strip(), after, None if action == "Add" else before)
