"""The questions that the live page asks of the store. Their form is private to the page."""

import os
import shlex
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from playfilo.config import Config
from playfilo.errors import PlayfiloError, UsageError
from playfilo.history.describe import speaker
from playfilo.history.jsontext import JsonObject
from playfilo.history.nodes import Node, short
from playfilo.llm.connect import known_keys
from playfilo.memory.projects import project_at
from playfilo.memory.search import Scope, search
from playfilo.memory.titles import titles
from playfilo.memory.view import View, nearest_target, resolve, shell_view
from playfilo.store import forgotten, graph
from playfilo.store.base import Store, sql_text
from playfilo.store.index import catch_up
from playfilo.store.opening import open_store
from playfilo.store.outline import pulse
from playfilo.text import printable
from playfilo.web import listing
from playfilo.web.captions import caption
from playfilo.web.changes import Changes
from playfilo.web.entries import entry_json
from playfilo.web.lines import why_line
from playfilo.web.listing import TITLE_LENGTH
from playfilo.web.measures import measure
from playfilo.web.outline import outline

Query = Mapping[str, str]

MAX_HITS = 50
MAX_NODES = 500


@dataclass
class Answers:
    config: Config
    url: str | None
    folder: Path
    store: Store
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _closed: bool = False

    def to(self, question: str, query: Query) -> Any:
        """Safe to call from any thread."""
        questions: dict[str, Callable[[Query], Any]] = {
            "pulse": self._pulse,
            "sessions": self._sessions,
            "outline": self._outline,
            "captions": lambda query: {node.id: caption(node) for node in self._nodes(query)},
            "measures": lambda query: {node.id: measure(self.store, node) for node in self._nodes(query)},
            "entries": lambda query: {node.id: entry_json(node) for node in self._nodes(query)},
            "locate": self._locate,
            "target": self._target,
            "changes": self._changes,
            "why": self._why,
            "search": self._search,
        }
        if question not in questions:
            raise UsageError("There is no such route.")
        with self._lock:
            if self._closed:
                raise PlayfiloError("The server is stopping.")
            return questions[question](query)

    def close(self) -> None:
        """Waits for the answer under way and gives no more, so that the store is not closed under another thread."""
        with self._lock:
            self._closed = True

    def _pulse(self, _: Query) -> str:
        """Changes whenever the page should ask again."""
        if self.store.location == "memory":  # There was no store yet. The first session makes one.
            self.store.close()
            self.store = open_store(self.config, self.url)
        catch_up(self.store)
        return pulse(self.store)

    def _sessions(self, query: Query) -> list[JsonObject]:
        project = None if query.get("scope") == "all" else project_at(self.store, self.folder)
        found = listing.recent(self.store, project, _count(query, "limit"))
        named = titles(self.store, found, TITLE_LENGTH)
        return [listing.session_json(each, named[each.id]) for each in found]

    def _outline(self, query: Query) -> JsonObject:
        session = listing.named(self.store, query.get("session", ""))
        drawn = outline(self.store, session, relatives=True, known=_count(query, "known"), last=query.get("last", ""))
        elsewhere = session.cwd if session.project != project_at(self.store, self.folder) else None
        return drawn | {"program": self._program(elsewhere)}

    def _locate(self, query: Query) -> JsonObject:
        node = resolve(self._view(), query.get("node", ""))
        return {"node": node.id, "session": listing.home_of(self.store, node.id)}

    def _target(self, query: Query) -> str | None:
        view = self._view()
        target = nearest_target(view, resolve(view, query.get("node", "")))
        return target and short(target)

    def _changes(self, query: Query) -> JsonObject:
        self._know_secrets()
        changes, scope = Changes(self.config, self.store), query.get("of", "step")
        if scope == "session":
            return changes.of_session(listing.named(self.store, query.get("session", "")).id)
        node = resolve(self._view(), query.get("node", "")).id
        if scope == "between":
            return changes.between(resolve(self._view(), query.get("from", "")).id, node)
        return changes.at(node, "prompt" if scope == "prompt" else "step")

    def _why(self, query: Query) -> str:
        self._know_secrets()
        session = listing.named(self.store, query.get("session", ""))
        folder = session.folder or ""
        if not os.path.isdir(folder) and session.project == project_at(self.store, self.folder):  # noqa: PTH112
            folder = str(self.folder)
        line = query.get("path", ""), _count(query, "line"), query.get("text", "")
        return why_line(self.config, self.store, folder, *line)

    def _search(self, query: Query) -> list[JsonObject]:
        hits = search(self._view(), query.get("query", ""), limit=MAX_HITS, scope=_scope(query))
        homes = [hit.session or listing.home_of(self.store, hit.node.id) for hit in hits]
        found = {home: listing.listed_as(self.store, listing.named(self.store, home)) for home in set(homes)}
        named = titles(self.store, list({each.id: each for each in found.values()}.values()), TITLE_LENGTH)
        described = {home: listing.session_json(each, named[each.id]) for home, each in found.items()}
        return [
            {"node": hit.node.id, "session": described[home], "time": hit.node.timestamp}
            | {"speaker": printable(speaker(hit.node)), "snippet": printable(hit.snippet)}
            for hit, home in zip(hits, homes, strict=True)
        ]

    def _know_secrets(self) -> None:
        """Snapshots and files on disk were not masked as the history was."""
        self.store.redactor.keys.update(known_keys(self.config))
        forgotten.refresh(self.store)

    def _nodes(self, query: Query) -> list[Node]:
        return graph.nodes(self.store, sql_text(query.get("nodes", "")).split(",")[:MAX_NODES])

    def _view(self) -> View:
        return shell_view(self.store, self.folder)

    def _program(self, folder: str | None) -> str:
        """How to start Playfilo on this store, and in the session's folder if this machine has it."""
        words = ["playfilo"]
        if self.config.environ.get("PLAYFILO_HOME"):
            words.insert(0, f"PLAYFILO_HOME={shlex.quote(str(self.config.home))}")
        if self.url:
            words.append(f"--store {shlex.quote(self.store.location)}")
        if folder and folder.startswith("/") and folder.isprintable() and os.path.isdir(folder):  # noqa: PTH112
            words.insert(0, f"cd {shlex.quote(folder)} &&")
        return printable(" ".join(words))


def _scope(query: Query) -> Scope:
    return "all" if query.get("scope") == "all" else "project"


def _count(query: Query, name: str) -> int:
    text = query.get(name, "0")
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise UsageError(f"{name} must be a whole number.")
    return int(text)
