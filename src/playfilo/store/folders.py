"""The folders in which each project has been seen. A project is named for the path of its first."""

from collections.abc import Collection
from hashlib import sha256
from typing import NamedTuple

from playfilo.store import forgotten
from playfilo.store.base import Store, sql_text


class Folder(NamedTuple):
    """`workspace/identity.py` tells what the facts mean."""

    project: str
    path: str
    inode: str = ""
    repository: str = ""
    device: str = ""
    made: str = ""
    root: str | None = None
    origin: str | None = None
    author: str = ""
    version: str = ""
    has_moved: int = 0
    seen: int = 0
    """When these facts were gathered, in milliseconds since 1970."""

    @property
    def id(self) -> str:
        return sha256(ascii([self.path, self.inode, self.repository]).encode()).hexdigest()[:32]

    @property
    def is_sound(self) -> bool:
        """SQLite keeps any value in any column, so another store's row may not be."""
        *texts, has_moved, seen = self
        are_texts = all(text is None or (isinstance(text, str) and "\0" not in text) for text in texts)
        return are_texts and isinstance(has_moved, int) and isinstance(seen, int)


_SELECT = f"SELECT {', '.join(Folder._fields)} FROM pf_folders"
_NAMES = "SELECT project FROM pf_folders"


def get(store: Store, folder_id: str) -> Folder | None:
    return next(map(Folder._make, store.query(f"{_SELECT} WHERE id = ?", folder_id)), None)


def of_project(store: Store, project: str) -> list[Folder]:
    return list(map(Folder._make, store.query(f"{_SELECT} WHERE project = ? ORDER BY seen DESC", sql_text(project))))


def everywhere(store: Store) -> list[Folder]:
    """Newest first."""
    return list(map(Folder._make, store.query(f"{_SELECT} ORDER BY seen DESC")))


def save(store: Store, folder: Folder) -> None:
    """Inside a transaction. Older facts do not replace newer ones."""
    folder = folder._replace(author=sql_text(forgotten.fingerprints(store).mask(folder.author)))
    store.query("DELETE FROM pf_folders WHERE id = ? AND seen <= ?", folder.id, folder.seen)
    store.query(f"INSERT INTO pf_folders VALUES (?{', ?' * len(folder)}) ON CONFLICT DO NOTHING", folder.id, *folder)


def merge(store: Store, project: str, others: Collection[str]) -> None:
    """Inside a transaction."""
    for table in ("pf_folders", "pf_sessions"):
        store.query_among(f"UPDATE {table} SET project = ? WHERE project IN ({{}})", list(others), project)


def strays(store: Store, project: str) -> list[str]:
    """Paths of the project that sessions have for their project's name, as the previous release gives it."""
    sql = f"""SELECT DISTINCT path FROM pf_folders f WHERE project = ? AND path <> project
        AND EXISTS (SELECT 1 FROM pf_sessions s WHERE s.project = f.path) AND path NOT IN ({_NAMES})"""
    return [path for (path,) in store.query(sql, project)]


def last_used(store: Store) -> dict[str, int]:
    """For each project that has sessions, whether or not it has folders."""
    return dict(store.query("SELECT project, MAX(updated) FROM pf_sessions WHERE project IS NOT NULL GROUP BY project"))
