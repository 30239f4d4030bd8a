"""Reading a store, with or without an agent."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal

from playfilo.config import Config, load_config
from playfilo.errors import PlayfiloError, UsageError
from playfilo.fs import user_path
from playfilo.history.nodes import Node
from playfilo.memory.files import changed_by
from playfilo.memory.search import Hit, Scope, search
from playfilo.memory.titles import titles
from playfilo.memory.view import View, nearest_target, resolve, shell_view
from playfilo.memory.why.answers import Why
from playfilo.store import graph, sessions
from playfilo.store.base import Store
from playfilo.store.opening import open_store
from playfilo.store.outline import Link, links
from playfilo.store.sessions import Record, SessionInfo
from playfilo.store.tasks import tasks_of
from playfilo.workspace.diff import Change, FileDiff, diffs

ExportFormat = Literal["html", "markdown", "jsonl"]


class History:
    """Made by `open_history`, or an agent's `history`.

    A node is named by its id or the start of it, a label, `pi:<entry id>` or `HEAD`. A session is named by its id,
    and is by default that of HEAD.
    """

    def __init__(
        self,
        config: Config,
        store: Store,
        view: Callable[[], View],
        require_whole: Callable[[], None] = lambda: None,
        _cwd: Path = Path(),
    ) -> None:
        """`require_whole` raises while the store lacks some of the agent's session."""
        self._config = config
        self._store = store
        self._view = view
        self._require_whole = require_whole
        self._cwd = _cwd

    def sessions(self, *, all_projects: bool = False) -> list[SessionInfo]:
        """Newest first."""
        return sessions.recent(self._store, None if all_projects else self._view().project, unused=True)

    def titles(self, listed: Sequence[SessionInfo], length: int = 60) -> dict[str, str]:
        """By id, the titles that tell these sessions apart, as `playfilo sessions` shows them."""
        return titles(self._store, listed, length)

    def node(self, name: str = "HEAD") -> Node:
        return resolve(self._view(), name)

    def ancestors(self, name: str = "HEAD") -> Iterator[Node]:
        """The node, then those before it back to the root, read as they are asked for."""
        return graph.ancestors(self._store, self.node(name).id)

    def children(self, name: str) -> list[Node]:
        places = graph.children(self._store, graph.place(self._store, self.node(name).id))
        return graph.nodes(self._store, [place.id for place in places])

    def nearest_target(self, name: str) -> str | None:
        """The id of the nearest node that a conversation can go on from, which has no unanswered calls."""
        return nearest_target(self._view(), self.node(name))

    def changes(self, name: str) -> list[Change]:
        """How a node's files differ from its parent's."""
        return changed_by(self._config, self._store, self.node(name))

    def search(self, query: str, *, limit: int = 10, scope: Scope = "project") -> list[Hit]:
        """Best first, from every branch."""
        if scope not in ("session", "project", "all") or limit < 1:
            raise UsageError("scope must be session, project or all, and limit at least 1.")
        return search(self._view(), query, limit=limit, scope=scope)

    def why(self, path: str | os.PathLike[str], line: int | None = None) -> Why:
        """Who wrote a line of a file as it is on disk. Without `line`, `path` is `PATH:LINE`."""
        from playfilo.memory.why.files import split_place, why

        if not (place := split_place(os.fspath(path)) if line is None else (path, line)):
            raise UsageError(f"Name a line too, as in {os.fspath(path)}:12.")
        return why(self._config, self._view(), self._cwd, user_path(place[0]), place[1])

    def records(self, session: str | None = None) -> Iterator[Record]:
        """All branches of a session, in the order of its file, read as they are asked for."""
        return sessions.records(self._store, self._session_id(session))

    def outline(self, session: str | None = None) -> list[Link]:
        """The same nodes without their content, which is far quicker."""
        return links(self._store, self._session_id(session))

    def tasks(self, session: str | None = None) -> list[SessionInfo]:
        """The sessions of its tasks, attempts and side questions, oldest first."""
        info = sessions.get(self._store, self._session_id(session))
        return tasks_of(self._store, info) if info else []

    def task_diff(self, name: str) -> list[FileDiff]:
        """What a task with its own files had changed at one of its nodes."""
        from playfilo.tasks.adoption import find_work

        work = find_work(self._view(), name)
        return diffs(self._config, work.base, work.files)

    def labels(self, session: str | None = None) -> dict[str, str]:
        """By node id."""
        return sessions.labels(self._store, self._session_id(session))

    def export(self, format: ExportFormat, session: str | None = None) -> str:
        from playfilo.transfer import export

        if not (info := sessions.get(self._store, self._session_id(session))):
            raise PlayfiloError("Nothing has been said yet, so there is nothing to export.")
        match format:
            case "html":
                from playfilo.web.offline import offline_page

                return offline_page(self._store, info, self._config)
            case "markdown":
                return "".join(export.markdown(self._store, info))
            case "jsonl":
                return "".join(export.jsonl(self._store, info))
        raise UsageError(f"The formats are html, markdown and jsonl, not {format!r}.")

    def _session_id(self, session: str | None) -> str:
        self._require_whole()
        if session is None:
            return self._view().session_id or ""
        if not sessions.get(self._store, session):
            raise PlayfiloError(f"There is no session {session!r}. `sessions()` gives their ids.")
        return session


@contextmanager
def open_history(
    store: str | os.PathLike[str] | None = None,
    *,
    cwd: str | os.PathLike[str] = ".",
    home: str | os.PathLike[str] | None = None,
) -> Iterator[History]:
    config = load_config(home)
    with open_store(config, os.fspath(store) if store else None) as opened:
        folder = user_path(cwd).resolve()
        yield History(config, opened, partial(shell_view, opened, folder), _cwd=folder)
