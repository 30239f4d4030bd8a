"""`why` for one line of a file, and `blame` for all of them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from playfilo.config import Config
from playfilo.errors import PlayfiloError, UsageError
from playfilo.history.describe import call_summary
from playfilo.memory.view import View
from playfilo.memory.why.answers import Blame, Credit, LineVersion, Why
from playfilo.memory.why.inquiry import Inquiry
from playfilo.memory.why.lines import Line, Replay
from playfilo.memory.why.matches import Match
from playfilo.memory.why.relatives import ancestors, rivals
from playfilo.memory.why.revisions import Revision
from playfilo.text import count
from playfilo.workspace import disk
from playfilo.workspace.blame import is_binary, lines_of
from playfilo.workspace.project import work_tree_of
from playfilo.workspace.settings import MEGABYTE

MAX_MB = 20
MAX_VERSIONS = 20
"""Earlier ones, and as many attempts."""

_PLACE = re.compile(r"(.+?):(-?\d{1,18})(?::\d+)?:?", re.DOTALL)


def split_place(text: str) -> tuple[str, int] | None:
    """PATH:LINE, also with a column after it, as compilers print it."""
    return (match[1], int(match[2])) if (match := _PLACE.fullmatch(text.strip())) else None


def why(config: Config, view: View, cwd: Path, file: Path, number: int) -> Why:
    """`number` counts from 1, in the file as it is on disk."""
    root, path, content = read_file(cwd, file)
    length = len(lines_of(content))
    if not 1 <= number <= length:
        raise UsageError(f"{path} has {count(length, 'line')}, counted from 1, so there is no line {number}.")
    inquiry = Inquiry(config, view, root)
    replay, lines = inquiry.present(path, content)
    line = lines[number - 1]
    match = None if inquiry.is_recorded(line) else _matched(inquiry, replay, lines).get(line)
    revision, text = line.edit.revision, inquiry.text(line)
    lineage = [line, *islice(ancestors(line), MAX_VERSIONS)]
    found = Why(
        **vars(_version(inquiry, revision, text, inquiry.credit_of(line, match))),
        path=path,
        line=number,
        written_in=revision.path,
        earlier=tuple(_version(inquiry, old.edit.revision, inquiry.text(old)) for old in lineage[1:]),
        attempts=tuple(islice(_attempts(inquiry, replay, lineage, lines), MAX_VERSIONS)),
    )
    if found.author != "model":
        return found
    steps = inquiry.steps
    reply = match.edit.reply.id if match else steps.step_of(revision).reply
    call = match.edit.call if match else steps.call_that_wrote(reply, revision.path, text)
    return replace(
        found, call=call_summary(call, 200) if call else None, said=steps.said(reply), answer=steps.answer(reply)
    )


def blame(config: Config, view: View, cwd: Path, file: Path) -> Blame:
    root, path, content = read_file(cwd, file)
    inquiry = Inquiry(config, view, root)
    replay, lines = inquiry.present(path, content)
    matched = _matched(inquiry, replay, lines)
    return Blame(path, tuple((inquiry.text(line), inquiry.credit_of(line, matched.get(line))) for line in lines))


def read_file(cwd: Path, file: Path) -> tuple[Path, str, bytes]:
    """The top of the work tree, and the path and content of a text file in it. Symlinks are followed."""
    root = work_tree_of(cwd)
    try:
        real = Path(os.path.realpath(cwd / file))
        if not real.is_relative_to(root):
            raise PlayfiloError(f"{file} is outside the project at {root}, whose history this is.")
        path = str(real.relative_to(root))
        found = disk.read(root, path, MAX_MB * MEGABYTE + 1) if real != root else None
    except (OSError, ValueError) as error:
        raise PlayfiloError(f"Cannot read {file}: {getattr(error, 'strerror', error)}.") from None
    if not found:
        raise PlayfiloError(f"{file} is a folder. Name a file." if real.is_dir() else f"There is no file {file}.")
    if len(found[1]) > MAX_MB * MEGABYTE:
        raise PlayfiloError(f"{file} is larger than the limit of {MAX_MB} MB.")
    if is_binary(found[1]):
        raise PlayfiloError(f"{file} is binary or UTF-16, so its lines cannot be followed.")
    return root, path, found[1]


def _matched(inquiry: Inquiry, replay: Replay, lines: Sequence[Line]) -> dict[Line, Match]:
    paths = {state.revision.path for state in replay.states}
    return inquiry.matched(inquiry.edit_calls(paths, lines), paths, lines)


def _version(inquiry: Inquiry, revision: Revision, text: str | None, credit: Credit | None = None) -> LineVersion:
    credit = credit or inquiry.credit(revision)
    version = LineVersion(**vars(credit), text=text)
    if not (credit.session and credit.node and (move := inquiry.steps.left_by(credit.session, credit.node))):
        return version
    note = move.details.get("carryover_message")
    return replace(version, left_by="jump", note=str(note)) if note else replace(version, left_by="rewind")


def _attempts(inquiry: Inquiry, replay: Replay, lineage: Sequence[Line], now: Sequence[Line]) -> Iterator[LineVersion]:
    """Newest first. What is gone only because later work replaced it was no attempt at this line."""
    alive, here = set(now), replay.states[-1].revision.tree
    for edit, line in reversed(list(rivals(replay.edits, lineage))):
        revision = edit.revision
        if line in alive or revision.cause != "tools" or not revision.blob:  # A file also goes when it is renamed.
            continue
        version = _version(inquiry, revision, inquiry.text(line) if line else None)
        is_undone = line in replay.undone if line else lineage[0] in edit.removed
        if version.author == "model" and (version.left_by or is_undone or revision.tree != here):
            yield version
