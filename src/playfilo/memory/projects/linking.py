"""Joining two projects that only the user knows to be one."""

import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from playfilo.errors import PlayfiloError
from playfilo.memory.projects.recognising import folder_at, is_present, last_seen_at, note_move
from playfilo.store import folders, sessions
from playfilo.store.base import Store, sql_text
from playfilo.store.folders import Folder
from playfilo.workspace.project import main_folder_of


def link(store: Store, folder: Path, old_path: Path, environ: Mapping[str, str]) -> int | None:
    """Returns how many sessions the folder's project has gained, or `None` if the two were one already."""
    here = folder_at(store, folder, environ)
    with store.transaction():
        found = _seen_at(store, Path(os.path.realpath(old_path)))
        if not found:
            raise PlayfiloError(
                f"No session was recorded in {old_path}. `playfilo sessions --all` shows each session's folder."
            )
        if not (old := next((each for each in found if each.project != here.project), None)):
            return None
        gained = len(sessions.recent(store, old.project))
        folders.save(store, here)
        folders.save(store, old)
        folders.merge(store, here.project, [old.project])
        if not (old.has_moved or is_present(old) or old.path == here.path):
            note_move(store, old, here)
    return gained


def likely_origin(store: Store, folder: Path, environ: Mapping[str, str]) -> str | None:
    """The last path of another project whose folders are all gone, and which this folder is most like."""
    here, used, seen = folder_at(store, folder, environ), folders.last_used(store), defaultdict(list)
    for each in folders.everywhere(store):
        seen[each.project].append(each)

    def is_gone(old: Folder) -> bool:
        return old.path.startswith("/") and bool(
            old.has_moved or old.path == here.path or not os.path.lexists(old.path)
        )

    def likeness(old: Folder) -> tuple[int, ...]:
        then, now = Path(old.path), Path(here.path)
        same_root, same_inode = bool(old.root) and old.root == here.root, old.inode == here.inode
        return same_inode, same_root, then.name == now.name, then.parent == now.parent, used[old.project]

    histories = (seen[name] or [Folder(name, name)] for name in used if name != here.project)
    gone = [old for history in histories if all(map(is_gone, history)) for old in history if not old.has_moved]
    return max(gone, key=likeness).path if gone else None


def _seen_at(store: Store, path: Path) -> list[Folder]:
    """Those with sessions, newest first. Several projects may have had the path."""
    used, known, name = folders.last_used(store), folders.everywhere(store), sql_text(str(main_folder_of(path)))
    found = [folder for folder in known if folder.path in (name, sql_text(str(path)))]
    found += [Folder(each, each) for each in {name, sql_text(str(path))} - {folder.project for folder in known}]
    found += filter(None, [last_seen_at(store, path)])
    return [folder for folder in found if folder.project in used]
