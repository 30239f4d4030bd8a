"""SIGKILLs. A store takes a series of them, so each worker begins in the wreck of the one before."""

import json
import math
import sqlite3
from contextlib import closing
from random import Random

from playfilo.agent.compaction import compacting
from playfilo.api import opening as agents
from playfilo.config import load_config
from playfilo.history.canonical import digest
from playfilo.history.nodes import hash_node
from playfilo.session.session import Session
from playfilo.store import index, postgres, sessions, sqlite
from playfilo.store.opening import memory_store, open_store
from playfilo.transfer import importing, ingest
from playfilo.travel.files import Files
from playfilo.workspace import restore
from playfilo.workspace.workspace import Workspace
from tests.support import transcripts
from tests.support.graphs import original_home, sql
from tests.torture.aiming import Aim
from tests.torture.audit import audit
from tests.torture.user import STEPS, User, at_work
from tests.torture.workers import Tally, run

_SERIES = 25


def kills(bench, total):
    """`total` land inside the first six kinds of work. Snapshots and starts get half a share each on top."""
    share = math.ceil(total / 6)
    carry_out, recovery = [(Files, "carry_out")], [(agents, "_open_session"), (Workspace, "recover")]
    creation = [(sqlite, "migrate"), (postgres, "migrate"), (index, "_index_foreign_nodes")]
    plans = {
        "commits": (Aim([(Session, "apply")], 0.004), _at_work(User.talk, calls=6, snapshots=0.2)),
        "jumps": (
            Aim(carry_out, 0.008, _keeps_files),
            _at_work(User.jump, snapshots=0.4),
        ),
        "restores": (
            Aim(carry_out, 0.06, _restores_files),
            _at_work(User.restore, User.rewind),
        ),
        "compactions": (Aim([(compacting, "_compact")], 0.005), _at_work(User.compact, snapshots=0.2)),
        "imports": (Aim([(importing, "ingest")], 0.03), _importing),
        "migrations": (Aim(creation, 0.015), _migrating),
        "snapshots": (Aim([(Workspace, "snapshot")], 0.03), _at_work(User.paint, calls=3)),
        "starts": (Aim(recovery, 0.008), _starting),
    }
    for number, (name, (aim, series)) in enumerate(plans.items()):
        tally, wanted = Tally(), share if number < 6 else math.ceil(share / 2)
        while tally.counts["inside"] < wanted and not tally.faults:
            scene = bench.scene()
            with closing(series(tally, scene, aim, bench.chance)) as workers:
                for _ in workers:
                    tally.counts["inside"] += aim.has_hit()
                    if tally.counts["inside"] == wanted or tally.faults:
                        break
            audit(tally, scene)
        inside = tally.counts["inside"]
        yield f"kills in {name}", f"{inside} inside, {tally.counts['killed'] - inside} near", tally


def _restores_files(files, session, move, move_head):
    return bool(move.restored)


def _keeps_files(*arguments):
    return not _restores_files(*arguments)


def _at_work(*steps, calls=1, snapshots=1):
    """The kill comes in one of the first `calls`. Git takes most of the time, so only some series take snapshots."""

    def series(tally, scene, aim, chance):
        if chance.random() > snapshots:
            scene.stop_snapshots()
        for _ in range(_SERIES):
            run(tally, _work, scene, tally.session, aim, steps, calls, chance.random(), may_be_killed=True)
            yield

    return series


async def _work(tell, scene, last, aim, steps, calls, seed):
    chance = Random(seed)
    async with at_work(tell, scene, chance, **_way_back(last, chance)) as user:
        await user.do(*chance.choices(STEPS, k=chance.choice([0, 0, 0, 1])))
        aim.take(chance, chance.randrange(calls))
        while True:
            await user.do(chance.choice(steps))
            await user.do(User.paint)  # Or there might never be anything to restore.


def _way_back(last, chance):
    return chance.choice([{"session": last}, {"continue_latest": True}]) if last else {}


def _starting(tally, scene, aim, chance):
    """Each start has a commit or a restore to recover from, and is killed as it does."""
    wrecks = [(Aim([(Session, "apply")], 0.003), User.talk), (Aim([(restore, "apply")], 0.01), User.rewind)]
    for _ in range(_SERIES):
        wreck, step = chance.choice(wrecks)
        run(tally, _work, scene, tally.session, wreck, [step], 1, chance.random(), may_be_killed=True)
        run(tally, _start, scene, tally.session, aim, chance.random(), may_be_killed=True)
        yield


async def _start(tell, scene, last, aim, seed):
    chance = Random(seed)
    aim.take(chance, chance.randrange(2) if any(scene.home.glob("snapshots/*/restore.json")) else 0)
    async with at_work(tell, scene, chance, **_way_back(last, chance)) as user:
        user.compare_files()


def _importing(tally, scene, aim, chance):
    """Three tools' files grow between the kills. In the end the store must be as after one clean import."""
    try:
        for turns in range(12, 120, 12):
            _write_histories(scene.project, [f"turn {number}" for number in range(turns)])
            run(tally, _import, scene, aim, chance.random(), may_be_killed=True)
            yield
    finally:
        run(tally, _finish_import, scene)


def _write_histories(folder, turns):
    claude = []
    for before, turn in zip([None, *turns], turns, strict=False):
        claude.append(transcripts.claude_user(f"ask {turn}", before, turn))
        claude.append(transcripts.claude_reply(turn, f"ask {turn}", turn, transcripts.text(f"did {turn}")))
    codex = [transcripts.codex_header(), *(record for turn in turns for record in transcripts.codex_turn(turn))]
    for name, records in {"pi": transcripts.pi_session(turns=turns), "claude": claude, "codex": codex}.items():
        transcripts.write(folder / f"{name}.jsonl", records)


def _imported(tell, store, folder):
    return importing.import_files(store, importing.find_files(folder), lambda problem: tell("fault", problem))


async def _import(tell, scene, aim, seed):
    chance = Random(seed)
    ingest._BATCH_ENTRIES = 10  # So that a small file takes many transactions, as a large one does.
    aim.take(chance, chance.randrange(3))
    with open_store(load_config(scene.home), scene.store, create=True) as store:
        list(_imported(tell, store, scene.project))


async def _finish_import(tell, scene):
    with open_store(load_config(scene.home), scene.store, create=True) as store, memory_store() as clean:
        list(_imported(tell, store, scene.project))
        for outcome in list(_imported(tell, clean, scene.project)):
            for record in sessions.records(clean, outcome.session):
                tell("entry", outcome.session, digest(record.node.entry))
            if sessions.get(store, outcome.session).head != sessions.get(clean, outcome.session).head:
                tell("fault", f"{outcome.file.path.name} has another head than after a clean import")
        if store.value("SELECT COUNT(*) FROM nodes") > clean.value("SELECT COUNT(*) FROM nodes"):
            tell("fault", "the interrupted imports stored more nodes than a clean one")


def _migrating(tally, scene, aim, chance):
    """From nothing, or on SQLite from the first Playfilo's V3 or V4. Killed again until it gets through."""
    version = None if scene.store else chance.choice([None, 3, 4])
    if version:
        original_home(scene.home)
    if version == 3:
        sql(scene.home, "DROP INDEX idx_nodes_external_id")
        sql(scene.home, "ALTER TABLE nodes DROP COLUMN external_id")
        _rehash_without_entry_ids(scene.home)
    before, starts = _old_rows(scene.home / "playfilo.db") if version else None, tally.counts["starts"]
    try:
        while tally.counts["starts"] == starts:
            run(tally, _migrate, scene, aim, chance.random(), may_be_killed=True)
            yield
    finally:
        for file in scene.home.glob("**/*.db") if version else ():
            if _old_rows(file) != before:
                tally.faults.append(f"{file.name} does not hold the rows from before the migration")


def _rehash_without_entry_ids(home):
    ids = {None: None}
    columns = "id, parent_id, role, parts_list, timestamp, system_prompt_hash"
    for old, parent, role, parts, time, prompt in sql(home, f"SELECT {columns} FROM nodes ORDER BY rowid"):
        ids[old] = hash_node(ids[parent], role, json.loads(parts), time, None, prompt)
    with closing(sqlite3.connect(home / "playfilo.db")) as database, database:
        database.create_function("new", 1, ids.get)
        database.execute("UPDATE nodes SET id = new(id), parent_id = new(parent_id)")
        database.execute("UPDATE refs SET node_id = new(node_id)")
        database.execute("UPDATE action_log SET from_node = new(from_node), to_node = new(to_node)")


async def _migrate(tell, scene, aim, seed):
    aim.take(Random(seed))
    with open_store(load_config(scene.home), scene.store, create=True):
        tell("count", "starts", 1)


def _old_rows(file):
    tables = {"blobs": "*", "nodes": "id, parent_id, role, parts_list, timestamp", "refs": "*", "action_log": "*"}
    with closing(sqlite3.connect(file)) as database:
        return [database.execute(f"SELECT {columns} FROM {name}").fetchall() for name, columns in tables.items()]
