"""A tool call and its result as an editor shows them: a kind, a title, places and diffs."""

import os
import re
from pathlib import Path

from acp import schema

from playfilo import Text, ToolResultMessage
from playfilo.history.describe import call_summary
from playfilo.history.entries import as_object, as_text
from playfilo.hosts.acp.content import block, verbatim
from playfilo.text import well_formed
from playfilo.types import ToolCall

Shown = schema.ContentToolCallContent | schema.FileEditToolCallContent

_KINDS: dict[str, schema.ToolKind] = {
    **dict.fromkeys(("read", "recall"), "read"),
    **dict.fromkeys(("write", "edit"), "edit"),
    **dict.fromkeys(("bash", "job"), "execute"),
    **dict.fromkeys(("search", "life", "trace", "why"), "search"),
    **dict.fromkeys(("plan", "tobe"), "think"),
}
_HUNK = re.compile(r"^@@ -(\d+),\d+ \+(\d+),\d+ @@\n", re.MULTILINE)


def kind_of(call: ToolCall) -> schema.ToolKind:
    return _KINDS.get(call.name.lower(), "other")


def title_of(call: ToolCall) -> str:
    titles = {"plan": "Update the plan", "tobe": f"Jump to {call.arguments.get('target_node_hash')}"}
    return well_formed(titles.get(call.name) or call_summary(call, 200))


def file_of(name: object, cwd: Path) -> Path | None:
    if not (isinstance(name, str) and name) or "\0" in name:
        return None
    if name.startswith("@") and os.path.lexists(cwd / name[1:]) and not os.path.lexists(cwd / name):
        name = name[1:]  # As our tools take it.
    return Path(os.path.normpath(cwd / os.path.expanduser(name)))  # noqa: PTH111  (the method can raise)


def places(call: ToolCall, cwd: Path, patch: str = "") -> list[schema.ToolCallLocation] | None:
    if kind_of(call) not in ("read", "edit") or not (file := file_of(call.arguments.get("path"), cwd)):
        return None
    line = int(hunk[2]) if (hunk := _HUNK.search(patch)) else call.arguments.get("offset")
    return [schema.ToolCallLocation(path=well_formed(str(file)), line=line if _is_line(line) else None)]


def patch_of(result: ToolResultMessage) -> str:
    return "" if result.is_error else as_text(as_object(result.details).get("diff")) or ""


def outcome(call: ToolCall, result: ToolResultMessage, cwd: Path) -> list[Shown]:
    file = file_of(call.arguments.get("path"), cwd)
    return (file and diffs(str(file), patch_of(result))) or [
        verbatim(part.text) if isinstance(part, Text) else schema.ContentToolCallContent(content=block(part))
        for part in result.content
    ]


def diffs(file: str, patch: str) -> list[Shown]:
    """One for each hunk. The history has these and not the whole file, so a loaded session looks as it did."""
    _, *pieces = _HUNK.split(well_formed(patch))
    shown: list[Shown] = []
    for old_start, hunk in zip(pieces[::3], pieces[2::3], strict=True):
        old = None if old_start == "0" else _side(hunk, without="+")
        shown.append(
            schema.FileEditToolCallContent(path=well_formed(file), old_text=old, new_text=_side(hunk, without="-"))
        )
    return shown


def _side(hunk: str, *, without: str) -> str:
    lines = re.findall(r".*\n?", hunk.replace("\n\\ No newline at end of file\n", "\0\n"))
    kept = (line[1:] if line[:1] in "+- " else line for line in lines if not line.startswith(without))
    return "".join(kept).replace("\0\n", "")


def _is_line(value: object) -> bool:
    return type(value) is int and 0 < value < 2**32
