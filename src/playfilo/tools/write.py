"""The `write` tool."""

import os
from pathlib import Path

from playfilo.agent.tool import ToolContext, ToolError
from playfilo.history.jsontext import JsonObject
from playfilo.text import count, well_formed
from playfilo.tools.diffs import lines_of
from playfilo.tools.files import BOM, PATH_PARAMETER, as_shown
from playfilo.tools.saving import Change, changing_tool, diff_for_user, in_style_of, load, newline_of


def _plan(path: Path, arguments: JsonObject, context: ToolContext) -> Change:
    name, content = arguments["path"], well_formed(arguments["content"])
    if name.endswith("/"):
        raise ToolError(f"{name} names a folder. Add the name of the file.")
    exists = os.access(path, os.F_OK)
    before = load(path) if exists else ""
    if "\0" in before:  # A binary file has no style to keep.
        before = ""
    after = _styled(before, content)
    lines = count(len(lines_of(after)), "line")
    if before and before == after:
        report = f"Nothing changed: {name} already holds exactly this text."
    elif before:
        report = f"Replaced {name}: it had {count(len(lines_of(before)), 'line')}, and now has {lines}."
    else:
        report = f"{'Replaced' if exists else 'Created'} {name} ({lines})."
    if "\r\n" in after and "\r\n" not in content:
        report += " It keeps its CRLF line endings."
    return Change(path, before, after, report, diff_for_user(name, before, after, context))


def _styled(before: str, content: str) -> str:
    bom = BOM if before.startswith(BOM) or content.startswith(BOM) else ""
    before, content = before.removeprefix(BOM), content.removeprefix(BOM)
    seen = as_shown(before)
    # `read` never shows CRLF, so content that has it means it.
    if seen == before or "\r\n" in content:
        return bom + content
    return bom + in_style_of(before, seen, content, newline_of(before))


WRITE = changing_tool(
    "write",
    "Create a file, with any folders it needs, or replace all of an existing one. Read a file before you replace it, "
    "and use `edit` when most of it stays.",
    {
        "type": "object",
        "properties": {"path": PATH_PARAMETER, "content": {"type": "string", "description": "The file's whole text."}},
        "required": ["path", "content"],
    },
    _plan,
)
