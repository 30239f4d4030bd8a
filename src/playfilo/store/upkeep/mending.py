"""The steps of a repair that need nothing but the store."""

from collections.abc import Iterable

from playfilo.history.jsontext import dumps
from playfilo.store import sessions
from playfilo.store.base import Store, StoreError
from playfilo.store.fulltext import index as fulltext
from playfilo.store.upkeep import reindexing
from playfilo.store.upkeep.dropping import reset_ref
from playfilo.store.upkeep.problems import LOOSE_ENTRY, check_file, lost


class BeyondRepair(StoreError):
    """The database file itself is damaged. It is as it was."""


def mend_file(store: Store) -> None:
    """SQLite can write its own indexes anew. If that is not enough, nothing is changed."""
    try:
        with store.transaction():
            store.query("REINDEX")
            if any(check_file(store)):
                raise BeyondRepair
    except StoreError as error:
        raise BeyondRepair(f"{store.location} cannot be repaired in place.") from error


def mend_details(store: Store, session_ids: set[str]) -> None:
    for session_id in session_ids:
        try:
            sessions.get(store, session_id)
        except (ValueError, TypeError):
            details = {"header": {"type": "session", "version": 3, "id": session_id, "playfilo": 1}, "title": ""}
            with store.transaction():
                store.query("UPDATE pf_sessions SET details = ? WHERE id = ?", dumps(details), session_id)


def rebuild_indexes(store: Store) -> None:
    with store.transaction():
        reindexing.rebuild_paths(store)
        store.query(f"DELETE FROM pf_entries AS e WHERE {LOOSE_ENTRY}")
        store.query("DELETE FROM pf_entries WHERE session NOT IN (SELECT seq FROM pf_sessions)")
        store.query("DELETE FROM pf_imports")  # The next import reads every file again.
        fulltext.rebuild(store)


def order_entries(store: Store, session_id: str, in_file: Iterable[str]) -> None:
    """As these entry ids are ordered: one that was missing from the middle has come in last."""
    with store.transaction():
        sql = "SELECT entry_id, e.seq FROM pf_entries e JOIN pf_sessions s ON s.seq = e.session WHERE s.id = ?"
        stored: dict[str, int] = dict(store.query(f"{sql} ORDER BY e.seq", session_id))
        order = [stored[entry_id] for entry_id in dict.fromkeys(in_file) if entry_id in stored]
        if len(order) == len(stored) and order != sorted(order):
            moves = enumerate(order, store.next_seq("pf_entries"))
            store.write_many("UPDATE pf_entries SET seq = ? WHERE seq = ?", list(moves))


def mend_pointers(store: Store) -> dict[str, str | None]:
    """Labels, and whatever still points at a node that is lost. Returns the heads that moved, by session."""
    with store.transaction():
        reindexing.rebuild_labels(store)
        last_entry = """SELECT p.id FROM pf_entries e JOIN pf_nodes p ON p.seq = e.node JOIN nodes n ON n.id = p.id
            WHERE e.session = s.seq {} ORDER BY e.seq DESC LIMIT 1"""
        sql = f"""SELECT s.id, ({last_entry.format("")}) FROM pf_sessions s
            WHERE s.head IS NOT NULL AND NOT EXISTS ({last_entry.format("AND p.id = s.head")})"""
        moved: dict[str, str | None] = dict(store.query(sql))
        for session_id, head in moved.items():
            store.query("UPDATE pf_sessions SET head = ? WHERE id = ?", head, session_id)
        for (name,) in store.query(f"SELECT name FROM refs r WHERE {lost('r.node_id')}"):
            reset_ref(store, name)
        for end in ("from_node", "to_node"):
            store.query(f"UPDATE action_log SET {end} = NULL WHERE {lost(f'action_log.{end}')}")
    return moved
