"""How the lines of some files differ along a row of snapshots."""

import codecs
import math
import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from playfilo.config import Config
from playfilo.workspace.git_program import git_program
from playfilo.workspace.snapshot import SnapshotError
from playfilo.workspace.snapshot_store import SnapshotStore

Pair = tuple[str | None, str]
"""Two commits of a snapshot store, the older first. `None` stands for no files."""

# A line whose ending changed, or that gained one, is still the same line.
_HUNKS = ("--patch", "--unified=0", "--text", "--ignore-cr-at-eol")
_PATHS_AT_ONCE = 500
_PROCESSES, _LEAST_PAIRS = 4, 50
_COMMIT = re.compile(rb"\n[0-9a-f]{40}(?=\n)")
_BLOBS = re.compile(rb"\nindex ([0-9a-f]{40})\.\.([0-9a-f]{40})")
_RANGE = re.compile(rb"(\d+)(?:,(\d+))?")
_NO_BLOB = b"0" * 40


class Hunk(NamedTuple):
    start: int
    """In the old lines, counted from 0."""
    removed: int
    added: Sequence[bytes]


class Patch(NamedTuple):
    path: str
    old: str | None
    """A blob's id, or `None` where the snapshot lacks the file."""
    new: str | None
    hunks: Sequence[Hunk]


def lines_of(content: bytes) -> list[bytes]:
    """Without their endings, and counted as git and editors count them."""
    return [line.removesuffix(b"\r") for line in content.removesuffix(b"\n").split(b"\n")] if content else []


def is_binary(content: bytes) -> bool:
    return b"\0" in content[:8000]


def work_tree_here(config: Config, root: Path) -> str:
    """The `work_tree_key` of the snapshots that are taken at `root`."""
    return SnapshotStore.of_work_tree(config, root).key


def commits_of(snapshot_store: SnapshotStore, snapshot_ids: Collection[str]) -> dict[str, str]:
    """For those of the snapshots that are on this machine."""
    commits = {}
    for snapshot_id in snapshot_ids:
        with suppress(FileNotFoundError), open(snapshot_store.ref(snapshot_id), "rb", buffering=0) as ref:  # noqa: PTH123
            commits[snapshot_id] = ref.read(40).decode(errors="replace")
    return commits


def patches(snapshot_store: SnapshotStore, pairs: Sequence[Pair], paths: Collection[str]) -> list[list[Patch]]:
    """For each pair, what became of the files at these paths."""
    found: list[list[Patch]] = [[] for _ in pairs]
    names = [f":(literal){path}" for path in paths]
    for start in range(0, len(names), _PATHS_AT_ONCE):
        options = (*_HUNKS, "--full-index", "--no-prefix", "--", *names[start : start + _PATHS_AT_ONCE])
        for own, output in zip(found, _diff_each(snapshot_store, pairs, options), strict=True):
            own += (patch for patch in _read_patches(output) if patch.path in paths)
    return found


def read_lines(snapshot_store: SnapshotStore, blobs: Mapping[str, str]) -> Iterator[tuple[str, list[bytes]]]:
    """Each path of `blobs` with its lines."""
    for path, (_, _, content) in zip(blobs, snapshot_store.objects(blobs.values()), strict=True):
        yield path, lines_of(content)


def compare(config: Config, old: Sequence[bytes], new: Sequence[bytes]) -> list[Hunk]:
    """For lines that are in no snapshot store. The new ones may hold a secret, so they never reach the disk."""
    if not (old and new) or old == new:
        return [] if old == new else [Hunk(0, len(old), new)]
    with tempfile.NamedTemporaryFile(prefix="playfilo-") as file:
        file.write(b"\n".join([*old, b""]))
        file.flush()
        done = subprocess.run(
            [git_program(config.environ), "diff", "--no-index", *_HUNKS, "--", file.name, "-"],
            input=b"\n".join([*new, b""]),
            # With no repository and no HOME, git reads nobody's settings.
            env={"PATH": config.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": os.devnull},
            capture_output=True,
            start_new_session=True,  # Ctrl+C is meant for the agent.
        )
    if done.returncode not in (0, 1):
        raise SnapshotError(f"git diff failed: {done.stderr.decode(errors='replace').strip()[:500]}")
    return _read_hunks(done.stdout)


def _diff_each(snapshot_store: SnapshotStore, pairs: Sequence[Pair], options: Sequence[str]) -> list[bytes]:
    """git unpacks each version twice, once for each of its pairs, so a long row is shared out among the cores."""
    size = max(math.ceil(len(pairs) / _PROCESSES), _LEAST_PAIRS)
    parts = [pairs[start : start + size] for start in range(0, len(pairs), size)]
    with ThreadPoolExecutor(_PROCESSES) as pool:
        return [answer for part in pool.map(partial(_diff_row, snapshot_store, options), parts) for answer in part]


def _diff_row(snapshot_store: SnapshotStore, options: Sequence[str], pairs: Sequence[Pair]) -> list[bytes]:
    """git takes a second commit on a line for the parent of the first, and starts each answer with the first."""
    request = "".join(f"{new} {old}\n" if old else f"{new}\n" for old, new in pairs).encode()
    command = ("diff-tree", "--stdin", "--always", "--root", "-r", "--no-renames", *options)
    done = snapshot_store.run(*command, stdin=request, check=False)
    answers = _COMMIT.split(b"\n" + done.stdout)[1:]
    if done.returncode or len(answers) != len(pairs):
        raise SnapshotError(f"A snapshot in {snapshot_store.folder} is damaged. `playfilo fsck` names it.")
    return answers


def _read_patches(output: bytes) -> Iterator[Patch]:
    for part in output.split(b"\ndiff --git ")[1:]:
        if blobs := _BLOBS.search(part):  # If only the mode changed, there are none.
            name_twice = part[: part.index(b"\n")]
            old, new = (None if blob == _NO_BLOB else blob.decode() for blob in blobs.groups())
            yield Patch(_unquoted(name_twice[: len(name_twice) // 2]), old, new, _read_hunks(part))


def _read_hunks(patch: bytes) -> list[Hunk]:
    hunks = []
    for hunk in patch.split(b"\n@@ -")[1:]:
        place = _RANGE.match(hunk)
        assert place
        first, removed = int(place[1]), int(place[2] or 1)
        added = [line[1:].removesuffix(b"\r") for line in hunk.split(b"\n") if line.startswith(b"+")]
        hunks.append(Hunk(first - 1 if removed else first, removed, added))
    return hunks


def _unquoted(name: bytes) -> str:
    """git writes an unusual name as a string of C."""
    if name.startswith(b'"'):
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
    return os.fsdecode(name)
