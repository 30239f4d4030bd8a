"""How a jump is written in a file that Pi appends to.

An extension can add entries to Pi's file, but cannot move its leaf. So the lines that our own agent would write (the
copies of a path, the note, what follows it) travel inside one hidden entry, a carrier. The last of them goes by the
carrier's id, so whatever Pi puts under the carrier hangs under that line in the graph.
"""

from collections.abc import Iterable, Iterator, Sequence

from playfilo.history.entries import as_list, as_object, as_text
from playfilo.history.jsontext import JsonObject
from playfilo.store.sessions import Record

CARRIER = "playfilo.jump"
"""The carrier's `customType`."""

CARRIED = "playfiloCarried"
"""In a record's links: true inside a carrier, the emptied carrier on its last line, false if not in the file."""


def carrier_data(records: Sequence[Record]) -> JsonObject:
    # Pi's fork keeps one branch, and so may lose the entry that the first line names. The node is still in the graph.
    return {"under": records[0].node.parent_id, "entries": [record.line for record in records]}


def carried_lines(line: JsonObject) -> list[JsonObject]:
    """None unless the line is a sound carrier."""
    if line.get("type") != "custom" or line.get("customType") != CARRIER:
        return []
    lines = [as_object(inner) for inner in as_list(as_object(line.get("data")).get("entries"))]
    ids = {as_text(inner.get("id")) or "" for inner in lines if as_text(inner.get("type"))}
    sound = len(ids) == len(lines) and line["id"] not in ids and all(name and name.isprintable() for name in ids)
    return lines if sound else []


def emptied(carrier: JsonObject) -> JsonObject:
    return carrier | {"data": carrier["data"] | {"entries": []}}


def file_lines(records: Iterable[Record]) -> Iterator[JsonObject]:
    """A session's records as its file has them."""
    inside: list[JsonObject] = []
    for record in records:
        line = record.line
        if CARRIED not in record.links:
            yield line
        elif (carrier := line.pop(CARRIED)) is True:
            inside.append(line)
        elif carrier:
            yield carrier | {"data": carrier["data"] | {"entries": [*inside, line | {"id": record.node.entry_id}]}}
            inside = []
