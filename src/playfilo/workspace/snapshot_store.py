"""The private git dir that keeps the snapshots of one work tree.

A snapshot is a commit without parents, whose message lists what it left out. `refs/snapshots/<hash>` keeps it.
Its committer is `playfilo <the user's HEAD>`, or `copy <>` for the private copy of one file.
HEAD and the index are only a cache: the baseline that `git status` compares the work tree with.
The objects are shared with every other work tree of the home, so each of these stores can read any snapshot.
"""

import hashlib
import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Literal

from playfilo.config import Config
from playfilo.fs import lock, private_folder, private_opener, replacing
from playfilo.workspace import layout
from playfilo.workspace.commits import COPY, Edit, decode_commit, import_stream
from playfilo.workspace.git_program import git_program
from playfilo.workspace.snapshot import Reason, Snapshot, SnapshotError, Version

SNAPSHOT_ID = re.compile("([0-9a-f]{16})-([0-9a-f]{40})")
_BASELINE = "refs/heads/baseline"
_REFS = "refs/snapshots"

# Outranks every .gitattributes, so that git sees the bytes that are on disk.
_ATTRIBUTES = b"* -text -eol -crlf -ident -filter -working-tree-encoding !diff\n"
_ENVIRONMENT = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_DEFAULT_HASH": "sha1",
    "GIT_DEFAULT_REF_FORMAT": "files",
    "LC_ALL": "C",
}
_SETTINGS = (
    "core.fileMode=true",
    "core.symlinks=true",
    "core.quotePath=false",
    "core.protectNTFS=false",
    "core.protectHFS=false",
    "core.logAllRefUpdates=false",
    "core.fsync=objects,pack-metadata",
    "pack.compression=1",
)


class SnapshotStore:
    def __init__(self, config: Config, key: str) -> None:
        self.key = key
        self.folder = layout.git_dir(config.home, key)
        self.refs = self.folder / _REFS
        self.journal = self.folder / "restore.json"
        self._home = config.home
        self._environ = config.environ
        self._held = threading.local()
        self._shared: dict[str, Path] = {}

    @classmethod
    def of_work_tree(cls, config: Config, root: Path) -> "SnapshotStore":
        return cls(config, layout.key_of(config.home, root))

    @classmethod
    def of_snapshot(cls, config: Config, snapshot_id: str) -> "SnapshotStore":
        if not (match := SNAPSHOT_ID.fullmatch(snapshot_id)):
            raise SnapshotError(f"{snapshot_id!r} is not the id of a snapshot.")
        return cls(config, match[1])

    @classmethod
    def all(cls, config: Config) -> list["SnapshotStore"]:
        return [cls(config, key) for key in layout.keys(config.home)]

    @contextmanager
    def locked(self, timeout: float, objects: Literal["share", "alone", "held"] = "share") -> Iterator[None]:
        """Be this git dir's only writer. The kernel frees the locks of a killed process.

        Whoever deletes `objects` must have them "alone". They are "held" if the caller has them so already.
        """
        if getattr(self._held, "descriptors", None):
            yield
            return
        private_folder(self.folder)
        wanted = [(self.folder.parent / "objects.lock", objects == "share")] * (objects != "held")
        with ExitStack() as locks:
            # Each git inherits the locks, so one that outlives us still holds them, and git's own locks are stale.
            locks.callback(setattr, self._held, "descriptors", ())
            wanted.append((self.folder / "writer", False))
            self._held.descriptors = tuple(_hold(locks, file, timeout, shared=shared) for file, shared in wanted)
            for stale in (*self.folder.glob("*.lock"), *self.folder.glob("refs/heads/*.lock")):
                stale.unlink()
            if not (self.folder / "info" / "attributes").exists():
                private_folder(self._objects_for(self.key))
                private_folder(self.folder / "objects")
                self.git("init", "--quiet", "--bare", "--template=")
                self.write("HEAD", f"ref: {_BASELINE}\n".encode())
                self.write("info/attributes", _ATTRIBUTES)
            self._shared.pop(self.key, None)  # A process of format 1 may have added objects of its own.
            yield

    def git(self, *arguments: str, stdin: bytes = b"", work_tree: Path | None = None) -> bytes:
        return self.run(*arguments, stdin=stdin, work_tree=work_tree).stdout

    def run(
        self,
        *arguments: str,
        stdin: bytes = b"",
        work_tree: Path | None = None,
        timeout: float | None = None,
        check: bool = True,
    ) -> subprocess.CompletedProcess[bytes]:
        done = subprocess.run(**self._process(arguments, work_tree), input=stdin, capture_output=True, timeout=timeout)
        if check and done.returncode:
            raise self._failure(arguments[0], done.stderr)
        return done

    def write(self, name: str, content: bytes) -> None:
        """Replace a file of the git dir in one step."""
        private_folder((self.folder / name).parent)
        with replacing(self.folder / name, self.folder / "draft.lock", durable=False) as file:
            file.write(content)

    def ids(self) -> list[str]:
        """Every snapshot, oldest first."""
        refs = sorted(self.refs.glob("*"), key=lambda ref: ref.stat().st_mtime_ns)
        return [f"{self.key}-{ref.name}" for ref in refs]

    def ref(self, snapshot_id: str) -> Path:
        if not (match := SNAPSHOT_ID.fullmatch(snapshot_id)):
            raise SnapshotError(f"{snapshot_id!r} is not the id of a snapshot.")
        self._objects_for(match[1])
        return (self.refs if match[1] == self.key else layout.git_dir(self._home, match[1]) / _REFS) / match[2]

    def load(self, snapshot_id: str) -> Snapshot:
        return self.load_all([snapshot_id])[0]

    def load_all(self, ids: Sequence[str]) -> list[Snapshot]:
        commits = self.objects([self._commit_of(snapshot_id) for snapshot_id in ids])
        return [
            decode_commit(snapshot_id, name, content)
            for snapshot_id, (name, _, content) in zip(ids, commits, strict=True)
        ]

    def keep(self, commit: str, snapshot_id: str | None = None) -> str:
        if not snapshot_id:
            self._pulled(snapshot_id := f"{self.key}-{commit}").unlink(missing_ok=True)
        self.write(f"{_REFS}/{self.ref(snapshot_id).name}", f"{commit}\n".encode())
        return snapshot_id

    def keep_pulled(self, commit: str, snapshot_id: str) -> None:
        private_folder(self._pulled(snapshot_id).parent)
        self._pulled(snapshot_id).touch(0o600)
        self.keep(commit, snapshot_id)

    def delete(self, snapshot_id: str) -> None:
        self.ref(snapshot_id).unlink()
        self._pulled(snapshot_id).unlink(missing_ok=True)

    def was_taken_here(self, snapshot_id: str) -> bool:
        """The key alone does not tell: another machine may have the project at the same path."""
        return work_tree_key(snapshot_id) == self.key and not self._pulled(snapshot_id).exists()

    def claims(self, store: str) -> Path:
        """The file that lists a store's snapshots. Stores may share a home, and none knows what another needs."""
        name = hashlib.sha256(os.fsencode(store.removeprefix(f"{self._home}/"))).hexdigest()[:16]
        return private_folder(self.folder / "claims") / name

    def claim(self, store: str, snapshot_ids: Iterable[str]) -> None:
        with open(self.claims(store), "a", opener=private_opener) as claims:
            claims.writelines(f"{snapshot_id}\n" for snapshot_id in snapshot_ids)

    def commit(
        self,
        base: str | None,
        edits: Iterable[Edit],
        left_out: Callable[[], Mapping[str, Reason]],
        git_head: str = "",
        *,
        is_copy: bool = False,
    ) -> str:
        """Store `base` with the edits applied. `left_out` is asked last, as reading the files may add to it."""
        tree = self.git("rev-parse", f"{base}^{{tree}}").strip() if base else None
        committer = f"{COPY if is_copy else 'playfilo'} <{git_head}>".encode()
        with tempfile.TemporaryFile(dir=self.folder) as output:
            command = self._process(("fast-import", "--quiet", "--force", "--done"), None)
            importer = subprocess.Popen(**command, stdin=subprocess.PIPE, stdout=output, stderr=output)
            with suppress(BrokenPipeError), importer:
                assert importer.stdin
                importer.stdin.writelines(import_stream(tree, edits, left_out, committer))
            output.seek(0)
            if importer.wait():
                raise self._failure("fast-import", output.read())
            return output.read().split()[-1].decode()

    def baseline(self) -> str | None:
        with suppress(FileNotFoundError):
            return (self.folder / _BASELINE).read_text(errors="replace").strip()
        return None

    def set_baseline(self, commit: str, work_tree: Path | None = None) -> None:
        """Whatever rewrites an index needs the work tree, or it misses a second edit within one clock tick."""
        self.write(_BASELINE, f"{commit}\n".encode())
        self.git("read-tree", "--reset", "-i", commit, work_tree=work_tree)

    def check_out(self, commit: str, work_tree: Path) -> None:
        """Make a task's folder and the baseline like a commit. The index tells which files need no writing."""
        self.write(_BASELINE, f"{commit}\n".encode())
        command = self._process(("-c", "checkout.workers=0", "read-tree", "--reset", "-u", commit), work_tree)
        command["umask"] = 0o022
        done = subprocess.run(**command, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            raise self._failure("read-tree", done.stderr)
        (self.folder / "index").chmod(0o600)

    def drop_baseline(self) -> None:
        for name in ("index", _BASELINE):
            (self.folder / name).unlink(missing_ok=True)

    def objects(self, names: Iterable[str] | None = None) -> Iterator[tuple[str, str, bytes]]:
        """The id, type and content of the objects named, or of all. It stops at the first that cannot be read."""
        arguments = ("cat-file", "--batch", *(("--batch-all-objects", "--unordered") if names is None else ()))
        with self._scratch_file() as requests:
            requests.writelines(f"{name}\n".encode() for name in names or ())
            requests.seek(0)
            command = self._process(arguments, None)
            with subprocess.Popen(**command, stdin=requests, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as git:
                assert git.stdout
                while len(header := git.stdout.readline().decode().split()) == 3:
                    yield header[0], header[1], git.stdout.read(int(header[2]) + 1)[:-1]
            if header or git.returncode:
                raise self._damaged()

    def contents(self, versions: list[Version]) -> Iterator[bytes]:
        """The bytes of each version, checked against its hash."""
        for version, (_, _, content) in zip(versions, self.objects(each.blob for each in versions), strict=True):
            if Version.of(version.mode, content) != version:
                raise self._damaged()
            yield content

    def _scratch_file(self) -> IO[bytes]:
        """In memory where the system has such files, so that a full disk can still be read."""
        if create := getattr(os, "memfd_create", None):
            return os.fdopen(create("playfilo"), "w+b")
        return tempfile.TemporaryFile(dir=self.folder)

    def _commit_of(self, snapshot_id: str) -> str:
        try:
            return self.ref(snapshot_id).read_text(errors="replace").strip()
        except FileNotFoundError:
            raise SnapshotError(f"The snapshot {snapshot_id} is not on this machine, or was deleted.") from None

    def _pulled(self, snapshot_id: str) -> Path:
        return self.folder / "pulled" / self.ref(snapshot_id).name

    def _objects_for(self, key: str) -> Path:
        if key not in self._shared:
            self._shared[key] = layout.share_objects(self._home, key)
        return self._shared[key]

    def _process(self, arguments: Iterable[str], work_tree: Path | None) -> dict[str, Any]:
        try:
            program = git_program(self._environ)
        except FileNotFoundError:
            raise SnapshotError("Snapshots need git, which is not on the PATH. Install it.") from None
        # Without HOME and the user's GIT_* variables, git reads no settings but these.
        environment = {**_ENVIRONMENT, "PATH": self._environ.get("PATH", os.defpath), "GIT_DIR": str(self.folder)}
        environment["GIT_OBJECT_DIRECTORY"] = str(self._objects_for(self.key))
        if work_tree:
            environment["GIT_WORK_TREE"] = str(work_tree)
        return {
            "args": [program, *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments],
            "cwd": work_tree or self.folder,
            "env": environment,
            "umask": 0o077,
            "pass_fds": getattr(self._held, "descriptors", ()),
            "start_new_session": True,  # Ctrl+C is meant for the agent.
        }

    def _failure(self, command: str, stderr: bytes) -> SnapshotError:
        return SnapshotError(f"git {command} failed in {self.folder}: {stderr.decode(errors='replace').strip()[:500]}")

    def _damaged(self) -> SnapshotError:
        return SnapshotError(f"A snapshot in {self.folder} is damaged. `playfilo fsck` names it.")


def work_tree_key(snapshot_id: str) -> str:
    """The same for all snapshots of one work tree, and for no others."""
    return snapshot_id.partition("-")[0]


def same_work_tree(snapshot_id: str, other_id: str) -> bool:
    return work_tree_key(snapshot_id) == work_tree_key(other_id)


def _hold(locks: ExitStack, file: Path, timeout: float, *, shared: bool) -> int:
    stream = locks.enter_context(open(file, "wb", opener=private_opener))  # noqa: SIM115
    if not lock(stream, timeout, shared=shared):
        raise SnapshotError(
            f"Another Playfilo has held this project's snapshots for {timeout:g} s (snapshots.timeout_seconds)."
        )
    return stream.fileno()
