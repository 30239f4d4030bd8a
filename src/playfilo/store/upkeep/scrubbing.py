"""Masking a text in every row that has it."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from playfilo.errors import PlayfiloError
from playfilo.history.blobs import Blob
from playfilo.history.jsontext import dumps
from playfilo.redaction.nodes import Mask, masked_blob, masked_json, masked_value
from playfilo.store import graph
from playfilo.store.base import Store
from playfilo.store.forgotten import vouch_for
from playfilo.store.upkeep.integrity import blob_pages, damaged_blobs, pages

# Besides the content of blobs: the table, its key, and the columns that hold what a user or a model can choose.
_COLUMNS = (
    ("blobs", "hash", ("thought_signature",)),
    ("nodes", "id", ("config_json", "thought_signatures")),
    ("action_log", "id", ("metadata",)),
    ("pf_entries", "seq", ("links",)),
    ("pf_session_places", "session", ("branch", "author")),
    ("pf_folders", "id", ("author",)),
)
_IDS = (("nodes", "id, parent_id, role, external_id"), ("pf_sessions", "id"), ("pf_entries", "seq, entry_id"))


@dataclass(frozen=True)
class Scrubber:
    store: Store
    mask: Mask
    may_change: Callable[[str], bool]
    """A quick test, on text that may be JSON."""

    def blobs(self) -> Iterator[tuple[Blob, Blob]]:
        """Each blob that would change: as it is, and masked."""
        for page in blob_pages(self.store):
            for blob in page:
                if self.may_change(blob.content) and (masked := masked_blob(blob, self.mask)) != blob:
                    yield blob, masked

    def cells(self) -> Iterator[tuple[str, str, object]]:
        """Each other value that would change, as a statement and its parameters."""
        for table, key, columns in _COLUMNS:
            for rows in pages(self.store, ", ".join([key, *columns]), table):
                for row_key, *values in rows:
                    for column, text in zip(columns, values, strict=True):
                        if text and self.may_change(text) and (masked := masked_json(text, self.mask)) != text:
                            yield f"UPDATE {table} SET {column} = ? WHERE {key} = ?", masked, row_key
        for rows in pages(self.store, "seq, details", "pf_sessions"):
            for seq, text in rows:
                if self.may_change(text) and (masked := self._masked_details(text)) != text:
                    yield "UPDATE pf_sessions SET details = ? WHERE seq = ?", masked, seq
        for (label,) in self.store.query("SELECT DISTINCT label FROM pf_labels"):
            if (masked := self.mask(label)) != label:
                yield "UPDATE pf_labels SET label = ? WHERE label = ?", masked, label

    def refuse_ids(self) -> None:
        for table, columns in _IDS:
            for rows in pages(self.store, columns, table):
                ids = " ".join(value for row in rows for value in row if isinstance(value, str))
                if self.may_change(ids) and self.mask(ids) != ids:
                    raise PlayfiloError(
                        "That text is part of the id of a node or a session, and ids never change. "
                        "To remove a whole session, use `playfilo forget --session ID`."
                    )

    def apply(self) -> bool:
        """Inside a transaction. Returns whether any blob changed."""
        changed = False
        for old, new in self.blobs():
            was_sound = not damaged_blobs(self.store, [old])  # Masking must not make a damaged one pass.
            self.store.query("UPDATE blobs SET content = ? WHERE hash = ?", new.content, new.id)
            vouch_for(self.store, [new] if was_sound else [])
            changed = True
        for statement, value, key in self.cells():
            self.store.query(statement, value, key)
        return changed

    def _masked_details(self, text: str) -> str:
        """The path of a session's file stays, like that of its project: the session could not be found without."""
        details = json.loads(text)
        return dumps(masked_value(details, self.mask) | {"file": details.get("file")})


def nodes_using(store: Store, blobs: set[str]) -> Iterator[tuple[str, set[str]]]:
    """Each node that has some of these blobs as parts, and which."""
    for rows in pages(store, "id, parts_list", "nodes") if blobs else ():
        yield from ((node_id, used) for node_id, parts in rows if (used := blobs.intersection(graph.part_ids(parts))))
