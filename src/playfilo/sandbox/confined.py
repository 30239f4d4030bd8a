"""The environments that have limits."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from playfilo.errors import PlayfiloError
from playfilo.sandbox.environment import Environment
from playfilo.sandbox.layout import Layout
from playfilo.sandbox.limits import TMP

# A command gets its own of these. Ours hold this process's variables and open files.
_KERNELS = (Path("/proc"), Path("/dev"))
_BLOCKED = re.compile(
    r"read-only file system|\bEROFS\b|network is unreachable|could not (resolve host|write config file)", re.IGNORECASE
)
_PERHAPS_BLOCKED = re.compile(
    r"permission denied|not permitted|resource busy|is a directory|name resolution|connect|network|"
    r"\b(unable to|failed to|cannot|can't|could not|couldn't) (create|write|open|lock|make|fetch|download|sign)|"
    r"\bE(ACCES|PERM|BUSY|AI_AGAIN|NOTFOUND|CONNREFUSED|NETUNREACH)\b|\bErrno (1|13|16|30|101|111)\b|"
    r"/tmp/\S{0,200}: No such file",
    re.IGNORECASE,
)


class OutOfBounds(PlayfiloError):
    """A path that the limits do not cover."""


@dataclass(frozen=True)
class Guarded(Environment):
    """Files have limits, and commands have none."""

    layout: Layout

    def resolve(self, path: Path) -> Path:
        return self.layout.resolve(path)

    def to_read(self, path: Path) -> Path:
        seen = self.resolve(path)
        mount, found = self.layout.at(seen), self.layout.on_host(seen)
        if mount.access == "hidden" or (mount.access == "read" and any(map(seen.is_relative_to, _KERNELS))):
            raise OutOfBounds(f"{seen} is hidden from the model")
        if mount.path == TMP and not os.path.lexists(found) and os.path.lexists(seen):
            raise OutOfBounds(f"{seen} is in the machine's {TMP}, and the sandbox has its own")
        return found

    def to_write(self, path: Path) -> Path:
        found, seen = self.to_read(path), self.resolve(path)
        if (mount := self.layout.at(seen)).access != "write":
            protected = self.layout.at(mount.path.parent).access == "write" and mount.path.parent != TMP
            raise OutOfBounds(f"{seen} is {'protected' if protected else 'outside the folders that may be written'}")
        return found


class _Sandbox(Protocol):
    def start(self, environment: "Confined", command: str, output: int) -> subprocess.Popen[bytes]: ...

    def tidy(self) -> list[Path]: ...


@dataclass(frozen=True)
class Confined(Guarded):
    """Commands have the same limits as files."""

    sandbox: _Sandbox
    read_only: bool

    def start(self, command: str, output: int) -> subprocess.Popen[bytes]:
        return self.sandbox.start(self, command, output)

    def finish(self, output: str, exit_code: int | None) -> str:
        if changed := self.sandbox.tidy():
            return f"[The sandbox protects {', '.join(map(str, changed))}, and has taken the change back.]"
        if not (_BLOCKED.search(output) or (exit_code and self._may_have_blocked(output, exit_code))):
            return ""
        if self.read_only:
            return "[The sandbox may be why: in read-only mode a command can write nothing but temporary files.]"
        return (
            "[The sandbox may be why: it limits the network, hides credentials, and lets a command write only "
            "temporary files and the project, less its git settings and tools' settings. If the task needs more, "
            "call again with outside_sandbox: true and a reason.]"
        )

    def _may_have_blocked(self, output: str, exit_code: int) -> bool:
        if not output.strip():
            return exit_code > 1  # As from `curl -s`. 1 is how grep and test say no.
        hidden = [str(mount.path) for mount in self.layout if mount.access == "hidden"]
        return bool(_PERHAPS_BLOCKED.search(output)) or any(path in output for path in hidden)
