"""The file system as a confined tool sees it. Commands get it as mounts; `read`, `write` and `edit` look paths up."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from playfilo.errors import PlayfiloError

ROOT = Path("/")

_MAX_LINKS = 40  # Linux's own limit.

Access = Literal["write", "read", "hidden"]


@dataclass(frozen=True)
class Mount:
    path: Path
    access: Access
    source: Path | None = None
    """What is shown at `path`, if not the path itself."""
    overlay: Path | None = None
    """With it, commands may write here all the same. Their changes go to its `changes`, and the source is untouched."""

    @property
    def shown(self) -> Path:
        return self.source or self.path


@dataclass(frozen=True)
class Layout:
    """The deepest mount that holds a path decides about it."""

    mounts: Mapping[Path, Mount] = field(default_factory=lambda: {ROOT: Mount(ROOT, "read")})

    def __iter__(self) -> Iterator[Mount]:
        """Folders before what they hold."""
        return iter(sorted(self.mounts.values(), key=lambda mount: mount.path.parts))

    def plus(self, mounts: Iterable[Mount]) -> "Layout":
        return Layout({**self.mounts, **{mount.path: mount for mount in mounts}})

    def without_originals(self, folders: Collection[Path]) -> "Layout":
        """For folders that a copy is to be shown at: no mount in them may bring the original back, as for `.git`."""
        inside = {path for path in self.mounts if any(folder in path.parents for folder in folders)}
        kept = (mount for mount in self if mount.access == "hidden" or mount.path not in inside)
        return Layout({mount.path: mount for mount in kept})

    def at(self, path: Path) -> Mount:
        while path not in self.mounts:
            path = path.parent
        return self.mounts[path]

    def on_host(self, path: Path) -> Path:
        mount = self.at(path)
        if mount.overlay and path != mount.path:
            changed = mount.overlay / "changes" / path.relative_to(mount.path)
            if os.path.lexists(changed):
                return changed
        return mount.source / path.relative_to(mount.path) if mount.source else path

    def resolve(self, path: Path) -> Path:
        """`realpath` as a command would find it: a link's target is looked up in this layout too."""
        done, ahead, links = ROOT, list(reversed(path.parts)), 0
        while ahead:
            part = ahead.pop()
            step = ROOT if part.startswith("/") else done.parent if part == ".." else done / part
            if self.at(step).access == "hidden" or (target := link_target(self.on_host(step))) is None:
                done = step
            elif (links := links + 1) > _MAX_LINKS:
                raise PlayfiloError(f"{path} leads into a loop of symbolic links.")
            else:
                ahead += reversed(target.parts)
        return done

    def protecting(self, paths: Iterable[Path]) -> "Layout":
        writable = [path for path in map(self.resolve, paths) if self.at(path).access == "write"]
        return self.plus(Mount(path, "read", self.on_host(path)) for path in writable)

    def pinned(self) -> "Layout":
        """With a mount on each writable folder above another, which could else be renamed and replaced by a copy."""
        above = {folder for path in self.mounts for folder in path.parents} - self.mounts.keys()
        return self.plus(Mount(path, "write", self.on_host(path)) for path in above if self.at(path).access == "write")


def link_target(path: Path) -> Path | None:
    return path.readlink() if os.path.islink(path) else None  # noqa: PTH114 (the method raises for a closed folder)
