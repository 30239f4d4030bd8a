"""Writing our own session files: Pi's JSONL, version 3."""

import os
import re
import secrets
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from playfilo.fs import private_folder, private_opener, replacing
from playfilo.history.entries import iso_time
from playfilo.history.jsontext import JsonObject, dumps


class FileChanged(OSError):
    """Something else has written, cut or removed the file."""


def make_header(session_id: str, now: int, cwd: Path, parent_file: str | None) -> JsonObject:
    header = {"type": "session", "version": 3, "id": session_id, "timestamp": iso_time(now), "cwd": str(cwd)}
    return header | ({"parentSession": parent_file} if parent_file else {}) | {"playfilo": 1}


def project_folder(home: Path, project: str, prefix: str = "") -> Path:
    return home / "sessions" / f"{prefix}--{_safe(project).strip('-')[-150:]}--"


def file_name(header: JsonObject) -> str:
    return f"{_safe(str(header.get('timestamp')))}_{_safe(header['id'])}.jsonl"


def encode_lines(lines: Iterable[JsonObject]) -> bytes:
    return "".join([dumps(line) + "\n" for line in lines]).encode()


def append(file: Path, data: bytes, expected_size: int, *, durable: bool) -> None:
    """All of `data` or none of it."""
    if not expected_size:
        private_folder(file.parent)
    with open(file, "ab", buffering=0, opener=private_opener) as stream:
        if stream.tell() != expected_size:
            raise FileChanged
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[stream.write(rest) :]
            if durable:
                os.fsync(stream.fileno())
        except OSError:
            stream.truncate(expected_size)
            raise


def rewrite(file: Path, data: bytes) -> None:
    """Replace the file. If it has a line that the new one lacks, such as a damaged one, it is kept beside it."""
    file = private_folder(file.resolve().parent) / file.resolve().name
    old = file.read_bytes() if file.exists() else b""
    if old == data:
        return
    with replacing(file, file.with_name(f"{file.name}.partial")) as stream:
        stream.write(data)
        if not data.startswith(old) and not set(old.splitlines()) <= set(data.splitlines()):
            _create(file.with_name(f"{file.name}.{time.time_ns() // 10**6}.bak"), old)


def save_elsewhere(data: bytes) -> Path:
    """In the system's temporary folder, which is often on another disk."""
    return _create(Path(tempfile.gettempdir(), f"playfilo-{secrets.token_hex(8)}.jsonl"), data)


def _create(file: Path, data: bytes) -> Path:
    try:
        with open(file, "xb", opener=private_opener) as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
    except OSError:
        file.unlink(missing_ok=True)  # It would take the last of a full disk.
        raise
    return file


def _safe(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "-", text)
