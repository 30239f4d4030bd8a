"""The one object through which tools reach the machine."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from playfilo.sandbox.jobs import Jobs
from playfilo.sandbox.no_terminal import without_prompts


@dataclass(frozen=True)
class Environment:
    """This machine, with the user's own rights. A subclass confines the tools, or sends their commands elsewhere."""

    cwd: Path
    variables: Mapping[str, str] = field(repr=False)
    jobs: Jobs = field(default_factory=Jobs, repr=False, kw_only=True)

    def resolve(self, path: Path) -> Path:
        """With symlinks followed, as a command would follow them."""
        return real(path)

    def to_read(self, path: Path) -> Path:
        """Where this process finds the file that a command would see at `path`. Raises if it may not be read."""
        return path

    def to_write(self, path: Path) -> Path:
        """The same, with symlinks followed: renaming over one would replace the link, not the file."""
        return real(path)

    def start(self, command: str, output: int) -> subprocess.Popen[bytes]:
        """Start a shell command as the leader of a new session, with stdout and stderr on the descriptor `output`."""
        program = self.shell
        return self.spawn([Path(program).name, "-c", "--", command], output, program=program)

    def finish(self, output: str, exit_code: int | None) -> str:
        """Called after each command, however it ended. Returns a note for the model, or nothing."""
        return ""

    @property
    def shell(self) -> str:
        found = shutil.which("bash", path=self.variables.get("PATH")) or shutil.which("bash", path=os.defpath)
        return found or "/bin/sh"

    def spawn(self, words: Sequence[str], output: int, *, program: str | None = None) -> subprocess.Popen[bytes]:
        # A session of its own has no terminal, so a password prompt fails instead of waiting.
        return subprocess.Popen(
            words,
            executable=program,
            cwd=self.cwd,
            env={**without_prompts(self.variables), "PLAYFILO_AGENT": "1", **self.jobs.mark()},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


def real(path: Path | str) -> Path:
    """`Path.resolve` would raise for a loop of links."""
    return Path(os.path.realpath(path))
