"""Finding and opening the files that a model or a user names."""

import difflib
import os
import re
import stat
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from playfilo.agent.tool import ToolError
from playfilo.sandbox.placeholders import is_placeholder

# The most that one tool result shows.
MAX_LINES = 2000
MAX_BYTES = 50_000

MB = 1024 * 1024
BOM = "\ufeff"
PATH_PARAMETER = {"type": "string"}

STRAY_BYTE = re.compile("[\udc80-\udcff]")
"""What `decode` makes of a byte that is not UTF-8."""

_MAX_NEIGHBOURS = 5000


def decode(data: bytes) -> str:
    """Text that `encode` turns back into the same bytes."""
    return data.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def as_shown(text: str) -> str:
    """Decoded text as the model sees it."""
    text = text.replace("\r\n", "\n")
    return text if text.isascii() else STRAY_BYTE.sub("\ufffd", text)


def is_binary(head: bytes) -> bool:
    return b"\0" in head[:8000] or head.startswith(b"%PDF-")


def locate(name: str, cwd: Path, environ: Mapping[str, str]) -> Path:
    if not name or re.search("[\0\ud800-\udc7f\udd00-\udfff]", name):
        raise ToolError(f"{name!r} is not a file name.")
    if name.partition("/")[0] == "~" and "HOME" in environ:
        return Path(environ["HOME"] + name[1:])
    # Models repeat the @ with which users mention a file, but `@types/` is a real folder.
    if name.startswith("@") and _exists(cwd / name[1:]) and not _exists(cwd / name):
        name = name[1:]
    return cwd / name


def respelled(path: Path) -> Path:
    """The file that is meant, where its name has characters that nobody types, as macOS screenshots do."""
    if _exists(path):
        return path
    twins = [name for name in _neighbours(path) if _as_typed(name) == _as_typed(path.name)]
    return path.with_name(twins[0]) if len(twins) == 1 else path


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A regular file. Anything else, and any failure to read, is a `ToolError`."""
    try:
        mode = path.stat().st_mode
        if is_placeholder(path):
            raise ToolError(f"{path} does not exist, and cannot be made while a job runs in the sandbox.")
        if stat.S_ISDIR(mode):
            raise ToolError(f"{path} is a folder. Name a file in it; `ls` lists them.")
        if not stat.S_ISREG(mode):
            raise ToolError(f"{path} is a pipe, socket or device, and might never end. Name a regular file.")
        with path.open("rb") as file:
            yield file
    except FileNotFoundError:
        close = difflib.get_close_matches(path.name, _neighbours(path), n=3, cutoff=0.7)
        hint = f" Its folder has {', '.join(close)}." if close else ""
        raise ToolError(f"{path} does not exist.{hint}") from None
    except OSError as error:
        raise ToolError(f"Cannot read {path}: {error.strerror}.") from None


@contextmanager
def known_as(path: Path, found: Path) -> Iterator[None]:
    """Errors name the file as the model does, where its environment keeps it somewhere else."""
    try:
        yield
    except ToolError as error:
        raise ToolError(str(error).replace(str(found), str(path))) from None


def size_of(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def _exists(path: Path) -> bool:
    return os.access(path, os.F_OK)  # Path.exists raises for a closed folder or an overlong name.


def _neighbours(path: Path) -> list[str]:
    try:
        with os.scandir(path.parent) as entries:
            return [entry.name for entry in islice(entries, _MAX_NEIGHBOURS)]
    except OSError:
        return []


def _as_typed(name: str) -> str:
    return unicodedata.normalize("NFKC", name).replace("’", "'")
