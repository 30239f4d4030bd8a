import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from playfilo.config import load_config
from playfilo.workspace.bulky_folders import heaviest
from playfilo.workspace.diff import changes, diffs, tree_changes
from playfilo.workspace.project import main_folder_of
from playfilo.workspace.snapshot import SnapshotError
from playfilo.workspace.snapshot_store import SnapshotStore
from playfilo.workspace.workspace import Workspace
from tests.support.needs import need
from tests.support.trees import git, open_workspace, repository, state, texts, travel, write


def held(snapshot):
    snapshot_store = SnapshotStore.of_snapshot(load_config(), snapshot.id)
    return {change.path for change in tree_changes(snapshot_store, None, snapshot.commit)}


def test_the_same_files_make_the_same_snapshot(project):
    write(project, {"a": "1"})
    workspace = open_workspace(project)
    first = workspace.snapshot()
    write(project, {"a": "2"})
    assert workspace.snapshot().id != first.id
    write(project, {"a": "1"})
    assert open_workspace(project).snapshot() == first


def test_the_users_git_settings_neither_change_bytes_nor_run_nor_get_written(project, tmp_path, monkeypatch):
    ran, program = tmp_path / "ran", tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch {ran}\n")
    program.chmod(0o755)
    repository(project, {"crlf.txt": "a\r\nb\n$Id$", "run": "x", "kept.log": "1", ".gitignore": "*.log"})
    write(project, {".gitattributes": "* text eol=lf ident filter=x diff=x working-tree-encoding=UTF-16\n"})
    for hook in ("post-index-change", "reference-transaction"):
        shutil.copy(program, project / ".git" / "hooks" / hook)
    settings = {"core.autocrlf": "true", "core.fileMode": "false", "core.symlinks": "false"}
    settings |= dict.fromkeys(["core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.x.textconv"], str(program))
    for name, value in settings.items():
        git(project, "config", name, value)
        git(project, "config", "--global", name, value)
    monkeypatch.setenv("GIT_DIR", str(project / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(project / ".git" / "index"))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(project / ".git" / "objects"))
    monkeypatch.setenv("GIT_EXTERNAL_DIFF", str(program))
    (project / "run").chmod(0o755)
    (project / "link").symlink_to("run")
    before = state(project, with_git=True)

    workspace = open_workspace(project)
    start = workspace.snapshot()
    write(project, {"crlf.txt": "a\nb\n$Id$", "kept.log": "2"})
    (project / "run").chmod(0o644)
    (project / "link").unlink()
    assert len(diffs(load_config(), start.id, workspace.snapshot().id)) == 4
    travel(workspace, start)

    assert state(project, with_git=True) == before
    assert not ran.exists()


def test_ignore_rules_are_those_of_the_users_git(project):
    repository(project, {".gitignore": "*.log\nbuild/\n!wanted.tmp\n", "kept.log": "", "build/deep/kept": ""})
    write(project, {".git/info/exclude": "\ufeffmine\r\n", "sub/.gitignore": "inner\n"})
    write(Path.home(), {".config/git/ignore": "*.tmp"})
    names = ["a.log", "build/out", "build/deep/out", "mine", "sub/inner", "inner", "a.tmp", "wanted.tmp"]
    write(project, dict.fromkeys(names, ""))
    expected = set(git(project, "ls-files", "-co", "--exclude-standard").decode().split())
    assert {"kept.log", "build/deep/kept", "wanted.tmp"} < expected
    workspace = open_workspace(project)
    assert held(workspace.snapshot()) == held(workspace.snapshot()) == expected

    write(Path.home(), {"other": "inner\n"})
    git(project, "config", "--global", "core.excludesFile", "~/other")
    assert held(open_workspace(project).snapshot()) == expected - {"inner"} | {"a.tmp"}


@pytest.mark.parametrize("rules", [".gitignore", ".git/info/exclude", "data/.gitignore"])
def test_a_held_file_that_becomes_ignored_is_left_out_and_comes_back(project, rules):
    git(project, "init", "-q")
    write(project, {"data/a.csv": "1"})
    workspace = open_workspace(project)
    assert "data/a.csv" in held(workspace.snapshot()) & held(workspace.snapshot())
    write(project, {rules: "*.csv\n.gitignore\n"})
    assert workspace.snapshot().left_out["data/a.csv"] == "ignored"
    assert not held(workspace.snapshot())
    write(project, {rules: ".gitignore\n"})
    assert held(workspace.snapshot()) == {"data/a.csv"}


def test_nested_repositories_and_submodules_travel_but_their_git_dirs_do_not(project, tmp_path):
    repository(tmp_path / "library", {"lib.py": "1", "tracked.log": "1"})
    repository(project, {"main.py": "1", ".gitignore": "*.log\n"})
    git(project, "submodule", "add", "-q", str(tmp_path / "library"), "vendor/library")
    repository(project / "nested", {"n.py": "1"})
    repository(project / "nested" / "deeper", {"d.py": "1"})
    git(project, "init", "-q", "empty")
    before = state(project, with_git=True)
    workspace = open_workspace(project)
    start = workspace.snapshot()

    names = ["vendor/library/lib.py", "vendor/library/tracked.log", "nested/deeper/d.py", "nested/new", "empty/new"]
    write(project, dict.fromkeys(names, "2"))
    (project / "nested" / "n.py").unlink()
    travel(workspace, start)
    assert state(project, with_git=True) == before


def test_a_file_that_became_a_repository(project):
    write(project, {"thing": "file"})
    workspace = open_workspace(project)
    start = workspace.snapshot()
    (project / "thing").unlink()
    repository(project / "thing", {"inner": "1"})
    later = workspace.snapshot()
    assert held(later) == {"thing/inner"}
    assert travel(workspace, start).left_alone.keys() == {"thing"}
    travel(workspace, later)
    assert git(project / "thing", "status", "--porcelain") == b""


def test_linked_work_trees_have_their_own_snapshots_and_share_the_excludes(project):
    repository(project, {"a": "1"})
    write(project, {".git/info/exclude": "private\n"})
    git(project, "worktree", "add", "-q", "trees/second")
    write(project, {"trees/second/private": ""})
    main, second = open_workspace(project), open_workspace(project / "trees" / "second")
    assert main_folder_of(second.root) == main_folder_of(project / "trees") == project
    assert main.snapshot().left_out == {"trees/second": "work tree"}
    assert held(second.snapshot()) == {"a"}
    write(project, {"trees/second/a": "2"})
    travel(main, second.snapshot())
    assert (project / "a").read_text() == "2"


@pytest.mark.skipif(sys.platform == "darwin", reason="APFS takes only UTF-8 names")
def test_names_that_are_not_utf8(project):
    name = os.fsdecode(b"caf\xe9")
    write(project, {name: "1", ".gitignore": "*.o", f"{name}.o": ""})
    workspace = open_workspace(project)
    start = workspace.snapshot()
    (project / name).unlink()
    assert travel(workspace, start).changes[0].path == name
    assert texts(project)[name] == "1"
    assert start.leaves_out(f"{name}.o")


def test_what_git_cannot_hold_is_left_out(project):
    write(project, {"pipe": "a file at first", "a": "1"})
    workspace = open_workspace(project)
    start = workspace.snapshot()
    (project / "pipe").unlink()
    os.mkfifo(project / "pipe")
    (project / ".gitmodules").symlink_to("a")
    assert workspace.snapshot().left_out == {"pipe": "special", ".gitmodules": "special"}
    assert travel(workspace, start).left_alone.keys() == {"pipe"}


def test_large_files_and_crowded_folders_are_skipped_and_named(project):
    write(project, {"src/a.py": "1", "grows": "1", "big.bin": bytes(2001)})
    write(project, {f"src/data[1]/{n % 3}/{n}": "" for n in range(30)})
    workspace = open_workspace(project, max_file_mb=0.002, max_new_files=10)
    assert held(workspace.snapshot()) == {"src/a.py", "grows"}
    write(project, {"grows": bytes(3000)})
    snapshot = workspace.snapshot()
    assert held(snapshot) == {"src/a.py"}
    assert workspace.new_gaps(snapshot) == [
        "Snapshots skip big.bin, grows: larger than 0.002 MB (snapshots.max_file_mb).",
        "Snapshots skip src/data[1]: too much at once (snapshots.max_new_files, snapshots.max_new_mb).",
    ]
    assert workspace.new_gaps(snapshot) == []
    shutil.rmtree(project / "src" / "data[1]")
    assert "crowded" not in workspace.snapshot().left_out.values()


def test_a_heavy_folder_is_skipped(project):
    write(project, {"a.py": "1"} | {f"photos/{n}": bytes(500) for n in range(5)})
    assert open_workspace(project, max_new_mb=0.001).snapshot().left_out == {"photos": "crowded"}


def test_as_little_as_possible_counts_as_crowded():
    assert heaviest({"a": 5, "b/c": 5}, 10) == []
    assert heaviest({"a": 9, "b": 8, "c": 1, "d/e": 2}, 5) == ["a", "b"]
    assert heaviest({"d/x/1": 9, "d/y/1": 9, "e": 1}, 5) == ["d"]


def test_unreadable_files_and_folders_are_skipped(project):
    write(project, {"open": "", "shut": "", "vault/a": "", "was-open/a": ""})
    open_workspace(project).snapshot()
    write(project, {"new-shut": ""})
    script = (
        "from pathlib import Path; from playfilo.config import load_config\n"
        "from playfilo.workspace.workspace import Workspace\n"
        "print(*sorted(Workspace(load_config(), Path.cwd()).snapshot().left_out.items()))"
    )
    as_user = []
    if os.geteuid() == 0:
        as_user = [need(shutil.which("setpriv"), "setpriv"), "--bounding-set=-all", "--inh-caps=-all"]
    closed = ["new-shut", "shut", "was-open"]
    write(project, {"shut": "changed"})
    for name in closed:
        (project / name).chmod(0)
    output = subprocess.run([*as_user, sys.executable, "-c", script], capture_output=True, text=True)
    for name in closed:
        (project / name).chmod(0o700)
    assert output.stdout.strip() == " ".join(str((name, "unreadable")) for name in closed), output.stderr


def test_our_own_files_in_the_project_are_left_out(project, monkeypatch):
    monkeypatch.setenv("PLAYFILO_HOME", str(project / "state"))
    write(project, {".gitignore": "!state\n", "talk.jsonl": "{}"})
    snapshot = open_workspace(project).snapshot(ours=[project / "talk.jsonl"])
    assert snapshot.left_out == {"state": "ours", "talk.jsonl": "ours"}
    assert held(snapshot) == {".gitignore"}


def test_an_ignored_working_folder_is_named(project):
    write(project, {".gitignore": "scratch", "scratch/a": ""})
    workspace = open_workspace(project, project / "scratch")
    assert "working folder" in workspace.new_gaps(workspace.snapshot())[0]


def test_no_snapshots_of_the_home_folder_or_without_git(project, home):
    with pytest.raises(SnapshotError, match=r"snapshots\.home_folder"):
        open_workspace(Path.home()).snapshot()
    with pytest.raises(SnapshotError, match="not on the PATH"):
        Workspace(load_config(home, {"PATH": str(project)}), project).snapshot()
    assert open_workspace(Path.home(), home_folder=True).snapshot().left_out == {".playfilo": "ours"}


def test_the_vault_is_private(project, home):
    write(project, {"a": "1"})
    open_workspace(project).snapshot()
    assert not [path for path in home.rglob("*") if path.stat().st_mode & 0o077]


def test_sessions_take_turns(project):
    def work(number):
        write(project, {str(number): "x"})
        return str(number) in held(open_workspace(project).snapshot())

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))


def test_a_held_lock_times_out(project):
    workspace = open_workspace(project, timeout_seconds=0.05)
    with (
        SnapshotStore.of_work_tree(load_config(), project).locked(1),
        pytest.raises(SnapshotError, match="Another Playfilo"),
    ):
        workspace.snapshot()


@pytest.mark.parametrize("name", ["index.lock", "refs/heads/import.lock", "index", "refs/heads/baseline"])
def test_stale_locks_and_a_damaged_cache_heal(project, name):
    write(project, {"a": "1"})
    start = open_workspace(project).snapshot()
    write(SnapshotStore.of_snapshot(load_config(), start.id).folder, {name: "junk"})
    repository(project / "nested", {"b": "2"})
    later = open_workspace(project).snapshot()
    assert [(change.path, change.kind) for change in changes(load_config(), start.id, later.id)] == [
        ("nested/b", "added")
    ]
