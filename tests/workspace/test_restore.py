import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from playfilo.config import load_config
from playfilo.workspace.diff import diffs
from playfilo.workspace.snapshot import SnapshotError
from playfilo.workspace.snapshot_store import SnapshotStore
from tests.support.needs import ROOT
from tests.support.trees import git, open_workspace, plan, restoring, state, texts, travel, write

OLD = {"a": "old", "gone/b": "old", "swap": "old", "z": "old"}
NEW = {"a": "new", "added/c": "new", "swap/d": "new", "z": "new"}

# Dies at the given write, rename or deletion in the project, or after the last.
DYING_RESTORE = """
import itertools, os, signal, sys
from pathlib import Path
from playfilo.config import load_config
from playfilo.workspace.workspace import Workspace
from tests.support.trees import plan, restoring

steps = itertools.count()
def die(event, arguments):
    if event in ("os.rename", "os.remove", "os.rmdir") and arguments[-1] != -1 and next(steps) == int(sys.argv[3]):
        os.kill(os.getpid(), signal.SIGKILL)
workspace = Workspace(load_config(), Path.cwd())
planned = plan(workspace, *sys.argv[1:3])
sys.addaudithook(die)
with restoring(workspace, planned, "ticket"):
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def ends(project):
    """A workspace that holds NEW, and snapshots of NEW and OLD."""
    workspace = open_workspace(project)
    write(project, OLD)
    old = workspace.snapshot()
    shutil.rmtree(project / "gone")
    (project / "swap").unlink()
    write(project, NEW)
    return workspace, workspace.snapshot(), old


def die_restoring(present, target, step):
    done = subprocess.run(
        [sys.executable, "-c", DYING_RESTORE, present.id, target.id, str(step)],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
    )
    assert done.returncode == -signal.SIGKILL


@pytest.mark.parametrize("step", [1, 2, 5, 99])
def test_a_killed_restore_is_undone_at_the_next_start(project, ends, step):
    workspace, new, old = ends
    die_restoring(new, old, step)
    assert workspace.recover(lambda ticket: False).edited_since == []
    assert texts(project) == NEW
    assert workspace.recover(lambda ticket: False) is None


def test_a_killed_restore_stands_if_its_ticket_was_recorded(project, ends):
    workspace, new, old = ends
    die_restoring(new, old, 99)
    assert workspace.recover(lambda ticket: ticket == "ticket") is None
    assert texts(project) == OLD
    travel(workspace, new)
    assert texts(project) == NEW


def test_recovery_keeps_what_was_edited_after_the_crash(project, ends):
    workspace, new, old = ends
    die_restoring(new, old, 99)
    write(project, {"a": "mine"})
    assert workspace.recover(lambda ticket: False).edited_since == ["a"]
    assert texts(project) == NEW | {"a": "mine"}


def test_a_restore_that_the_release_left_unsettled_is_not_guessed_at(project, ends):
    workspace, new, old = ends
    travel(workspace, old)
    journal = {"present": new.id, "target": old.id, "ticket": "ticket"}
    SnapshotStore.of_snapshot(load_config(), new.id).journal.write_text(json.dumps(journal))
    assert not workspace.recover(lambda ticket: False).was_taken_back
    assert (texts(project), workspace.has_unsettled_restore) == (OLD, False)


def test_a_failure_to_record_the_move_undoes_the_restore(project, ends):
    workspace, new, old = ends
    with pytest.raises(KeyError), restoring(workspace, plan(workspace, new.id, old.id)):
        assert texts(project) == OLD
        raise KeyError
    assert texts(project) == NEW


def test_an_edit_after_the_snapshot_is_never_overwritten(project, ends):
    workspace, new, old = ends
    planned = plan(workspace, new.id, old.id)
    write(project, {"z": "mine"})
    with pytest.raises(SnapshotError, match="z changed during"), restoring(workspace, planned):
        pass
    assert texts(project) == NEW | {"z": "mine"}


def test_nothing_is_destroyed_that_the_vault_could_not_give_back(project, ends):
    workspace, new, old = ends
    planned = plan(workspace, new.id, old.id)
    blob = planned.changes[0].old.blob
    (SnapshotStore(load_config(), "shared").folder / "objects" / blob[:2] / blob[2:]).unlink()
    with pytest.raises(SnapshotError, match="damaged"), restoring(workspace, planned):
        pass
    assert texts(project) == NEW


@pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="Needs files in memory.")
def test_snapshots_can_be_read_on_a_full_disk(ends, monkeypatch):
    workspace, new, old = ends
    monkeypatch.setattr("tempfile.TemporaryFile", lambda dir: open("/dev/full", "w+b"))  # noqa: PTH123, SIM115
    changes = workspace.compare([(old.id, new.id)])[old.id, new.id].changes
    assert {change.path for change in changes} == OLD.keys() | NEW.keys()


def test_files_left_out_at_either_end_are_left_alone(project):
    workspace = open_workspace(project, max_file_mb=0.0001)
    write(project, {".gitignore": ".env\nout/\n", ".env": "1", "out/a": "1", "notes": "1", "shrinks": "x" * 200})
    write(project, {"grows": "1"})
    start = workspace.snapshot()
    later = {".env": "2", "out/a": "2", "out/b": "2", "notes": "2", "shrinks": "2", "grows": "x" * 200}
    write(project, later | {".gitignore": "notes\n"})
    planned = travel(workspace, start)
    assert texts(project) == later | {".gitignore": ".env\nout/\n"}
    assert set(planned.left_alone) == set(later)
    assert [each.change.path for each in diffs(load_config(), planned.evidence.present.id, start.id)] == [".gitignore"]


def test_a_folder_with_ignored_files_does_not_give_way(project):
    write(project, {".gitignore": "*.o", "thing": "file"})
    workspace = open_workspace(project)
    start = workspace.snapshot()
    (project / "thing").unlink()
    write(project, {"thing/deep/a.o": "kept"})
    assert travel(workspace, start).left_alone.keys() == {"thing"}
    assert texts(project)["thing/deep/a.o"] == "kept"


@pytest.mark.parametrize("when", ["before the snapshot", "ignored", "after the plan"])
def test_a_restore_never_goes_through_a_symlink(project, tmp_path, when):
    outside = tmp_path / "outside"
    write(outside, {"b": "theirs"})
    write(project, {"folder/a": "1", "folder/b": "1"})
    workspace = open_workspace(project)
    start = workspace.snapshot()
    shutil.rmtree(project / "folder")
    if when == "after the plan":
        planned = plan(workspace, workspace.snapshot().id, start.id)
        (project / "folder").symlink_to(outside)
        with pytest.raises(SnapshotError, match="Cannot restore folder/a"), restoring(workspace, planned):
            pass
    else:
        write(project, {".gitignore": "folder" if when == "ignored" else ""})
        (project / "folder").symlink_to(outside)
        travel(workspace, start)
    assert (project / "folder").is_symlink() == (when != "before the snapshot")
    assert texts(outside) == {"b": "theirs"}


def test_a_hard_link_outside_is_not_changed_and_a_private_file_stays_private(project, tmp_path):
    write(project, {"key": "1"})
    (project / "key").chmod(0o600)
    workspace = open_workspace(project)
    start = workspace.snapshot()
    write(project, {"key": "2"})
    os.link(project / "key", tmp_path / "twin")
    travel(workspace, start)
    assert ((project / "key").read_text(), (tmp_path / "twin").read_text()) == ("1", "2")
    assert (project / "key").stat().st_mode & 0o777 == 0o600


def test_emptied_folders_go_but_the_working_folder_stays(project):
    (project / "here").mkdir()
    workspace = open_workspace(project, project / "here")
    start = workspace.snapshot()
    write(project, {"here/a": "", "there/deep/a": ""})
    travel(workspace, start)
    assert list(project.rglob("*")) == [project / "here"]


def test_a_diff_applies_with_git(project):
    write(project, {"edit": "a\n-- b\n", "to link": "x", "gone": "diff --git a/x b/x\n", "run": "", "blob": b"\0a"})
    workspace = open_workspace(project)
    start = workspace.snapshot()
    write(project, {"edit": "a\n++ c\r\nd", "new\nname": "1\n", "blob": b"\0b"})
    for name in ("gone", "to link"):
        (project / name).unlink()
    (project / "to link").symlink_to("edit")
    (project / "run").chmod(0o755)
    later = state(project)
    found = diffs(load_config(), start.id, travel(workspace, start).evidence.present.id)
    assert {each.change.path: (each.change.kind, each.is_binary, *each.line_counts) for each in found} == {
        "blob": ("modified", True, 0, 0),
        "edit": ("modified", False, 2, 1),
        "gone": ("deleted", False, 0, 1),
        "new\nname": ("added", False, 1, 0),
        "run": ("modified", False, 0, 0),
        "to link": ("modified", False, 1, 1),
    }
    write(project.parent, {"patch": b"".join(each.patch for each in found if not each.is_binary)})
    git(project, "apply", "../patch")
    assert state(project) == later | {"blob": ("file", b"\0a")}
