"""Writing the index. All of this belongs inside a transaction."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from playfilo.history.nodes import Node
from playfilo.store import graph
from playfilo.store.base import Store
from playfilo.store.fulltext.documents import searchable_text
from playfilo.store.fulltext.words import Document, document
from playfilo.store.graph import NODE_COLUMNS, Place

SIZES = 16
"""A row's key is `seq * SIZES + size`, so that ranking learns how long a text is without another read or write."""

SIZE_STEP = 1.6
"""A text of size n has about `SIZE_STEP ** n` different terms."""

_BATCH = 200


Documents = Callable[[Node], Document]


def document_of(node: Node) -> Document:
    return document(searchable_text(node))


def add(store: Store, nodes: Sequence[Node], places: Mapping[str, Place], documents: Documents = document_of) -> None:
    _insert(store, _rows(((places[node.id].seq, node) for node in nodes), documents))


def remove(store: Store, nodes: Sequence[Node]) -> None:
    """Call it with the nodes as they were added, while they have places. Their terms stay on disk until `compact`."""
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
    for rows in _all_rows(store):
        _insert(store, rows)


def is_sound(store: Store) -> bool:
    """Whether the index holds the terms of every node, and nothing else. It only reads."""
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
    sql = f"""SELECT {NODE_COLUMNS}, p.seq FROM pf_nodes p JOIN nodes n ON n.id = p.id
        WHERE p.seq > ? ORDER BY p.seq LIMIT ?"""
    last = 0
    while rows := store.query(sql, last, _BATCH):
        last = rows[-1][-1]
        yield _rows(zip((row[-1] for row in rows), graph.load(store, rows), strict=True))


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
