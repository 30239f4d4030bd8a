"""Changing a text file and nothing else about it."""

import asyncio
import os
import re
import shutil
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from playfilo.agent.tool import Tool, ToolContext, ToolError, ToolResult, environment_of, redactor_of
from playfilo.fs import replacing
from playfilo.history.jsontext import JsonObject
from playfilo.sandbox.effects import Writing
from playfilo.text import MASK, clip_middle
from playfilo.tools.diffs import lines_of, shared_runs, unified_diff
from playfilo.tools.files import MAX_BYTES, MB, STRAY_BYTE, as_shown, decode, encode, known_as, locate, opened

MAX_FILE_BYTES = 20 * MB
MAX_FILE_LINES = 500_000

_BEYOND_ASCII = re.compile("[^\0-\x7f\udc80-\udcff]")


@dataclass(frozen=True)
class Change:
    path: Path
    before: str
    after: str
    report: str
    diff: str
    details: JsonObject = field(default_factory=dict)


Planner = Callable[[Path, JsonObject, ToolContext], Change]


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


def changing_tool(name: str, description: str, parameters: JsonObject, plan: Planner) -> Tool:
    """`plan` works out the new text and writes nothing, so the user can be shown its diff first."""

    def located(arguments: JsonObject, context: ToolContext) -> Path:
        return locate(arguments["path"], context.cwd, context.environ)

    def planned(arguments: JsonObject, context: ToolContext) -> Change:
        path = located(arguments, context)
        with known_as(path, found := environment_of(context).to_write(path)):
            _refuse_damage(change := plan(found, arguments, context))
        return change

    def effect(arguments: JsonObject, context: ToolContext) -> Writing:
        return Writing(located(arguments, context), lambda: planned(arguments, context).diff)

    def make(arguments: JsonObject, context: ToolContext) -> ToolResult:
        change = planned(arguments, context)
        try:
            _replace(change.path, encode(change.after))
        except OSError as error:
            raise ToolError(f"Cannot write {change.path}: {error.strerror}. Nothing was changed.") from None
        return ToolResult.of(change.report, {"diff": change.diff, **change.details})

    async def run(arguments: JsonObject, context: ToolContext) -> ToolResult:
        return await to_the_end(lambda: make(arguments, context))

    return Tool(name, description, parameters, run, _effect=effect)


def _refuse_damage(change: Change) -> None:
    path, before, after = change.path, change.before, change.after
    if after.count(MASK) > before.count(MASK):
        raise ToolError(
            f"Nothing was written: {MASK} stands for a secret that is hidden from you, and is not its value. "
            "Edit around the secret, or refer to an environment variable."
        )
    if not STRAY_BYTE.search(before):
        return
    if after.count("\ufffd") > before.count("\ufffd"):
        raise ToolError(
            f"Nothing was written: \ufffd stands for a byte of {path} that is not UTF-8, and that byte would be lost. "
            "Edit around it, or convert the file with `iconv` first."
        )
    added = Counter(_BEYOND_ASCII.findall(after)) - Counter(_BEYOND_ASCII.findall(before))
    if added and STRAY_BYTE.search(after):
        raise ToolError(
            f"Nothing was written: {path} is not UTF-8, and {next(iter(added))!r} would put a second encoding in it. "
            "Keep to ASCII, or convert the file with `iconv` first."
        )


def diff_for_user(name: str, before: str, after: str, context: ToolContext) -> str:
    return clip_middle(redactor_of(context).mask(as_shown(unified_diff(name, before, after))), 2 * MAX_BYTES)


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
