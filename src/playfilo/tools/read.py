"""The `read` tool."""

import asyncio
import shlex
import sys
from codecs import BOM_UTF8, utf_8_decode
from pathlib import Path
from typing import BinaryIO

from playfilo.agent.tool import Tool, ToolContext, ToolError, ToolResult, environment_of, redactor_of
from playfilo.history.images import UnusableImage, load_image
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import Image, Text
from playfilo.redaction import Redactor
from playfilo.sandbox.effects import Reading
from playfilo.text import count
from playfilo.tools.files import (
    MAX_BYTES,
    MAX_LINES,
    MB,
    PATH_PARAMETER,
    as_shown,
    decode,
    encode,
    is_binary,
    known_as,
    locate,
    opened,
    respelled,
    size_of,
)

# Counting the lines of a larger file would take longer than the answer is worth.
_MAX_COUNTED_BYTES = 64 * MB


def image_unless_text(file: BinaryIO) -> tuple[Image, str] | None:
    """An image and its description, or `None` with the file at the start of its text. Refuses other binary files."""
    head = file.read(MAX_BYTES)
    if not is_binary(head):
        file.seek(len(BOM_UTF8) if head.startswith(BOM_UTF8) else 0)
        return None
    try:
        if image := load_image(file):
            return image
    except UnusableImage as error:
        raise ToolError(f"{file.name} {error}") from None
    raise ToolError(
        f"{file.name} ({count(size_of(file), 'byte')}) is neither UTF-8 text nor a readable image. "
        "`file` tells what it is; convert it first, such as with `pdftotext`, `iconv` or `xxd`."
    )


def _read(path: Path, found: Path, first: int, limit: int, redactor: Redactor) -> ToolResult:
    with known_as(path, found), opened(found) as file:
        if picture := image_unless_text(file):
            image, note = picture
            return ToolResult((Text(f"[{note}]"), image))
        skipped = _skip_lines(file, first - 1)
        start = file.tell()
        window = file.read(MAX_BYTES + 1)
        if not window and first > 1:
            raise ToolError(f"Offset {first} is past the end: {path} has {count(skipped, 'line')}.")
        *lines, rest = window[:MAX_BYTES].split(b"\n", limit)
        if len(window) <= MAX_BYTES and (len(lines) < limit or not rest):
            return ToolResult.of(as_shown(decode(window)) or "[The file is empty.]")
        file.seek(start)
        return ToolResult.of(_page(file, lines, first) if lines else _start_of_line(path, file, rest, first, redactor))


def _page(file: BinaryIO, lines: list[bytes], first: int) -> str:
    size = size_of(file)
    whole = first - 1 + _skip_lines(file, sys.maxsize) if size <= _MAX_COUNTED_BYTES else f"a {size // MB} MB file"
    last = first + len(lines) - 1
    text = as_shown(decode(b"\n".join(lines) + b"\n"))
    return f"{text}\n[Lines {first}-{last} of {whole}. To go on, use offset={last + 1}.]"


def _start_of_line(path: Path, file: BinaryIO, data: bytes, number: int, redactor: Redactor) -> str:
    # The cut splits neither a character nor a secret, which could no longer be masked.
    text, _ = utf_8_decode(data, "surrogateescape")
    text = text[: redactor.safe_cut(text)]
    command = f"tail -c +{file.tell() + len(encode(text)) + 1} {shlex.quote(str(path))} | head -c {MAX_BYTES}"
    return (
        f"{as_shown(text)}\n\n[Line {number} is cut at {MAX_BYTES // 1000} KB. For more of it, run `{command}`. "
        f"For the next line, use offset={number + 1}.]"
    )


def _skip_lines(file: BinaryIO, wanted: int) -> int:
    """Move past that many lines, or to the end. Returns how many there were."""
    skipped, unfinished = 0, False
    while skipped < wanted and (block := file.read(MB)):
        found = block.count(b"\n")
        if skipped + found >= wanted:
            file.seek(file.tell() - len(block.split(b"\n", wanted - skipped)[-1]))
            return wanted
        skipped, unfinished = skipped + found, not block.endswith(b"\n")
    return skipped + unfinished


def _effect(arguments: JsonObject, context: ToolContext) -> Reading:
    return Reading(respelled(locate(arguments["path"], context.cwd, context.environ)))


async def _run(arguments: JsonObject, context: ToolContext) -> ToolResult:
    path = _effect(arguments, context).path
    found = environment_of(context).to_read(path)
    first, limit = int(arguments.get("offset") or 1), int(arguments.get("limit") or MAX_LINES)
    return await asyncio.to_thread(_read, path, found, first, min(limit, MAX_LINES), redactor_of(context))


READ = Tool(
    "read",
    f"Show a text file, without line numbers, or look at an image. One call shows up to {MAX_LINES} lines or "
    f"{MAX_BYTES // 1000} KB. In a large file, grep first and read only that part. Paths may be relative to the "
    "working folder. Several reads in one reply run side by side.",
    {
        "type": "object",
        "properties": {
            "path": PATH_PARAMETER,
            "offset": {"type": "integer", "minimum": 0, "description": "First line, from 1."},
            "limit": {"type": "integer", "minimum": 0, "description": "How many lines."},
        },
        "required": ["path"],
    },
    _run,
    writes=False,
    _effect=_effect,
)
