"""The patches of some files between two snapshots, with words for what a patch does not show."""

import os
import re
from collections.abc import Collection, Iterator
from itertools import groupby, starmap

from playfilo.config import Config
from playfilo.history.jsontext import JsonObject
from playfilo.workspace.blame import commits_of
from playfilo.workspace.diff import Change, FileDiff
from playfilo.workspace.snapshot import LINK, PROGRAM, Version
from playfilo.workspace.snapshot_store import SnapshotStore

_PATHS_AT_ONCE = 1000
_FILE_START = re.compile(rb"(?<![^\n])(?=diff --git )")


def patches(config: Config, ends: tuple[str, str], paths: Collection[str]) -> Iterator[JsonObject]:
    snapshot_store = SnapshotStore.of_snapshot(config, ends[0])
    found = commits_of(snapshot_store, ends)
    commits, ordered = [found.get(end, end) for end in ends], sorted(paths)
    for start in range(0, len(ordered), _PATHS_AT_ONCE):
        yield from starmap(_file_json, _diffs(snapshot_store, commits, ordered[start : start + _PATHS_AT_ONCE]))


def _diffs(snapshot_store: SnapshotStore, commits: list[str], paths: list[str]) -> Iterator[tuple[str, FileDiff]]:
    """Each with the path that its file had before."""
    names, wanted = [f":(literal){path}" for path in paths], set(paths)
    output = snapshot_store.git("diff-tree", "-r", "-z", "-M", "--raw", "--patch", *commits, "--", *names)
    listing, _, text = output.partition(b"\0\0")
    fields = iter(os.fsdecode(listing).split("\0"))
    # A file that became a symlink has two parts under the same header.
    for _, parts in groupby(_FILE_START.split(text)[1:], key=lambda part: part.partition(b"\n")[0]):
        old_mode, new_mode, old_blob, new_blob, status = next(fields)[1:].split()
        source = next(fields)
        path = next(fields) if status.startswith("R") else source
        old, new = Version(old_mode, old_blob), Version(new_mode, new_blob)
        if {source, path} <= wanted:  # A path also matches the files of a folder that has taken its place.
            change = Change(path, None if status == "A" else old, None if status == "D" else new)
            yield source, FileDiff(change, b"".join(parts))


def _file_json(source: str, diff: FileDiff) -> JsonObject:
    change = diff.change
    hunks = (b"".join(part.partition(b"\n@@")[1:]) for part in _FILE_START.split(diff.patch))
    text = b"".join(hunk[1:] for hunk in hunks).decode(errors="replace")
    notes = [f"Renamed from {source}."] * (source != change.path) + _mode_notes(change)
    if ending := _line_endings(text):
        notes.append(ending)
        text = text.replace("\r\n", "␍\n")  # The page draws it as CR.
    if not (text or notes or diff.is_binary):
        notes.append("An empty file.")
    if LINK in (version.mode for version in (change.old, change.new) if version):
        text = text.replace("\\ No newline at end of file\n", "")
    status = "renamed" if source != change.path else change.kind
    return diff.to_json(patch=False) | {"status": status, "notes": notes, "patch": text}


def _mode_notes(change: Change) -> list[str]:
    old, new = (version and version.mode for version in (change.old, change.new))
    if LINK in (old, new):
        if old and new and old != new:
            return ["A file became a symlink." if new == LINK else "A symlink became a file."]
        return ["A symlink. The line is its target."]
    if old == new or PROGRAM not in (old, new) or not new:
        return []
    return ["No longer executable." if old == PROGRAM else "Made executable." if old else "Executable."]


def _line_endings(hunks: str) -> str | None:
    lines = hunks.split("\n")
    old, new = ([line[1:] for line in lines if line.startswith(sign)] for sign in "-+")
    before, after = ({"CRLF" if line.endswith("\r") else "LF" for line in side} for side in (old, new))
    if not (old and new) or len(before | after) == 1:
        return None
    is_all = [line.removesuffix("\r") for line in old] == [line.removesuffix("\r") for line in new]
    styles = " to ".join(" and ".join(sorted(side)) for side in (before, after))
    return f"{'Only the line' if is_all else 'Line'} endings changed, from {styles}."
