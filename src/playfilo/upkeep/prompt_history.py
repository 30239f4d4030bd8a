"""The terminal app's history of what was typed: one JSON string a line."""

import json
from collections.abc import Collection
from pathlib import Path

from playfilo.history.entries import as_object, as_text
from playfilo.history.nodes import Node
from playfilo.upkeep import home


def text_of(node: Node) -> str | None:
    """What the user typed to make this node, as far as the node tells."""
    if node.kind == "bashExecution":
        return as_text(as_object(node.entry.get("message")).get("command"))
    return node.message.text.strip() if node.kind == "user" and node.message else None


def remove(folder: Path, texts: Collection[str]) -> None:
    for file in list(home.files_below(folder / "history")):
        lines = file.read_bytes().splitlines(keepends=True)
        if (kept := [line for line in lines if not _is_among(line, texts)]) != lines:
            home.replace_content(file, kept)


def _is_among(line: bytes, texts: Collection[str]) -> bool:
    try:
        typed = str(json.loads(line)).strip()
    except (ValueError, RecursionError):
        return False
    return typed in texts or typed.lstrip("! ") in texts
