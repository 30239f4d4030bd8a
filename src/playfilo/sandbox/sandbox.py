"""A session's sandbox: its private folder, its loopback, and the environments that run in them."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from playfilo.errors import PlayfiloError
from playfilo.redaction import Redactor
from playfilo.sandbox import seatbelt
from playfilo.sandbox.bubblewrap import Bubblewrap
from playfilo.sandbox.confined import Confined, Guarded
from playfilo.sandbox.environment import Environment, real
from playfilo.sandbox.layout import Layout, Mount, link_target
from playfilo.sandbox.limits import TMP, confined_variables, plain_layout, with_private_folders
from playfilo.sandbox.placeholders import Placeholders, put_back
from playfilo.sandbox.project import Project, find_project, trusted_program, user_home
from playfilo.sandbox.settings import PermissionSettings
from playfilo.text import one_line


class Sandbox:
    """Nothing is started or looked up before it is needed.

    `mounts` go over the usual ones: with them, a task's copy is shown at the project's path.
    """

    def __init__(
        self,
        base: Environment,
        home: Path,
        settings: PermissionSettings,
        redactor: Redactor,
        mounts: Sequence[Mount] = (),
    ) -> None:
        self._base, self._home, self._settings, self._redactor, self._mounts = base, home, settings, redactor, mounts
        self._cleanup = ExitStack()
        self._project: Project | None = None
        self._commands: list[subprocess.Popen[bytes]] = []
        self._expected: dict[Path, Path | None] = {}

    def for_task(
        self, base: Environment, *, network: bool, mounts: Sequence[Mount] | None = None, project: Project | None = None
    ) -> "Sandbox":
        """One with its own processes, loopback and `/tmp`. Without `mounts`, it shows the files that this one does."""
        settings = replace(self._settings, network=network or self._settings.network)
        other = Sandbox(base, self._home, settings, self._redactor, self._mounts if mounts is None else mounts)
        other._project = self._project if mounts is None else project
        return other

    @cached_property
    def problem(self) -> str | None:
        """Why no command can be confined here, and what to do about it."""
        if self._base.cwd in (user_home(self._base.variables), Path("/"), TMP):
            return f"All of {self._base.cwd} would be writable. Start in a project's folder."
        try:
            words = [*self._system.prefix(self._layout(read_only=False), self._base.cwd), "/bin/sh", "-c", ":"]
            tried = subprocess.run(words, env={}, stdin=subprocess.DEVNULL, capture_output=True)
        except _Missing as error:
            return str(error)
        except (PlayfiloError, OSError) as error:
            return _refused(str(error))
        return _refused(tried.stderr.decode(errors="replace")) if tried.returncode else None

    @property
    def project(self) -> Project:
        known = self._project
        if not known or (not known.repository and os.access(known.root / ".git" / "HEAD", os.F_OK)):
            known = self._project = find_project(self._base.cwd, self._base.variables)
        return known

    def confined(self, *, read_only: bool = False, readable: Iterable[Path] = ()) -> Confined:
        """For one call, since it goes by the files as they are now. Raises if there is a `problem`."""
        if self.problem:
            raise PlayfiloError(f"There is no sandbox. {self.problem}")
        layout = self._layout(read_only=read_only, readable=readable)
        # Not /tmp itself, where the way to a project takes up a name, such as pytest's.
        seen_as = (TMP if isinstance(self._system, Bubblewrap) else self._temporary) / "playfilo-tmp"
        with suppress(OSError):
            (self._temporary / seen_as.name).mkdir()
        variables = confined_variables(self._base.variables, self._redactor, seen_as, network=self._settings.network)
        return Confined(self._base.cwd, variables, self._protected(layout), self, read_only, jobs=self._base.jobs)

    def guarded(self, *, read_only: bool = False, readable: Iterable[Path] = ()) -> Guarded:
        """The same limits for `read`, `write` and `edit` alone. It works on any machine."""
        layout = _showing(self._plain_layout(read_only=read_only), readable)
        return Guarded(self._base.cwd, self._base.variables, self._protected(layout), jobs=self._base.jobs)

    def start(self, environment: Confined, command: str, output: int) -> subprocess.Popen[bytes]:
        layout = environment.layout
        if isinstance(self._system, Bubblewrap) and not environment.read_only:
            layout = self._with_placeholders(layout)
        words = [*self._system.prefix(layout, environment.cwd), environment.shell, "-c", "--", command, "bash"]
        self._commands.append(environment.spawn(words, output))
        return self._commands[-1]

    def tidy(self) -> list[Path]:
        """After a command. Returns the protected paths that it changed, which have been put back."""
        changed = put_back(self._expected)
        self._commands = [command for command in self._commands if command.poll() is None]
        if not self._commands and isinstance(self._system, Bubblewrap) and not self._system.has_processes:
            self._expected.clear()
            self._placeholders.release()
        return changed

    def close(self) -> None:
        self._cleanup.close()

    @cached_property
    def _system(self) -> Bubblewrap | seatbelt.Seatbelt:
        if sys.platform == "darwin":
            return seatbelt.Seatbelt(self._settings.network)
        base, root = self._base, self.project.root
        if not (bwrap := trusted_program("bwrap", base.variables, root)):
            raise _Missing("Install bubblewrap, such as with `sudo apt install bubblewrap`.")
        if not (nsenter := trusted_program("nsenter", base.variables, root)):
            raise _Missing("Install nsenter, which is part of util-linux.")
        shell = trusted_program("bash", base.variables, root) or "/bin/sh"
        system = Bubblewrap(bwrap, nsenter, shell, self._scratch, network=self._settings.network)
        self._cleanup.callback(self._placeholders.release)
        self._cleanup.callback(put_back, self._expected)
        self._cleanup.callback(system.close)
        return system

    @cached_property
    def _scratch(self) -> Path:
        scratch = tempfile.TemporaryDirectory(prefix="playfilo-sandbox-", ignore_cleanup_errors=True)
        folder = real(self._cleanup.enter_context(scratch))
        (folder / "tmp").mkdir()
        # Shown on each placeholder, so that `git clean` and `git stash -u` do not try to remove it.
        (folder / "placeholder").mkdir()
        (folder / "placeholder" / ".gitignore").write_text("*\n")
        return folder

    @property
    def _temporary(self) -> Path:
        return self._scratch / "tmp"

    @cached_property
    def _placeholders(self) -> Placeholders:
        return Placeholders(Layout().plus(self._mounts).on_host(self.project.root))

    def _plain_layout(self, *, read_only: bool) -> Layout:
        layout = plain_layout(self.project, self._home, self._settings, self._base.variables, read_only=read_only)
        layout = layout.without_originals([mount.path for mount in self._mounts if mount.source])
        mounts = [mount for mount in self._mounts if mount.source or layout.at(mount.path).access != "hidden"]
        return layout.plus(
            replace(mount, access="read", overlay=None) if read_only and mount.access != "hidden" else mount
            for mount in mounts
        )

    def _layout(self, *, read_only: bool, readable: Iterable[Path] = ()) -> Layout:
        layout = _showing(self._plain_layout(read_only=read_only), readable)
        if isinstance(self._system, Bubblewrap):
            return with_private_folders(layout, self._temporary, self._base.variables)
        return layout.plus([Mount(self._temporary, "write")])

    def _protected(self, layout: Layout) -> Layout:
        return layout.protecting([*self.project.protected(), *self.project.forbidden()])

    def _with_placeholders(self, layout: Layout) -> Layout:
        forbidden = [layout.on_host(path) for path in self.project.forbidden() if path in layout.mounts]
        protected = list(self.project.protected())
        for path in protected:
            if target := link_target(source := layout.on_host(path)):
                self._expected.setdefault(source, target)
        self._expected |= {path: None for path in forbidden if not os.path.lexists(path)}
        mounts = [layout.mounts[path] for path in map(layout.resolve, protected) if path in layout.mounts]
        held = self._placeholders.hold(mount.shown for mount in mounts if mount.access == "read")
        stand_in = self._scratch / "placeholder"
        return layout.plus(replace(mount, source=stand_in) for mount in mounts if mount.shown in held)


class _Missing(PlayfiloError):
    pass


def _refused(said: str) -> str:
    return f"It cannot start here ({one_line(said, 200)}). It needs a system that allows user namespaces."


def _showing(layout: Layout, files: Iterable[Path]) -> Layout:
    return layout.plus(Mount(real(file), "read") for file in files if os.access(file, os.R_OK))
