"""Which paths differ from the snapshot store's baseline, and which are ignored."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from playfilo.workspace.disk import signature
from playfilo.workspace.project import main_git_folder
from playfilo.workspace.repository.user_git import UserGit
from playfilo.workspace.snapshot import FILE, HoldsSecret, Reason, Version, lineage
from playfilo.workspace.snapshot_store import SnapshotStore

_STATUS = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching")
_CLOSED_FOLDER = re.compile(rb"^warning: could not open directory '(.+)/': ", re.MULTILINE)

# git does not look into a nested repository or an ignored folder, unless its index has a path in there.
_PROBE = ".playfilo-probe"


@dataclass
class Scan:
    changed: set[str] = field(default_factory=set)
    """Paths to read again. They may be gone."""
    new: set[str] = field(default_factory=set)
    """Those of them that the baseline lacks."""
    left_out: dict[str, Reason] = field(default_factory=dict)
    dropped: set[str] = field(default_factory=set)
    """Paths of the baseline that are now left out."""


class Scanner:
    def __init__(self, snapshot_store: SnapshotStore, root: Path, environ: Mapping[str, str], timeout: float) -> None:
        self._snapshot_store, self._root, self._environ, self._timeout = snapshot_store, root, environ, timeout
        self.user_git = UserGit(root, environ, timeout)
        self._repositories = {"": self.user_git}
        self._ignored_in_baseline: tuple[object, list[str]] = (None, [])

    def scan(self, shunned: Mapping[str, Reason], holds_secret: HoldsSecret | None) -> Scan:
        """`shunned` are left out whatever the user's rules say."""

        def may_store(name: str | bytes) -> bool:
            return not (holds_secret and holds_secret(os.fsencode(name)))

        lines = self.user_git.excludes().splitlines() + list(_patterns(self._root, filter(may_store, shunned)))
        rules = b"\n".join(line for line in lines if may_store(line))
        self._snapshot_store.write("info/exclude", rules)
        probed: set[str] = set()
        while True:
            scan, folders = self._look(shunned, rules)
            scan.left_out.update({folder: "secret" for folder in folders if not may_store(folder)})
            if not (folders := folders - probed - scan.left_out.keys()):
                return scan
            probed |= folders
            probes = "".join(f"{FILE} {Version.of(FILE, b'').blob}\t{folder}/{_PROBE}\0" for folder in folders)
            self._snapshot_store.git(
                "update-index", "-z", "--index-info", stdin=os.fsencode(probes), work_tree=self._root
            )

    def refusals(self) -> dict[str, str]:
        """What git said of each repository that it would not read, by folder."""
        return {top: git.refusal for top, git in self._repositories.items() if git.refusal}

    def _look(self, shunned: Mapping[str, Reason], rules: bytes) -> tuple[Scan, set[str]]:
        """One pass, and the folders that it did not enter but should."""
        status = self._snapshot_store.run(*_STATUS, work_tree=self._root, timeout=self._timeout)
        listed = [(line[:2], line[3:]) for line in _names(status.stdout) if not line.endswith(f"/{_PROBE}")]
        closed: dict[str, Reason] = {os.fsdecode(name): "unreadable" for name in _CLOSED_FOLDER.findall(status.stderr)}
        ignored_in_baseline = self._now_ignored(rules, [name for _, name in listed])
        ignored = {name.rstrip("/") for code, name in listed if code == "!!"}.union(ignored_in_baseline)
        ignored -= self._tracked(ignored)

        scan, folders = Scan(left_out=dict(closed), dropped=set(closed)), set()
        for code, name in listed + [("  ", name) for name in ignored_in_baseline]:
            path = name.rstrip("/")
            outer = next((each for each in lineage(path) if each in shunned), None) if shunned else None
            if outer or path in ignored:
                if code == "!!" or os.path.lexists(self._root / (outer or path)):
                    scan.left_out[outer or path] = shunned[outer] if outer else "ignored"
                if code not in ("??", "!!"):
                    scan.dropped.add(path)
            elif path != name and main_git_folder(self._root / path):
                scan.left_out[path] = "work tree"
            elif path != name:
                folders.add(path)
            elif code != "  ":
                scan.changed.add(path)
                if code[1] in "DT" and _is_real_folder(self._root / path):
                    folders.add(path)  # The file in the index may hide the folder that took its place.
        scan.new = scan.changed.difference(name for code, name in listed if code not in ("??", "!!"))
        return scan, folders

    def _now_ignored(self, rules: bytes, listed: Iterable[str]) -> list[str]:
        """Files of the baseline that a rule covers. `git status` never lists them, and this costs as much again."""
        edited_rules = {name: signature(self._root / name) for name in listed if name.endswith(".gitignore")}
        state = (self._snapshot_store.baseline(), rules, edited_rules)
        if state != self._ignored_in_baseline[0]:
            found = self._snapshot_store.git(
                "ls-files", "-z", "--cached", "-i", "--exclude-standard", work_tree=self._root
            )
            self._ignored_in_baseline = (state, [name for name in _names(found) if not name.endswith(f"/{_PROBE}")])
        return self._ignored_in_baseline[1]

    def _tracked(self, paths: Collection[str]) -> set[str]:
        """Those that the nearest repository around them tracks: for git, no rule applies to them."""
        folders = {folder for parent in {_parent(path) for path in paths} for folder in lineage(parent)}
        tops = {folder for folder in folders if os.path.lexists(f"{self._root}/{folder}/.git")}
        for top in (*tops, "") if paths else ():
            if top not in self._repositories:
                self._repositories[top] = UserGit(self._root / top, self._environ, self._timeout)
            self._repositories[top].refresh()

        def is_tracked(path: str) -> bool:
            top = next((folder for folder in lineage(_parent(path)) if folder in tops), "") if tops else ""
            return self._repositories[top].tracks(path.removeprefix(f"{top}/"))

        return set(filter(is_tracked, paths))


def _names(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def _parent(path: str) -> str:
    return path.rpartition("/")[0]


def _is_real_folder(path: Path) -> bool:
    return os.path.isdir(path) and path.resolve() == path  # noqa: PTH112 (Path.is_dir raises without permission)


def _patterns(root: Path, paths: Iterable[str]) -> Iterable[bytes]:
    """Ignore rules that spare git the walk through these folders."""
    for path in paths:
        if "\n" not in path and _is_real_folder(root / path):
            yield b"/%b/" % re.sub(rb"[][*?\\]", rb"\\\g<0>", os.fsencode(path))
