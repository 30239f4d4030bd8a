"""Writing the index, which belongs inside a transaction.

Indexing one node costs as much as the rest of its commit, so a live session's nodes wait in a backlog and are indexed
together. Every node is in either the index or the backlog, and a search looks in both.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from playfilo.history.nodes import Node
from playfilo.store import graph
from playfilo.store.base import Row, Store
from playfilo.store.fulltext.documents import searchable_text
from playfilo.store.fulltext.words import Document, document
from playfilo.store.graph import NODE_COLUMNS, Place

SIZES = 16
"""A row's key is `seq * SIZES + size`, so that ranking learns how long a text is without another read or write."""

SIZE_STEP = 1.6
"""A text of size n has about `SIZE_STEP ** n` different terms."""

MAX_BACKLOG = 128
"""The commit that brings it to this many nodes indexes them."""

_BATCH = 200
_NODES = f"SELECT {NODE_COLUMNS}, p.seq FROM pf_nodes p JOIN nodes n ON n.id = p.id"


Documents = Callable[[Node], Document]


def document_of(node: Node) -> Document:
    return document(searchable_text(node))


def add(store: Store, nodes: Sequence[Node], places: Mapping[str, Place], documents: Documents = document_of) -> None:
    _insert(store, _rows(((places[node.id].seq, node) for node in nodes), documents))


def add_later(store: Store, places: Sequence[Place]) -> None:
    store.write_many("INSERT INTO pf_unindexed VALUES (?) ON CONFLICT DO NOTHING", [(place.seq,) for place in places])
    if backlog_size(store) >= MAX_BACKLOG:
        add_backlog(store)


def add_backlog(store: Store) -> None:
    _insert(store, backlog(store))
    store.query("DELETE FROM pf_unindexed")


def backlog_size(store: Store) -> int:
    return int(store.value("SELECT COUNT(*) FROM pf_unindexed"))


def backlog(store: Store) -> list[tuple[int, str]]:
    """The key and the terms of each row that the index is yet to get."""
    waiting = [seq for (seq,) in store.query("SELECT node FROM pf_unindexed ORDER BY node")]
    return _stored_rows(store, store.query_among(f"{_NODES} WHERE p.seq IN ({{}}) ORDER BY p.seq", waiting))


def remove(store: Store, nodes: Sequence[Node]) -> None:
    """Call it with the nodes as they were added, while they have places. Their terms stay on disk until `compact`."""
    add_backlog(store)
    places = graph.places(store, [node.id for node in nodes])
    rows = _rows((places[node.id].seq, node) for node in dict.fromkeys(nodes))
    if store.dialect == "sqlite":
        store.write_many("INSERT INTO pf_terms (pf_terms, rowid, terms) VALUES ('delete', ?, ?)", rows)
    else:
        store.write_many("DELETE FROM pf_terms WHERE rowid = ?", [row[:1] for row in rows])


def compact(store: Store) -> None:
    """Leave removed terms in no live page. Free pages are the caller's to wipe."""
    if store.dialect == "sqlite":
        store.query("INSERT INTO pf_terms (pf_terms) VALUES ('optimize')")
    else:
        store.query("REINDEX INDEX pf_terms_index")


def rebuild(store: Store) -> None:
    """From `nodes` and `pf_nodes`. No old term stays in a live page."""
    sqlite = store.dialect == "sqlite"
    store.query("INSERT INTO pf_terms (pf_terms) VALUES ('delete-all')" if sqlite else "TRUNCATE pf_terms")
    store.query("DELETE FROM pf_unindexed")
    for rows in _all_rows(store):
        _insert(store, rows)


def is_sound(store: Store) -> bool:
    """Whether the index holds the terms of every node outside the backlog, and nothing else. It only reads."""
    expected = sum(key * sum(map(hash, text.split())) for rows in _all_rows(store) for key, text in rows)
    return expected == (_sqlite_checksum(store) if store.dialect == "sqlite" else _postgres_checksum(store))


def _rows(nodes: Iterable[tuple[int, Node]], documents: Documents = document_of) -> list[tuple[int, str]]:
    rows = []
    for seq, node in nodes:
        size, text = documents(node)
        if size:
            rows.append((seq * SIZES + min(round(math.log(size, SIZE_STEP)), SIZES - 1), text))
    return rows


def _insert(store: Store, rows: Sequence[tuple[int, str]]) -> None:
    value = "?" if store.dialect == "sqlite" else "array_to_tsvector(string_to_array(?, ' '))"
    store.write_many(f"INSERT INTO pf_terms (rowid, terms) VALUES (?, {value})", rows)


def _all_rows(store: Store) -> Iterator[list[tuple[int, str]]]:
    sql = f"{_NODES} WHERE p.seq > ? AND p.seq NOT IN (SELECT node FROM pf_unindexed) ORDER BY p.seq LIMIT ?"
    last = 0
    while rows := store.query(sql, last, _BATCH):
        last = rows[-1][-1]
        yield _stored_rows(store, rows)


def _stored_rows(store: Store, nodes: Sequence[Row]) -> list[tuple[int, str]]:
    return _rows(zip((row[-1] for row in nodes), graph.load(store, nodes), strict=True))


def _sqlite_checksum(store: Store) -> int:
    store.query("CREATE VIRTUAL TABLE IF NOT EXISTS temp.pf_postings USING fts5vocab(main, pf_terms, instance)")
    sql = "SELECT term, SUM(doc) FROM temp.pf_postings WHERE term > ? GROUP BY term ORDER BY term LIMIT 5000"
    total, last = 0, ""
    while rows := store.query(sql, last):
        total, last = total + sum(hash(term) * keys for term, keys in rows), rows[-1][0]
    return total


def _postgres_checksum(store: Store) -> int:
    sql = "SELECT rowid, tsvector_to_array(terms) FROM pf_terms WHERE rowid > ? ORDER BY rowid LIMIT ?"
    total, last = 0, 0
    while rows := store.query(sql, last, _BATCH):
        total, last = total + sum(key * sum(map(hash, found)) for key, found in rows), rows[-1][0]
    return total
