"""Text and images in the protocol's form. Editors render text as Markdown."""

import re

from acp import schema

from playfilo import Image, Text
from playfilo.text import well_formed


def block(part: Text | Image) -> schema.TextContentBlock | schema.ImageContentBlock:
    if isinstance(part, Image):
        return schema.ImageContentBlock(data=part.data, mime_type=part.mime_type)
    return schema.TextContentBlock(text=well_formed(part.text))


def prose(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=block(Text(text)))


def verbatim(text: str) -> schema.ContentToolCallContent:
    return prose(fenced(text))


def fenced(text: str) -> str:
    """So that it stays text, whatever is in it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"
