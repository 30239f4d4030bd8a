"""Which of a project's sessions a folder goes on with."""

import os
from functools import cache
from pathlib import Path

from playfilo.store import folders, sessions
from playfilo.store.base import Store, sql_text
from playfilo.store.sessions import SessionInfo
from playfilo.workspace.project import main_folder_of, work_tree_of
from playfilo.workspace.repository.branch import branch_of


def latest_session(store: Store, folder: Path, project: str) -> SessionInfo | None:
    """The work tree's own newest conversation. A clone that has none takes the newest of the other clones'."""
    work_tree = work_tree_of(folder)
    here, main = sql_text(str(work_tree)), sql_text(str(main_folder_of(folder)))
    known = folders.of_project(store, project)
    paths, moved = {main, *(each.path for each in known)}, {each.path for each in known if each.has_moved}
    moved -= {each.path for each in known if not each.has_moved}
    authors = {None, *(each.author for each in known if each.path == main)}

    @cache
    def main_of(path: str) -> str:
        return sql_text(str(main_folder_of(Path(path))))

    @cache
    def began_in(cwd: str) -> str:
        """For a session that noted no work tree. If its folder has left the project, it goes with the main one."""
        return sql_text(str(work_tree_of(Path(cwd)))) if cwd.startswith("/") and main_of(cwd) in paths else main

    def has_come_here(session: SessionInfo, tree: str) -> bool:
        """From a folder that has moved, or from the same user's other machine."""
        if here != main:
            return not os.path.lexists(tree) and session.branch is not None and session.branch == branch_of(work_tree)
        return tree in moved or (tree in paths and session.author in authors and not os.path.lexists(tree))

    of_another_clone = None
    for session in sessions.conversations(store, project):
        tree = session.work_tree or began_in(sql_text(session.cwd or ""))
        if tree == here or has_come_here(session, tree):
            return session
        if not of_another_clone and here == main and not (os.path.lexists(tree) and main_of(tree) == main):
            of_another_clone = session
    return of_another_clone
