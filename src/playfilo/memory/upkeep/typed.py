"""The terminal app's history of what was typed, as prompt_toolkit writes it: a `# time` line, then `+` lines."""

import re
from collections.abc import Collection
from pathlib import Path

from playfilo.history.entries import as_object, as_text
from playfilo.history.nodes import Node
from playfilo.memory.upkeep import home

_ENTRY = re.compile(r"(?m)\n?^# .*\n((?:\+.*\n)+)")


def text_of(node: Node) -> str | None:
    """What the user typed to make this node, as far as the node tells."""
    if node.kind == "bashExecution":
        return as_text(as_object(node.entry.get("message")).get("command"))
    return node.message.text.strip() if node.kind == "user" and node.message else None


def remove(folder: Path, texts: Collection[str]) -> None:
    def keep(entry: re.Match[str]) -> str:
        typed = entry[1][1:].replace("\n+", "\n").strip()
        return "" if typed in texts or typed.lstrip("! ") in texts else entry[0]

    for file in list(home.files_below(folder / "history")):
        old = file.read_bytes().decode(errors="surrogateescape")
        if (new := _ENTRY.sub(keep, old)) != old:
            home.replace_content(file, [new.encode(errors="surrogateescape")])
