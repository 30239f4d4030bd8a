"""Confining commands on Linux.

One idle process holds the session's network and process namespaces. Each command enters them with `nsenter`, so all
share a loopback and can signal each other, and then gets its own mounts from a second `bwrap`.
"""

import json
import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from playfilo.errors import PlayfiloError
from playfilo.fs import private_folder
from playfilo.sandbox.layout import ROOT, Layout
from playfilo.text import one_line


class Bubblewrap:
    def __init__(self, bwrap: str, nsenter: str, shell: str, scratch: Path, *, network: bool) -> None:
        """`scratch` is removed if this process dies without calling `close`."""
        self._scratch = scratch
        self._bwrap, self._nsenter, self._shell, self._network = bwrap, nsenter, shell, network
        self._holder: subprocess.Popen[bytes] | None = None
        self._init = 0

    def prefix(self, layout: Layout, cwd: Path) -> list[str]:
        """The words to put before a command."""
        if not self._holder or self._holder.poll() is not None:
            self._hold()
        shared = ["--user", "--mount", "--pid", "--ipc", *([] if self._network else ["--net"])]
        enter = [self._nsenter, "--target", str(self._init), "--preserve-credentials", *shared]
        # In a user namespace of its own, a command cannot reach the others' mounts through /proc/PID/root.
        confine = [self._bwrap, "--unshare-user", "--cap-drop", "ALL", *_mounts(layout), "--chdir", str(cwd)]
        return [*enter, "--", *confine, "--"]

    @property
    def has_processes(self) -> bool:
        with suppress(OSError):
            return any(
                entry.name.isdigit() and entry.name != "1" for entry in Path(f"/proc/{self._init}/root/proc").iterdir()
            )
        return False

    def close(self) -> None:
        """The kernel ends every process in the namespace with its first."""
        if holder := self._holder:
            self._holder = None
            if holder.poll() is None:
                with suppress(ProcessLookupError):
                    os.kill(self._init, signal.SIGKILL)
            with holder, suppress(subprocess.TimeoutExpired):
                try:
                    holder.wait(2)
                finally:
                    holder.kill()

    def _hold(self) -> None:
        self.close()
        private = ["--unshare-user", "--unshare-pid", "--unshare-ipc", *([] if self._network else ["--unshare-net"])]
        # As process 1, the shell reaps orphans and is deaf to the commands' signals. It ends when its stdin does,
        # which is when we do, however that happens.
        idle = [
            "--as-pid-1",
            "--",
            self._shell,
            "-c",
            'echo ready; read _; command -p rm -rf -- "$0"',
            str(self._scratch),
        ]
        reading_end, writing_end = os.pipe()
        mounts = ["--dev-bind", "/", "/", "--proc", "/proc"]
        with open(reading_end, "rb") as info:  # noqa: PTH123 (a descriptor, not a path)
            try:
                holder = subprocess.Popen(
                    [self._bwrap, *private, *mounts, "--info-fd", str(writing_end), *idle],
                    cwd="/",
                    env={},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=[writing_end],
                    start_new_session=True,
                )
            finally:
                os.close(writing_end)
            assert holder.stdout
            if (said := holder.stdout.readline()) != b"ready\n":
                holder.communicate()
                raise PlayfiloError(one_line(said.decode(errors="replace"), 300) or "bwrap ended without a word")
            self._holder, self._init = holder, json.load(info)["child-pid"]


def _mounts(layout: Layout) -> Iterator[str]:
    yield from ("--ro-bind", "/", "/")
    # A folder with a mount on it cannot be renamed, even where a later mount covers that one. Left in view, it would
    # be a file system of its own, and `git mv` out of it would fail.
    for pin in layout.pinned():
        if pin.path not in layout.mounts:
            yield from ("--ro-bind-try", str(pin.shown), str(pin.shown))
    yield from ("--dev", "/dev", "--proc", "/proc")
    emptied = []
    for mount in layout:
        path = str(mount.path)
        if mount.path == ROOT:
            continue
        if mount.overlay and mount.shown.is_dir():
            folders = (str(private_folder(mount.overlay / name)) for name in ("changes", "work"))
            yield from ("--overlay-src", str(mount.shown), "--overlay", *folders, path)
        elif mount.access != "hidden":
            yield from ("--bind-try" if mount.access == "write" else "--ro-bind-try", str(mount.shown), path)
        elif mount.shown.is_dir():
            emptied.append(path)
            yield from ("--tmpfs", path)
        else:
            yield from ("--ro-bind", os.devnull, path)
    # Last, since what is shown inside them needs a place to be mounted on.
    for path in emptied:
        yield from ("--remount-ro", path)
