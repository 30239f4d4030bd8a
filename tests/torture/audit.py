"""What must hold once the damage is over."""

from itertools import pairwise

from playfilo.config import load_config
from playfilo.formats.session_file import encode_lines
from playfilo.history.canonical import digest
from playfilo.history.entries import HEAD_MARKER
from playfilo.history.notes import JUMP_FIELD
from playfilo.store import graph, sessions
from playfilo.store.opening import open_store
from playfilo.store.upkeep.problems import lost
from tests.support.director import directed
from tests.support.whole import problems
from tests.torture.workers import run


def audit(tally, scene):
    run(tally, check, scene, tally.acknowledged)
    tally.acknowledged.clear()
    tally.session = None


async def check(tell, scene, acknowledged):
    async with directed(**scene.options):  # Any start commits what a failing store has missed.
        pass
    with open_store(load_config(scene.home), scene.store) as store:
        for fault in (*_losses(tell, store, acknowledged), *_moves_from_nowhere(store), *problems(store, scene.home)):
            tell("fault", fault)
        scene.stop_snapshots()  # They would take most of the time.
        for session in sessions.recent(store, None):
            async for fault in _go_on(store, scene, session):
                tell("fault", f"session {session.id} {fault}")
            tell("count", "continued", 1)


def _losses(tell, store, acknowledged):
    for session_id, entries in acknowledged.items():
        stored = [digest(record.node.entry) for record in sessions.records(store, session_id)]
        if missing := set(entries).difference(stored):
            tell("count", "lost", len(missing))
            yield f"session {session_id} has lost {len(missing)} of its {len(entries)} acknowledged entries"
        elif sorted(entries, key=stored.index) != entries:
            yield f"session {session_id} has its entries out of order"


def _moves_from_nowhere(store):
    """`fsck` allows them, for a store that was pushed only some sessions. This one must have all."""
    for (row,) in store.query(f"SELECT a.id FROM action_log a WHERE {lost('a.from_node')}"):
        yield f"row {row} of the action log comes from a node that is missing"


async def _go_on(store, scene, session):
    async with directed(**scene.options, session=session.id) as director:
        head, agent = await director.prompt(), director.agent
    records = list(sessions.records(store, agent.session_id))
    if graph.node(store, head).message.text != "Done.":
        yield "gets no reply"
    if session.head and session.head not in [record.node.id for record in records]:
        yield "does not go on from its head"
    if agent.session_file.read_bytes().partition(b"\n")[2] != encode_lines(record.line for record in records):
        yield "differs from its file"
    for before, record in pairwise(records):
        moved = record.copied or JUMP_FIELD in record.line or record.line.get("customType") == HEAD_MARKER
        labels_a_copy = before.copied and record.node.kind == "label"
        if not (moved or labels_a_copy) and record.node.parent_id != before.node.id:
            yield f"left node {before.node.id[:12]} behind, with no jump or rewind"
