"""Reading a named agent: a Markdown file with Claude Code's front matter."""

import re
from pathlib import Path

from playfilo.resources.documents import MAX_DESCRIPTION, command_name, split_document
from playfilo.resources.files import Unusable
from playfilo.resources.front_matter import front_matter
from playfilo.resources.model import NamedAgent
from playfilo.text import one_line

_TOOL = re.compile(r"([\w*.-]+)\s*(\([^)]*\))?")
_SEARCHING = tuple(f"bash({program} *)" for program in ("grep", "rg", "ls", "find", "head", "wc", "sort"))
# Claude Code's and Pi's names for what we call otherwise.
_OURS = {
    "multiedit": "edit",
    "notebookedit": "edit",
    "todowrite": "plan",
    "task": "delegate",
    "agent": "delegate",
}


def read_agent(path: Path, *, is_users_own: bool) -> NamedAgent | None:
    source, body = split_document(path)
    if not (fields := front_matter(source)):
        return None  # A README.
    name, description, model = (_text(fields, key) for key in ("name", "description", "model"))
    if not description:
        raise Unusable("it needs a `description:` line, which says when to use it")
    tools = _rules(fields, "tools")
    return NamedAgent(
        command_name(name or path.stem),
        one_line(description.replace("\\n", " "), MAX_DESCRIPTION),
        path,
        body,
        None if fields.get("tools", "") == "" else _with_what_they_need(tools),
        tuple(_rules(fields, "disallowedtools")),
        None if model.lower() in ("", "inherit") else model,
        is_users_own,
    )


def _text(fields: dict[str, object], key: str) -> str:
    if not isinstance(value := fields.get(key, ""), str):
        raise Unusable(f"its `{key}:` must be text")
    return value.strip()


def _rules(fields: dict[str, object], key: str) -> list[str]:
    value = fields.get(key, "")
    if not all(isinstance(item, str) for item in (value if isinstance(value, list) else [value])):
        raise Unusable(f"its `{key}:` must be names of tools, as in `Read, Bash`")
    listed = ", ".join(value) if isinstance(value, list) else str(value)
    return [_OURS.get(name.lower(), name.lower()) + pattern for name, pattern in _TOOL.findall(listed)]


def _with_what_they_need(rules: list[str]) -> tuple[str, ...]:
    """We have no tools of their own for searching, and a command may become a job."""
    searches = not {"grep", "glob", "ls", "find"}.isdisjoint(rules)
    return (*rules, *_SEARCHING * searches, *["job"] * any(rule.startswith("bash") for rule in rules))
