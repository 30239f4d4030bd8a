"""Whether two folders are of one project."""

import os
from collections.abc import Iterable, Sequence
from itertools import count, islice

from playfilo.store.folders import Folder
from playfilo.workspace.repository.identity import ANY_ROOT


def projects_of(folders: Sequence[Folder], known: Sequence[Folder]) -> list[str]:
    """The known projects that any of the folders belongs to, the surest first. Both are given newest first."""
    rules = (_is_itself, is_same_repository, _is_clone)
    found = [old.project for rule in rules for old in known if any(rule(old, new) for new in folders)]
    latest = _last_at_each_path(folders)
    found += (old.project for old in _last_at_each_path(known) if any(_is_in_its_place(old, new) for new in latest))
    # A clone whose root is unknown can join a project, but is no proof that two are one.
    likely = (old.project for old in known if any(may_be_clone(old, new) for new in folders))
    return list(dict.fromkeys(found)) or list(islice(likely, 1))


def free_name(path: str, known: Iterable[Folder]) -> str:
    taken = {folder.project for folder in known}
    return path if path not in taken else next(name for n in count(2) if (name := f"{path}#{n}") not in taken)


def is_same_repository(old: Folder, new: Folder) -> bool:
    if not old.repository or old.repository == new.repository:
        return bool(old.repository)
    # Between devices a move is a copy. On one device a copy is another repository, even once the first is deleted.
    is_copy = (old.made, old.root, old.origin) == (new.made, new.root, new.origin)
    return is_copy and old.device != new.device and not old.has_moved and not os.path.lexists(old.path)


def may_be_clone(old: Folder, new: Folder) -> bool:
    return old.origin is not None and old.origin == new.origin and _share_root(old, new)


def _is_clone(old: Folder, new: Folder) -> bool:
    return may_be_clone(old, new) and ANY_ROOT not in (old.root, new.root)


def _is_itself(old: Folder, new: Folder) -> bool:
    return old.id == new.id and not old.has_moved


def _last_at_each_path(folders: Sequence[Folder]) -> list[Folder]:
    """What a project's folder was before, such as a plain one, has no claim to the path any more."""
    last: dict[tuple[str, str], Folder] = {}
    for folder in folders:
        last.setdefault((folder.project, folder.path), folder)
    return list(last.values())


def _is_in_its_place(old: Folder, new: Folder) -> bool:
    """As after `git init`, a restore from a backup, or in a new container."""
    if old.path != new.path or old.has_moved:
        return False
    if old.root is None or new.root is None:
        return old.root is None or old.inode == new.inode
    return _share_root(old, new) and (None in (old.origin, new.origin) or old.origin == new.origin)


def _share_root(old: Folder, new: Folder) -> bool:
    return bool(old.root and new.root) and (old.root == new.root or ANY_ROOT in (old.root, new.root))
