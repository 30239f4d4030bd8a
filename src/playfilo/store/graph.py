"""Reading the graph. Nothing here recurses, or reads more of a path than its caller takes."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from playfilo.history.blobs import Blob
from playfilo.history.jsontext import parse
from playfilo.history.nodes import Node, read_entry, short
from playfilo.history.settings import read_config_json
from playfilo.store.base import Row, Store, StoreError

NODE_COLUMNS = (
    "n.id, n.parent_id, n.role, n.parts_list, n.timestamp, n.config_json, n.system_prompt_hash, n.external_id"
)

_PLACES = "SELECT seq, id, line, depth, kind FROM pf_nodes"
_FIRST_PAGE, _LARGEST_PAGE = 8, 512


class MissingNode(StoreError):
    def __init__(self, node_id: str | None) -> None:
        super().__init__(f"Node {short(node_id)} is missing from the store. Run `playfilo fsck`.")


class Place(NamedTuple):
    """Where a node stands, without its content."""

    seq: int
    id: str
    line: int
    depth: int
    kind: str


class Span(NamedTuple):
    """The part of a path that lies on one line, from depth `first` to depth `last`."""

    line: int
    first: int
    last: int


def place(store: Store, node_id: str) -> Place:
    if rows := store.query(f"{_PLACES} WHERE id = ?", node_id):
        return Place(*rows[0])
    raise MissingNode(node_id)


def places(store: Store, node_ids: Sequence[str]) -> dict[str, Place]:
    return {row[1]: Place(*row) for row in store.query_among(f"{_PLACES} WHERE id IN ({{}})", node_ids)}


def places_with_prefix(store: Store, hex_prefix: str, limit: int) -> list[Place]:
    rows = store.query(f"{_PLACES} WHERE id >= ? AND id < ? ORDER BY id LIMIT ?", hex_prefix, hex_prefix + "g", limit)
    return [Place(*row) for row in rows]


def node(store: Store, node_id: str) -> Node:
    if found := nodes(store, [node_id]):
        return found[0]
    raise MissingNode(node_id)


def nodes(store: Store, node_ids: Sequence[str]) -> list[Node]:
    """Those that the store has, in the order asked for."""
    rows = store.query_among(f"SELECT {NODE_COLUMNS} FROM nodes n WHERE n.id IN ({{}})", node_ids)
    found = {node.id: node for node in load(store, rows)}
    return [found[node_id] for node_id in node_ids if node_id in found]


def nodes_with_entry_id(store: Store, entry_id: str) -> list[Node]:
    return load(store, store.query(f"SELECT {NODE_COLUMNS} FROM nodes n WHERE n.external_id = ?", entry_id))


def load(store: Store, rows: Sequence[Row]) -> list[Node]:
    """Nodes from rows that begin with `NODE_COLUMNS`."""
    parts = [part_ids(row[3]) for row in rows]
    wanted = [blob_id for ids in parts for blob_id in ids]
    found = store.query_among("SELECT hash, type, content FROM blobs WHERE hash IN ({})", wanted)
    blobs = {row[0]: Blob._make(row) for row in found}
    loaded = []
    for (node_id, parent_id, role, _, timestamp, config, prompt, entry_id, *_), ids in zip(rows, parts, strict=True):
        own = tuple([blobs.get(blob_id) or Blob(blob_id, "missing", "null") for blob_id in ids])
        entry = read_entry(role, own, timestamp, entry_id or short(node_id))
        loaded.append(Node(node_id, parent_id, role, timestamp, entry, read_config_json(config), own, prompt))
    return loaded


def part_ids(parts_list: str) -> list[str]:
    try:
        return [blob_id for blob_id in parse(parts_list) if isinstance(blob_id, str)]
    except (ValueError, TypeError):  # `fsck` reports it; the rest of the path is still worth reading.
        return []


def spans(store: Store, start: Place) -> Iterator[Span]:
    """The path to a node, newest span first: one for each time that it took a branch."""
    line, last = start.line, start.depth
    while rows := store.query("SELECT parent_line, parent_depth FROM pf_lines WHERE line = ?", line):
        yield Span(line, rows[0][1] + 1, last)
        line, last = rows[0]
    yield Span(line, 0, last)


def ancestors(store: Store, node_id: str | None, *, below: int = -1, kind: str | None = None) -> Iterator[Node]:
    """A node and those before it, newest first: those deeper than `below`, and of one kind if that is given."""
    sql = f"""SELECT {NODE_COLUMNS} FROM pf_nodes p JOIN nodes n ON n.id = p.id
        WHERE p.line = ? AND p.depth BETWEEN ? AND ? {"AND p.kind = ?" if kind else ""} ORDER BY p.depth DESC"""
    for page in _pages(store, node_id, below):
        yield from load(store, store.query(sql, *page, *filter(None, [kind])))


def ancestor_places(store: Store, node_id: str | None) -> Iterator[Place]:
    for page in _pages(store, node_id, -1):
        rows = store.query(f"{_PLACES} WHERE line = ? AND depth BETWEEN ? AND ? ORDER BY depth DESC", *page)
        yield from map(Place._make, rows)


def children(store: Store, parent: Place) -> list[Place]:
    """Oldest first."""
    rows = store.query(
        f"{_PLACES} WHERE id IN (SELECT id FROM nodes WHERE parent_id = ?) ORDER BY seq",
        parent.id,
    )
    return [Place(*row) for row in rows]


def shared_depth(store: Store, one: Place, other: Place) -> int:
    """The depth of the last node that two paths share, or -1."""
    walks = spans(store, one), spans(store, other)
    left: Span | None = next(walks[0])
    right: Span | None = next(walks[1])
    while left and right:
        if left.line == right.line:
            return min(left.last, right.last)
        if left.line > right.line:  # A line is always younger than the line that it leaves.
            left = next(walks[0], None)
        else:
            right = next(walks[1], None)
    return -1


def is_ancestor(store: Store, older: Place, newer: Place) -> bool:
    """A node counts as its own ancestor."""
    return older.depth <= newer.depth and shared_depth(store, older, newer) == older.depth


class Ancestry:
    """`is_ancestor` for many pairs, reading where each line branches only once."""

    def __init__(self, store: Store) -> None:
        sql = "SELECT parent_line, parent_depth FROM pf_lines WHERE line = ?"
        self._fork_of = cache(lambda line: store.query(sql, line))

    def leads_to(self, older: Place, newer: Place) -> bool:
        line, last = newer.line, newer.depth
        while line > older.line and last >= older.depth and (rows := self._fork_of(line)):
            line, last = rows[0]
        return line == older.line and last >= older.depth


def subtree(store: Store, top: Place, max_lines: int = 200) -> tuple[int, Place, bool]:
    """How many nodes there are from `top` down, the newest of them, and whether that count is complete."""
    size, newest, waiting = 0, top, [(top.line, top.depth)]
    for _ in range(max_lines):
        line, first = waiting.pop()
        tip = Place(*store.query(f"{_PLACES} WHERE line = ? ORDER BY depth DESC LIMIT 1", line)[0])
        size, newest = size + tip.depth - first + 1, max(newest, tip)
        sql = "SELECT line, parent_depth + 1 FROM pf_lines WHERE parent_line = ? AND parent_depth >= ? LIMIT ?"
        waiting += store.query(sql, line, first, max_lines)
        if not waiting:
            break
    return size, newest, not waiting


def _pages(store: Store, node_id: str | None, below: int) -> Iterator[Span]:
    size = _FIRST_PAGE
    for line, first, last in spans(store, place(store, node_id)) if node_id else ():
        while last >= (floor := max(first, below + 1)):
            yield Span(line, max(floor, last - size + 1), last)
            last, size = last - size, min(size * 2, _LARGEST_PAGE)
        if first <= below + 1:
            return
