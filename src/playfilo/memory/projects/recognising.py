"""Finding a folder's project, and noting the folder. git is asked only about one that is new or has changed."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from playfilo.memory.projects.matching import free_name, is_same_repository, may_be_clone, projects_of
from playfilo.store import folders
from playfilo.store.base import Store, StoreError, sql_text
from playfilo.store.folders import Folder
from playfilo.workspace import layout
from playfilo.workspace.project import main_folder_of
from playfilo.workspace.repository.identity import lineage_of, stamps_of, version_of

_WAIT_SECONDS = 0.5
"""A command that only reads must not queue behind a writer. The next one notes the folder."""


def project_at(store: Store, folder: Path, environ: Mapping[str, str] = os.environ) -> str:
    """The name of the folder's project. It began as a path, but need not be one any more."""
    return folder_at(store, folder, environ).project


def author_at(store: Store, folder: Path, environ: Mapping[str, str] = os.environ) -> str | None:
    """Who works here, as git would sign a commit."""
    return folder_at(store, folder, environ).author or None


def folder_at(store: Store, folder: Path, environ: Mapping[str, str], *, afresh: bool = False) -> Folder:
    """Where the store is failing, a project is its path. So it is in our own home, where tasks have their folders."""
    main = main_folder_of(folder)
    unknown = Folder(sql_text(str(main)), sql_text(str(main)))
    with suppress(StoreError):
        if store.location == "memory" or (store.files and main.is_relative_to(store.files.home.resolve())):
            return unknown
        try:
            here = unknown._replace(**stamps_of(main)._asdict())
        except (OSError, ValueError):
            return last_seen_at(store, main) or unknown
        known = folders.get(store, here.id)
        if afresh or not known or not _is_current(known, main, environ):
            return _note(store, _examined(here, main, environ), environ)
        if strays := folders.strays(store, known.project):
            with suppress(StoreError), store.waiting_at_most(_WAIT_SECONDS), store.transaction():
                folders.merge(store, known.project, strays)
        return known
    return unknown


def last_seen_at(store: Store, path: Path) -> Folder | None:
    """For a folder that is gone: what was there, or the repository that was around it."""
    known = folders.everywhere(store)
    for each in (path, *path.parents):
        for folder in known:
            if folder.path == sql_text(str(each)) and (each == path or folder.repository):
                return folder
    return None


def note_move(store: Store, old: Folder, new: Folder) -> None:
    """Inside a transaction."""
    folders.save(store, old._replace(project=new.project, has_moved=1, seen=_now()))
    if store.files:
        with suppress(OSError):  # Its snapshots then count as another work tree's, and can be restored all the same.
            layout.follow_move(store.files.home, Path(old.path), Path(new.path))


def is_present(folder: Folder) -> bool:
    """Whether that very folder is at its path, on this machine."""
    with suppress(OSError):
        return folder._replace(**stamps_of(Path(folder.path))._asdict()).id == folder.id
    return False


def _is_current(known: Folder, main: Path, environ: Mapping[str, str]) -> bool:
    return not known.has_moved and known.version == version_of(main, environ, has_root=bool(known.root))


def _examined(here: Folder, main: Path, environ: Mapping[str, str]) -> Folder:
    versions = {has_root: version_of(main, environ, has_root=has_root) for has_root in (True, False)}  # Before git.
    lineage = lineage_of(main, environ)
    return here._replace(**lineage._asdict(), version=versions[bool(lineage.root)], seen=_now())


def _note(store: Store, here: Folder, environ: Mapping[str, str]) -> Folder:
    known = folders.everywhere(store)
    # A clone of a template may have been given its own origin since we last looked.
    changed = [
        _examined(old, Path(old.path), environ)
        for old in known
        if old.id != here.id
        and may_be_clone(old, here)
        and is_present(old)
        and not _is_current(old, Path(old.path), environ)
    ]
    try:
        _file(store, [*changed, here])
        _file(store, _never_seen(store, environ))
    except StoreError:
        return here._replace(project=next(iter(projects_of([here], known)), free_name(here.path, known)))
    return folders.get(store, here.id) or here


def _never_seen(store: Store, environ: Mapping[str, str]) -> list[Folder]:
    """The projects that have only a path, as in format 1. To know them later, we must see them before they move."""
    found = []
    for path in sorted(folders.last_used(store).keys() - {folder.project for folder in folders.everywhere(store)}):
        with suppress(OSError):
            if path.startswith("/") and main_folder_of(main := Path(path)) == main:
                found.append(_examined(Folder(path, path, **stamps_of(main)._asdict()), main, environ))
    return found


def _file(store: Store, examined: list[Folder]) -> None:
    """Put each in its project. One that belongs to several makes them one."""
    for folder in examined:
        with store.waiting_at_most(_WAIT_SECONDS), store.transaction():
            known = folders.everywhere(store)
            project, *others = projects_of([folder], known) or [free_name(folder.path, known)]
            folders.save(store, filed := folder._replace(project=project))
            folders.merge(store, project, others)
            folders.merge(store, project, folders.strays(store, project))
            for old in known:
                if (
                    old.path != folder.path
                    and is_same_repository(old, folder)
                    and not (old.has_moved or is_present(old))
                ):
                    note_move(store, old, filed)


def _now() -> int:
    return time.time_ns() // 1_000_000
