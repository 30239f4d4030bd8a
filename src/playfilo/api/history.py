"""Reading a store without an agent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playfilo.config import load_config
from playfilo.history.nodes import Node
from playfilo.memory.view import resolve, shell_view
from playfilo.store import graph, sessions
from playfilo.store.base import Store
from playfilo.store.opening import open_store
from playfilo.store.sessions import SessionInfo
from playfilo.workspace.project import project_of


class History:
    """Made by `open_history`. A node is named by its id or the start of it, a label, `pi:<entry id>` or `HEAD`."""

    def __init__(self, store: Store, project: str) -> None:
        self._store = store
        self._project = project

    def sessions(self, *, all_projects: bool = False) -> list[SessionInfo]:
        """Newest first."""
        return sessions.recent(self._store, None if all_projects else self._project)

    def node(self, name: str = "HEAD") -> Node:
        return resolve(shell_view(self._store, self._project), name)

    def ancestors(self, name: str = "HEAD") -> Iterator[Node]:
        """The node, then those before it back to the root, read as they are asked for."""
        return graph.ancestors(self._store, self.node(name).id)

    def children(self, name: str) -> list[Node]:
        places = graph.children(self._store, graph.place(self._store, self.node(name).id))
        return graph.nodes(self._store, [place.id for place in places])


@contextmanager
def open_history(
    store: str | os.PathLike[str] | None = None,
    *,
    cwd: str | os.PathLike[str] = ".",
    home: str | os.PathLike[str] | None = None,
) -> Iterator[History]:
    with open_store(load_config(home), os.fspath(store) if store else None) as opened:
        yield History(opened, project_of(Path(cwd)))
