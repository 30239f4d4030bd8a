"""What the user has typed before in this project."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from playfilo.agent.site import Site
from playfilo.config import private_folder, private_opener
from playfilo.history.jsontext import dumps

_READ_BYTES = 256 * 1024
_LONGEST = 20_000


def earlier_prompts(site: Site) -> Iterator[str]:
    """Oldest first."""
    with suppress(OSError), _file(site).open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _READ_BYTES, 0))
        for line in file if site.persistent else ():
            with suppress(ValueError, RecursionError):  # The first line may be the end of one.
                if isinstance(text := json.loads(line), str):
                    yield text


def save_prompt(site: Site, text: str) -> None:
    if site.persistent and len(text) <= _LONGEST:
        with suppress(OSError):  # The session says so if the home cannot be written.
            private_folder(_file(site).parent)
            with open(_file(site), "ab", opener=private_opener) as file:
                file.write(dumps(site.mask(text)).encode() + b"\n")


def _file(site: Site) -> Path:
    return site.config.home / "history" / f"{sha256(os.fsencode(site.project)).hexdigest()[:16]}.jsonl"
