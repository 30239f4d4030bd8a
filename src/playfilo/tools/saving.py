"""Changing a text file and nothing else about it."""

import asyncio
import os
import shutil
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from playfilo.agent.tool import ToolError, ToolResult
from playfilo.fs import replacing
from playfilo.redaction.masks import mask_keys
from playfilo.text import MASK, clip_middle
from playfilo.tools.diffs import lines_of, shared_runs, unified_diff
from playfilo.tools.files import MAX_BYTES, MB, STRAY_BYTE, as_shown, decode, encode, opened

MAX_FILE_BYTES = 20 * MB
MAX_FILE_LINES = 500_000


def load(path: Path) -> str:
    with opened(path) as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES or data.count(b"\n") > MAX_FILE_LINES:
        limit = f"{MAX_FILE_BYTES // MB} MB or {MAX_FILE_LINES:,} lines"
        raise ToolError(f"{path} is over this tool's limit of {limit}. Change it with bash.")
    return decode(data)


def newline_of(text: str) -> str:
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def in_style_of(actual: str, seen: str, wanted: str, newline: str) -> str:
    """`wanted`, with each line that it keeps from `seen` spelled as in `actual`, which has the same lines as `seen`."""
    old, new = lines_of(seen), lines_of(wanted)
    originals, styled = lines_of(actual), [line.replace("\n", newline) for line in new]
    for a, b, size in shared_runs(old, new):
        styled[b : b + size] = originals[a : a + size]
    return "".join(styled)


def save(path: Path, before: str, after: str) -> None:
    if after.count(MASK) > before.count(MASK):
        raise ToolError(
            f"Nothing was written: {MASK} stands for a secret that is hidden from you, and is not its value. "
            "Edit around the secret, or refer to an environment variable."
        )
    if after.count("\ufffd") > before.count("\ufffd") and STRAY_BYTE.search(before):
        raise ToolError(
            f"Nothing was written: \ufffd stands for a byte of {path} that is not UTF-8, and that byte would be lost. "
            "Edit around it, or convert the file with `iconv` first."
        )
    try:
        # Renaming over a symlink would replace the link, not the file.
        _replace(Path(os.path.realpath(path)), encode(after))
    except OSError as error:
        raise ToolError(f"Cannot write {path}: {error.strerror}. Nothing was changed.") from None


def diff_for_user(name: str, before: str, after: str, secrets: Collection[str]) -> str:
    return clip_middle(mask_keys(as_shown(unified_diff(name, before, after)), secrets), 2 * MAX_BYTES)


async def to_the_end(work: Callable[[], ToolResult]) -> ToolResult:
    """Run in a thread. An abort waits for it, so that no file changes after the run has ended."""
    future = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        await asyncio.gather(future, return_exceptions=True)
        raise


def _replace(target: Path, data: bytes) -> None:
    try:
        old = target.stat()
    except FileNotFoundError:
        old = None
        target.parent.mkdir(parents=True, exist_ok=True)
    # A rename ignores the file's own permissions, and so does root.
    if old and not (old.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise ToolError(f"{target} is read-only. If it is meant to change, make it writable first.")
    partial = target.with_name(f".playfilo-{uuid.uuid4().hex}.tmp")
    with replacing(target, partial, mode=0o600 if old else 0o666) as file:
        file.write(data)
        file.flush()
        if old:
            with suppress(OSError):  # Only root may give a file away.
                os.chown(partial, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
            shutil.copystat(target, partial)
            os.utime(partial)
