"""Read-only questions to the user's own git: what it ignores, what it tracks all the same, and its commit."""

import codecs
import os
import subprocess
from bisect import bisect_left
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from playfilo.workspace.disk import signature
from playfilo.workspace.git_program import distrust, git_program
from playfilo.workspace.project import common_folder, git_folder
from playfilo.workspace.snapshot import NO_COMMIT

_FATAL = 128
_MAX_COMMITS = 1000


class UserGit:
    """The repository at `folder`, if there is one."""

    def __init__(self, folder: Path, environ: Mapping[str, str], timeout: float) -> None:
        distrust(folder)
        self._folder = folder
        self._timeout = timeout
        self._environ = {
            name: value for name, value in environ.items() if not name.startswith("GIT_") or "CONFIG_" in name
        }
        self._tracked: tuple[object, list[bytes]] = (None, [])
        self._head: tuple[object, str] = (None, "")
        self.refusal: str | None = None
        """What git said, if it would not read the repository."""

    def excludes(self) -> bytes:
        """The ignore rules that are not in a .gitignore, the weaker ones first."""
        rules = b""
        for file in (self._global_excludes, self._git_folder and common_folder(self._git_folder) / "info" / "exclude"):
            with suppress(OSError):
                rules += file.read_bytes().removeprefix(codecs.BOM_UTF8) + b"\n" if file else b""
        return rules

    def head(self) -> str:
        """As in `Snapshot.git_head`. git is asked only if one of the files that decide it has changed."""
        if not (git_dir := self._git_folder):
            return ""
        files = [
            git_dir / "HEAD",
            git_dir / "reftable",
            *(common_folder(git_dir) / name for name in ("packed-refs", "reftable")),
        ]
        with suppress(OSError, ValueError):
            files.append(common_folder(git_dir) / os.fsdecode(files[0].read_bytes()).removeprefix("ref: ").strip())
        if (state := list(map(signature, files))) != self._head[0]:
            commit = self.ask("rev-parse", "--quiet", "--verify", "HEAD").decode().strip()
            self._head = (state, commit or ("" if self.refusal else NO_COMMIT))
        return self._head[1]

    def commits(self, old: str, new: str) -> list[str]:
        """The id and subject of each that leads to `new` and not to `old`, newest first."""
        ends = [new] if old == NO_COMMIT else [new, f"^{old}"]
        listed = self.ask("rev-list", "--ignore-missing", "--oneline", f"--max-count={_MAX_COMMITS}", *ends, "--")
        return listed.decode(errors="replace").split("\n")[:-1]

    def state(self) -> str:
        """Differs after any git command that changes files, since each of them rewrites the index."""
        return str(self._git_folder and signature(self._git_folder / "index"))

    def refresh(self) -> None:
        index = self._git_folder and signature(self._git_folder / "index")
        if index != self._tracked[0]:
            self._tracked = (index, self.ask("ls-files", "-z").split(b"\0")[:-1])

    def tracks(self, path: str) -> bool:
        """Whether the file, or one in the folder, was tracked at the last `refresh`."""
        names, name = self._tracked[1], os.fsencode(path)
        same, below = bisect_left(names, name), bisect_left(names, name + b"/")
        return names[same : same + 1] == [name] or (below < len(names) and names[below].startswith(name + b"/"))

    @property
    def _git_folder(self) -> Path | None:
        return git_folder(self._folder)

    @cached_property
    def _global_excludes(self) -> Path | None:
        if chosen := self.ask("config", "-z", "--path", "core.excludesFile").removesuffix(b"\0"):
            return self._folder / os.fsdecode(chosen)
        if folder := self._environ.get("XDG_CONFIG_HOME"):
            return Path(folder, "git", "ignore")
        return Path(self._environ["HOME"], ".config", "git", "ignore") if "HOME" in self._environ else None

    def ask(self, *arguments: str) -> bytes:
        # Reading an index could start the repository's fsmonitor program, or fetch into a partial clone.
        done = subprocess.run(
            [git_program(self._environ), "-c", "core.fsmonitor=", *arguments],
            cwd=self._folder,
            env={**self._environ, "GIT_ALLOW_PROTOCOL": "", "GIT_OPTIONAL_LOCKS": "0"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=self._timeout,
            start_new_session=True,  # Ctrl+C is meant for the agent.
        )
        if done.returncode == _FATAL and self._git_folder and signature(self._git_folder / "index"):
            self.refusal = done.stderr.decode(errors="replace")
        return done.stdout
