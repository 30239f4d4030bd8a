"""A project's sessions and snapshots follow it through moves, to its work trees and to its clones."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from playfilo import PlayfiloError, open_history
from playfilo.agent.events import Notice
from playfilo.config import load_config
from playfilo.memory.projects import project_at
from playfilo.memory.projects.matching import is_same_repository
from playfilo.store import folders
from playfilo.store.folders import Folder
from playfilo.store.opening import open_store
from playfilo.workspace.repository.identity import plain_address
from playfilo.workspace.snapshot import Version
from tests.support.director import directed
from tests.support.graphs import sql, write_lock
from tests.support.running import playfilo
from tests.support.trees import git, open_workspace, repository, state, texts, write
from tests.support.whole import problems

ORIGIN = "git@example.invalid:team/shop.git"


@pytest.fixture
def shop(project):
    repository(project / "shop", {"a": "start\n", ".gitignore": ".env\n"})
    return project / "shop"


def clone(source, name, origin, *options):
    git(source.parent, "clone", "-q", *options, source.as_uri(), name)
    git(source.parent / name, "remote", *(("set-url", "origin", origin) if origin else ("remove", "origin")))
    return source.parent / name


def name_of(folder):
    with open_store(load_config(), create=True) as store:
        return project_at(store, folder)


def ids(folder):
    with open_history(cwd=folder) as history:
        return {session.id for session in history.sessions()}


def said(run):
    return "\n".join(notice.text for notice in run.seen(Notice))


def told(run):
    return [message.text for message in run.last_request.messages if "working folder is now" in message.text]


async def test_after_a_move_the_session_goes_on_the_model_is_told_and_old_nodes_restore(shop):
    write(shop, {".env": "before"})
    async with directed(cwd=shop) as first:
        start = await first.prompt([first.call("read", path=".env")])
        await first.prompt([first.call("write", path=".env", content="after")], [first.call("bash", command="rm a")])
        assert not told(first)
    store = shop.rename(shop.with_name("store"))
    before = state(store / ".git", with_git=True)
    assert ids(store) == {first.agent.session_id}
    async with directed(cwd=store, continue_latest=True) as run:
        await run.prompt()
        await run.prompt()
        (note,) = told(run)
        assert f"now {store}. It was {shop} " in note and run.agent.session_id == first.agent.session_id
        await run.jump(start, "restore")
        assert texts(store) == {"a": "start\n", ".gitignore": ".env\n", ".env": "before"}
        await run.prompt()
        assert len(told(run)) == 1, "the jump left the first note behind"
    assert state(store / ".git", with_git=True) == before and problems() == []


async def test_a_new_repository_at_the_old_path_is_another_project(shop):
    async with directed(cwd=shop) as old:
        node = await old.prompt()
    store = shop.rename(shop.with_name("store"))
    repository(shop, {"other": ""})
    async with directed(cwd=shop, continue_latest=True) as new:
        await new.prompt()
    assert (ids(store), ids(shop)) == ({old.agent.session_id}, {new.agent.session_id})
    async with directed(cwd=store, continue_latest=True) as run:
        assert run.agent.head == node


@pytest.mark.parametrize(
    "spellings",
    [
        [
            ORIGIN,
            "https://example.invalid/team/shop",
            "https://me:a-token@Example.invalid:443/Team/Shop.git/",
            "ssh://git@example.invalid:2222/team/shop.git",
            "example.invalid:/team/shop",
            "git://www.example.invalid/team//sh%6Fp",
        ],
        ["/srv/git/shop.git", "file:///srv/git/shop.git/", "../git/shop", "/srv/git/shop/.git"],
        ["git@ssh.dev.azure.com:v3/org/team/shop", "https://org@dev.azure.com/org/team/_git/shop"],
    ],
)
def test_an_origin_is_the_same_however_it_is_spelled(spellings):
    (address,) = {plain_address(spelling, Path("/srv/work")) for spelling in spellings}
    assert address not in {plain_address(other, Path()) for other in ("example.invalid:ann/shop", "/srv/git/Shop")}


def test_clones_are_one_project_and_copies_of_a_template_are_not(shop, home):
    git(shop, "commit", "--allow-empty", "-m", "Second")
    git(shop, "remote", "add", "origin", ORIGIN)
    git(shop, "config", "--global", "url.https://example.invalid/.insteadOf", "ex:")
    same = [clone(shop, "second", "https://me:a-token@example.invalid/team/shop"), clone(shop, "alias", "ex:team/shop")]
    same.append(clone(shop, "shallow", ORIGIN, "--depth=1"))
    git(same[0], "checkout", "--orphan", "pages")
    git(same[0], "commit", "-m", "Pages")
    repository(unrelated := shop.with_name("unrelated"), {"x": ""})
    git(unrelated, "remote", "add", "origin", ORIGIN)
    others = [
        unrelated,
        clone(shop, "fork", "example.invalid:ann/shop"),
        clone(shop, "one", None),
        clone(shop, "two", None),
    ]
    names = [name_of(folder) for folder in (shop, *others)]
    assert len(set(names)) == 5 and {name_of(folder) for folder in same} == {names[0]}
    assert [name_of(folder) for folder in (shop, *others)] == names
    assert "a-token" not in repr(sql(home, "SELECT * FROM pf_folders"))


def test_a_copy_is_not_taken_for_a_move_once_the_first_is_deleted(shop):
    first = name_of(shop)
    copy = shutil.copytree(shop, shop.with_name("copy"))
    shutil.rmtree(shop)
    assert name_of(copy) != first


def test_a_move_to_another_device_is_known_by_when_the_repository_was_made(shop):
    old = Folder("p", str(shop / "gone"), "1", "1:1", device="1", made="7", root="abc")
    new = Folder("", "/mnt/shop", "2", "2:2", device="2", made="7", root="abc")
    assert is_same_repository(old, new)
    assert not is_same_repository(old, new._replace(made="8"))
    assert not is_same_repository(old._replace(path=str(shop)), new)


def test_a_clone_of_a_template_that_has_got_its_own_origin_draws_in_no_other(shop):
    first = name_of(mine := clone(shop, "mine", ORIGIN))
    git(mine, "remote", "set-url", "origin", "example.invalid:ann/mine")
    assert name_of(clone(shop, "next", ORIGIN)) != first == name_of(mine)


async def test_a_project_stays_itself_from_plain_folder_to_pushed_repository(project):
    write(folder := project / "new", {"a": ""})
    async with directed(cwd=folder) as run:
        await run.prompt()
    for step in (["init"], ["add", "a"], ["commit", "-m", "First"], ["remote", "add", "origin", ORIGIN]):
        git(folder, *step)
        assert ids(folder) == {run.agent.session_id}
    assert ids(clone(folder, "second", ORIGIN)) == {run.agent.session_id}


@pytest.mark.parametrize("leave", [shutil.rmtree, lambda folder: folder.rename(folder.with_name("away"))])
def test_a_project_that_began_as_a_plain_folder_does_not_take_the_next_repository_at_its_path(shop, leave):
    git(shop, "remote", "add", "origin", ORIGIN)
    write(folder := shop.with_name("new"), {"x": ""})
    first, shops = name_of(folder), name_of(shop)
    repository(folder, {"x": ""})
    assert name_of(folder) == first
    leave(folder)
    assert name_of(clone(shop, "new", ORIGIN)) == name_of(shop) == shops
    with open_store(load_config()) as store:
        assert len(folders.of_project(store, first)) == 2, "the two projects were made one"


@pytest.mark.parametrize("kind", ["clone", "work tree"])
async def test_a_nodes_files_are_compared_and_restored_in_another_tree_and_stored_once(shop, home, kind):
    git(shop, "remote", "add", "origin", ORIGIN)
    other = clone(shop, "other", ORIGIN) if kind == "clone" else shop.with_name("other")
    if kind == "work tree":
        git(shop, "worktree", "add", other)
    write(shop, {".env": "first tree's", "only-here": "1"})
    write(other, {"only-there": "2"})
    async with directed(cwd=shop) as first:
        await first.prompt([first.call("read", path=".env")], [first.call("write", path=".env", content="changed")])
        node = await first.shell("echo one > a")
    assert "-one\n+start\n" in playfilo("diff", node, cwd=other).stdout
    async with directed(cwd=other, continue_latest=True) as run:
        assert (run.agent.session_id == first.agent.session_id) == (kind == "clone")
        assert ("other work trees" in said(run)) == (kind == "work tree")
        assert "only-there" in await run.jump(node, "restore") and "only-there" in texts(other), "it is not the model's"
        await run.agent.rewind(node, files=True)
    assert texts(other) == {"a": "one\n", ".gitignore": ".env\n", "only-here": "1"}
    blob = Version.of("", b"start\n").blob
    assert len(list(home.glob(f"snapshots/*/objects/{blob[:2]}/{blob[2:]}"))) == 1


async def test_files_taken_in_another_projects_folder_are_not_restored_here(shop):
    repository(elsewhere := shop.with_name("elsewhere"), {"x": ""})
    async with directed(cwd=shop) as run:
        await run.prompt()
    async with directed(cwd=elsewhere, session=run.agent.session_id) as run:
        there = await run.prompt()
    async with directed(cwd=shop, continue_latest=True) as run:
        with pytest.raises(PlayfiloError, match="another project"):
            await run.agent.rewind(there, files=True)


async def test_a_moved_linked_work_tree_goes_on_with_its_branchs_session(shop):
    git(shop, "worktree", "add", "-b", "feature", old := shop.with_name("old"))
    async with directed(cwd=old) as first:
        await first.prompt()
    git(shop, "worktree", "move", old, new := shop.with_name("new"))
    async with directed(cwd=new, continue_latest=True) as run:
        assert run.agent.session_id == first.agent.session_id


@pytest.mark.parametrize("noted", [True, False], ids=["format 2", "format 1"])
async def test_a_plain_folder_that_was_moved_is_named_and_can_be_linked(project, home, noted):
    write(notes := project / "my notes", {"a": "start"})
    write(deleted := project / "far" / "deleted", {"x": ""})
    async with directed(cwd=notes) as first:
        start = await first.prompt()
        await first.shell("echo one > a")
    async with directed(cwd=deleted) as run:
        await run.prompt()
    shutil.rmtree(deleted)
    if not noted:
        sql(home, "DELETE FROM pf_folders")
        sql(home, "DELETE FROM pf_session_places")
    moved = notes.rename(project / "moved")
    async with directed(cwd=moved, continue_latest=True) as run:
        assert f"no session to continue in {moved}" in said(run) and f"playfilo project link '{notes}'" in said(run)
    assert "No session was recorded" in playfilo("project", "link", "../typo", cwd=moved, code=1).stderr
    assert "gained 1 session" in playfilo("project", "link", "../my notes/", cwd=moved).stdout
    assert "already" in playfilo("project", "link", notes, cwd=moved).stdout
    assert f"{notes}  (moved)" in playfilo("project", cwd=moved).stdout
    async with directed(cwd=moved, continue_latest=True) as run:
        await run.jump(start, "restore")
    assert (run.agent.session_id, texts(moved)) == (first.agent.session_id, {"a": "start"})
    notes.mkdir()
    assert ids(notes) == set()


async def test_format_1s_clones_become_one_project_which_its_running_processes_cannot_split(shop, home):
    git(shop, "remote", "add", "origin", ORIGIN)
    second, sessions = clone(shop, "second", ORIGIN), {}
    for folder in (shop, second):
        async with directed(cwd=folder) as run:
            await run.prompt()
        sessions[run.agent.session_id] = str(folder)

    def as_format_1_writes():
        for session, path in sessions.items():
            sql(home, f"UPDATE pf_sessions SET project = '{path}' WHERE id = '{session}'")

    as_format_1_writes()
    sql(home, "DELETE FROM pf_folders")
    assert ids(shop.parent) == set()
    store = shop.rename(shop.with_name("store"))
    assert ids(store) == sessions.keys()
    as_format_1_writes()
    assert ids(second) == sessions.keys()


def test_reading_starts_git_once_for_a_folder_and_waits_for_no_writer(shop, home, monkeypatch):
    name_of(shop.parent)
    with write_lock(home):
        assert name_of(shop) == str(shop)
    name_of(shop)
    git(shop, "commit", "--allow-empty", "-m", "Second")
    monkeypatch.setattr(subprocess, "Popen", None)
    assert ids(shop) == set()


def test_a_git_inside_the_project_is_never_started(shop, monkeypatch):
    write(shop, {".venv/bin/git": f"#!{sys.executable}\nopen({str(shop.parent / 'ran')!r}, 'w')\n"})
    (shop / ".venv/bin/git").chmod(0o755)
    monkeypatch.chdir(Path.home())
    monkeypatch.setenv("PATH", os.pathsep.join([str(shop / ".venv/bin"), ".venv/bin", os.environ["PATH"]]))
    name_of(shop)
    assert open_workspace(shop).snapshot().git_head and not (shop.parent / "ran").exists()
