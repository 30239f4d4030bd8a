import random
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from playfilo.config import load_config
from playfilo.workspace.layout import SHARED
from playfilo.workspace.snapshot import FILE, SnapshotError, Version
from playfilo.workspace.snapshot_store import SnapshotStore
from playfilo.workspace.upkeep import collect, discard, purge, verify
from playfilo.workspace.workspace import Workspace
from tests.support.trees import open_workspace, repository, texts, travel, write

SECRET = "hunter2-0123456789"


def holds_secret(content):
    return SECRET.encode() in content


def traces(home):
    """Every place that has the secret: names, raw files, and objects in whatever form git keeps them."""
    found = [
        path for path in home.rglob("*") if SECRET in str(path) or (path.is_file() and holds_secret(path.read_bytes()))
    ]
    objects = (each for snapshot_store in SnapshotStore.all(load_config()) for each in snapshot_store.objects())
    return found + [name for name, _, content in objects if holds_secret(content)]


def loose_object(content):
    blob = Version.of(FILE, content).blob
    return SnapshotStore(load_config(), SHARED).folder / "objects" / blob[:2] / blob[2:]


@pytest.mark.parametrize("damage", [None, b"", b"junk", zlib.compress(b"blob 1\0x")])
def test_verify_names_missing_and_damaged_snapshots_and_discard_heals(project, damage):
    workspace, config = open_workspace(project), load_config()
    write(project, {"a": "1"})
    whole = workspace.snapshot()
    write(project, {"a": "2"})
    hurt = workspace.snapshot()
    absent = hurt.id[:-40] + "0" * 40
    assert verify(config, [whole.id, hurt.id, absent, "junk"]) == {absent: "missing", "junk": "missing"}

    loose_object(b"2").unlink()
    if damage is not None:
        loose_object(b"2").write_bytes(damage)
    assert verify(config, [whole.id, hurt.id]) == {hurt.id: "damaged"}
    discard(config, [hurt.id])
    assert workspace.snapshot() == hurt
    assert verify(config, [whole.id, hurt.id]) == {}


def test_collect_frees_only_what_is_neither_live_nor_young(project):
    workspace, config = open_workspace(project), load_config()
    write(project, {"a": random.Random(0).randbytes(500_000)})
    dead = workspace.snapshot()
    write(project, {"a": "live"})
    live = workspace.snapshot()
    assert collect(config, {live.id}).removed == 0

    collected = collect(config, {live.id}, grace_seconds=0)
    assert (collected.kept, collected.removed) == (1, 1)
    assert collected.bytes_before - collected.bytes_after > 450_000
    assert verify(config, [dead.id, live.id]) == {dead.id: "missing"}
    write(project, {"a": "later"})
    with pytest.raises(SnapshotError, match="deleted"):
        travel(workspace, dead)
    travel(workspace, live)
    assert texts(project) == {"a": "live"}


def test_a_sweep_keeps_what_any_work_tree_needs_while_others_take_snapshots(project):
    config, taken = load_config(), []

    def work(name):
        write(project / name, {"same": "in both"})
        workspace = open_workspace(project / name)
        for step in range(8):
            write(project / name, {"a": str(step % 3)})
            taken.append(workspace.snapshot().id)

    with ThreadPoolExecutor() as pool:
        workers = [pool.submit(work, name) for name in ("one", "two")]
        while not all(worker.done() for worker in workers):
            collect(config, set(taken))
    assert [worker.result() for worker in workers] == [None, None] and verify(config, taken) == {}
    second = {name for name in taken if name.startswith(SnapshotStore.of_work_tree(config, project / "two").key)}
    assert collect(config, second, grace_seconds=0).removed == 3 and verify(config, second) == {}


def test_collect_spares_the_snapshots_of_another_store(project):
    config = load_config()
    write(project, {str(n): str(n) for n in range(120)})  # Enough to be packed.
    theirs = Workspace(config, project, store="other.db").snapshot()
    assert collect(config, set(), "playfilo.db", grace_seconds=0).removed == 0
    assert collect(config, set(), "other.db", grace_seconds=0).removed == 1
    assert verify(config, [theirs.id]) == {theirs.id: "missing"}
    assert not list(SnapshotStore.of_snapshot(config, theirs.id).objects())


def test_a_purged_secret_is_gone_and_its_files_count_as_skipped_for_ever(project, home):
    workspace, config = open_workspace(project), load_config()
    repository(project, {"code": "1", "settings": "clean", ".gitignore": "*.log"})
    clean = workspace.snapshot()
    secrets = {"settings": f"key={SECRET}", f"{SECRET}/a": "x", f"{SECRET}.log": "x", "copy": SECRET}
    write(project, secrets | {"code": "2", ".git/info/exclude": f"{SECRET}.tmp"})
    write(project, {f"many/{n}": str(n) for n in range(120)})  # Enough to be packed, and to enter the index.
    repository(project / f"nested-{SECRET}", {"a": "x"})
    tainted = workspace.snapshot()
    assert purge(config, holds_secret, dry_run=True) == 1
    assert traces(home)

    assert purge(config, holds_secret) == 1
    assert traces(home) == []
    assert purge(config, holds_secret) == 0
    assert verify(config, [clean.id, tainted.id]) == {}

    secrets |= {"later": SECRET, f"nested-{SECRET}/a": "x"}
    write(project, secrets)
    travel(workspace, clean, holds_secret=holds_secret)
    assert texts(project) == secrets | {"code": "1", ".gitignore": "*.log"}
    write(project, {"settings": "rotated"})
    travel(workspace, tainted, holds_secret=holds_secret)
    assert (texts(project)["code"], texts(project)["settings"]) == ("2", "rotated")
    assert traces(home) == []


def test_only_new_and_changed_files_are_searched_for_secrets(project):
    asked = []
    write(project, {"same": "same bytes", "key": SECRET})
    workspace = open_workspace(project)
    workspace.snapshot(holds_secret)
    write(project, {"new": "new bytes"})
    snapshot = workspace.snapshot(lambda content: asked.append(content) or holds_secret(content))
    assert snapshot.left_out == {"key": "secret"}
    assert b"new bytes" in asked
    assert not {b"same bytes", SECRET.encode()} & set(asked)
