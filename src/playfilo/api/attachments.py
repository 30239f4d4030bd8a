"""Files that go with a prompt, as `@file` arguments do."""

import html
import os
from collections.abc import Sequence
from pathlib import Path

from playfilo.errors import PlayfiloError
from playfilo.history.messages import Image
from playfilo.tools.files import MB, as_shown, decode, locate, opened, respelled
from playfilo.tools.read import image_unless_text

MAX_TEXT_BYTES = 4 * MB
MAX_IMAGES = 20


def attach(paths: Sequence[str], cwd: Path) -> tuple[str, tuple[Image, ...]]:
    """The text that goes before the prompt, and the images that go with it. `paths` come without their @."""
    blocks: list[str] = []
    images: list[Image] = []
    room = MAX_TEXT_BYTES
    for path in dict.fromkeys(respelled(locate(name, cwd, os.environ)) for name in paths):
        with opened(path) as file:
            if found := image_unless_text(file):
                images.append(found[0])
                body = found[1]
            else:
                data = file.read(room + 1)
                room -= len(data)
                body = "\n" + as_shown(decode(data)).removesuffix("\n") + "\n"
        if room < 0 or len(images) > MAX_IMAGES:
            limit = f"{MAX_TEXT_BYTES // MB} MB of text" if room < 0 else f"{MAX_IMAGES} images"
            raise PlayfiloError(
                f"{path} takes the attachments past the limit of {limit}. "
                "Name it in the prompt without the @, and the agent will read what it needs."
            )
        blocks.append(f'<file name="{html.escape(as_shown(str(path)))}">{body}</file>\n')
    return "".join(blocks), tuple(images)
