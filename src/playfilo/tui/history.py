"""What the user has typed before in this project."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from playfilo import Agent
from playfilo.fs import private_folder, private_opener
from playfilo.history.jsontext import dumps

_READ_BYTES = 256 * 1024
_LONGEST = 20_000


def earlier_prompts(agent: Agent) -> Iterator[str]:
    """Oldest first."""
    with suppress(OSError), _file(agent).open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _READ_BYTES, 0))
        for line in file if agent.session_file else ():
            with suppress(ValueError, RecursionError):  # The first line may be the end of one.
                if isinstance(text := json.loads(line), str):
                    yield text


def save_prompt(agent: Agent, text: str) -> None:
    if agent.session_file and len(text) <= _LONGEST:
        with suppress(OSError):  # The session says so if the home cannot be written.
            private_folder(_file(agent).parent)
            with open(_file(agent), "ab", opener=private_opener) as file:
                file.write(dumps(agent.mask(text)).encode() + b"\n")


def _file(agent: Agent) -> Path:
    return agent.home / "history" / f"{sha256(os.fsencode(agent.project)).hexdigest()[:16]}.jsonl"
