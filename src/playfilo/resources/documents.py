"""Reading Markdown files and their front matter."""

import re
from pathlib import Path

from playfilo.resources.files import Unusable, read_text
from playfilo.resources.front_matter import front_matter

MAX_FRONT_MATTER = 16_000
MAX_DESCRIPTION = 1024

_OPENING = re.compile(r"---[ \t]*\n")
_CLOSING = re.compile(r"^---[ \t]*$", re.MULTILINE)


def command_name(name: str) -> str:
    return "-".join(name.split())[:64]


def read_document(path: Path) -> tuple[dict[str, str], str]:
    """The front matter's text fields, and the body."""
    source, body = split_document(path)
    return {key: value.strip() for key, value in front_matter(source).items() if isinstance(value, str)}, body


def split_document(path: Path) -> tuple[str, str]:
    """The text of the front matter, and the body."""
    text = read_text(path)
    opening = _OPENING.match(text, len(text) - len(text.lstrip()))
    closing = opening and _CLOSING.search(text, opening.end())
    if not opening or not closing:
        return "", text.strip()
    # Blank lines in place of the opening keep YAML's line numbers those of the file.
    source = "\n" * text.count("\n", 0, opening.end()) + text[opening.end() : closing.start()]
    if len(source) > MAX_FRONT_MATTER:
        raise Unusable(f"its front matter is over the limit of {MAX_FRONT_MATTER:,} characters")
    return source, text[closing.end() :].strip()
