"""A file's lines, each of bounded size. Codex can compress older files, and those are unpacked on the way."""

import sys
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import BinaryIO

from playfilo.formats.source import NotASession

MAX_LINE_BYTES = 64 * 2**20
MAX_DOCUMENT_BYTES = 256 * 2**20
MAX_COMPRESSION = 1000

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def read_lines(path: Path) -> Iterator[bytes | None]:
    """`None` stands for a line past the limit."""
    try:
        status = path.stat()
        if not S_ISREG(status.st_mode) and not S_ISDIR(status.st_mode):  # A pipe could not be read twice.
            raise NotASession(f"{path} is not a regular file.")
        with path.open("rb") as file:
            packed = file.peek(4).startswith(_ZSTD_MAGIC)
            yield from _unpacked(path, file, status.st_size) if packed else _bounded(file.readline)
    except OSError as error:
        raise NotASession(f"Cannot read {path}: {error.strerror}.") from None


def unpack(path: Path, frame: bytes) -> bytes | None:
    """One compressed line, out of the database at `path`."""
    return next(_unpacked(path, BytesIO(frame), len(frame)), b"")


def _bounded(readline: Callable[[int], bytes]) -> Iterator[bytes | None]:
    while line := readline(MAX_LINE_BYTES):
        if len(line) < MAX_LINE_BYTES or line.endswith(b"\n"):
            yield line.removeprefix(BOM_UTF8)
        else:
            while line and not line.endswith(b"\n"):
                line = readline(2**20)
            yield None


def _unpacked(path: Path, packed: BinaryIO, size: int) -> Iterator[bytes | None]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    def readline(limit: int) -> bytes:
        if file.tell() > size * MAX_COMPRESSION:
            raise NotASession(f"{path} unpacks to more than {MAX_COMPRESSION:,} times its size. Unpack it first.")
        return file.readline(limit)

    try:
        with zstd.ZstdFile(packed) as file:
            yield from _bounded(readline)
    except (zstd.ZstdError, EOFError) as error:
        raise NotASession(f"Cannot unpack {path}: {error}.") from None
