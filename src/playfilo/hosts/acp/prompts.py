"""An editor's prompt as ours."""

import base64
import html
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn
from urllib.parse import unquote, urlsplit

from acp import schema

from playfilo import Image, PlayfiloError, attach
from playfilo.text import one_line
from playfilo.types import UsageError

MAX_IMAGES = 20

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


def read_prompt(blocks: Sequence[Block], cwd: Path) -> tuple[str, list[Image]]:
    """A file is named where the user put it, and its text comes last, so that a /command stays first. It blocks."""
    typed: list[str] = []
    files: list[str] = []
    images: list[Image] = []
    for block in blocks:
        match block:
            case schema.TextContentBlock(text=text):
                typed.append(text)
            case schema.ImageContentBlock(data=data):
                images += _attached(data, "An image", cwd)[1] or _refuse("An image")
            case schema.ResourceContentBlock(uri=uri):
                typed.append(f"@{_name(uri)}")
            case schema.EmbeddedResourceContentBlock(resource=resource):
                typed.append(f"@{(name := _name(resource.uri))}")
                if isinstance(resource, schema.TextResourceContents):
                    body = resource.text.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n")
                    files.append(f'<file name="{html.escape(name)}">\n{body}\n</file>')
                else:
                    described, found = _attached(resource.blob, name, cwd)
                    files.append(described)
                    images += found
            case _:
                raise UsageError("Playfilo takes text, images and files, but no audio.")
        if len(images) > MAX_IMAGES:
            raise UsageError(f"A prompt may have at most {MAX_IMAGES} images.")
    return "\n\n".join([_joined(typed), *files]), images


def _joined(pieces: Sequence[str]) -> str:
    """Some editors cut a sentence around a mention and keep its spaces. Others send whole paragraphs."""
    gaps = (
        "" if not before or before[-1].isspace() or piece[:1] in " \t\n.,;:!?)" else "\n"
        for before, piece in zip(["", *pieces], pieces, strict=False)
    )
    return "".join(gap + piece for gap, piece in zip(gaps, pieces, strict=True))


def _name(uri: str) -> str:
    """A file's path, with the lines that were selected."""
    if not uri.startswith("file:///"):
        return uri
    parts = urlsplit(uri)
    return unquote(parts.path) + f"#{parts.fragment}" * bool(parts.fragment)


def _attached(data: str, name: str, cwd: Path) -> tuple[str, tuple[Image, ...]]:
    """As an `@file` argument, which also scales an image down to what providers take."""
    with tempfile.NamedTemporaryFile() as file:
        try:
            file.write(base64.b64decode(data))
            file.flush()
            text, images = attach([file.name], cwd)
        except (ValueError, PlayfiloError):
            _refuse(name)
    return text.replace(file.name, html.escape(name), 1).rstrip("\n"), images


def _refuse(name: str) -> NoReturn:
    raise UsageError(f"{one_line(name, 200)} is damaged, too large, or of a kind that no model reads. Leave it out.")
