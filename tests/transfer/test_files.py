"""`push --files` and `pull --files`, between two users with their own homes and clones."""

import json
import os
import zlib
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from playfilo import PlayfiloError
from playfilo.cli.graph.diff import diff_command
from playfilo.cli.graph.reading import sessions_command
from playfilo.cli.graph.why import blame_command, why_command
from playfilo.cli.transfer.sync import pull_command, push_command
from playfilo.cli.upkeep.forget import forget_command
from playfilo.cli.upkeep.fsck import fsck_command
from playfilo.cli.upkeep.gc import gc_command
from playfilo.cli.upkeep.project import project_command
from playfilo.config import load_config
from playfilo.store.files import StoredSnapshots
from playfilo.store.opening import open_store
from playfilo.workspace.sharing.objects import FOLDER, Commit, TreeEntry, encode_tree, make_object
from playfilo.workspace.snapshot import FILE, LINK
from tests.support.director import directed
from tests.support.trees import git, repository, state, texts, write
from tests.support.whole import problems

SECRET = "marigold-4711-trowel"


class User:
    def __init__(self, name, folder, origin):
        self.folder, self.home = folder, folder.parent / f"{name}-home"
        git(folder, "config", "user.name", name)
        git(folder, "config", "user.email", f"{name}@example.invalid")
        git(folder, "config", "remote.origin.url", origin)

    def run(self, command, *arguments, code=0, stdin=None, **environ):
        os.chdir(self.folder)  # The `project` fixture changes back.
        environ["PLAYFILO_HOME"] = str(self.home)
        done = CliRunner().invoke(command, arguments, stdin, environ, catch_exceptions=False, standalone_mode=False)
        assert (done.return_value or 0) == code, done.output
        return done.stdout + done.stderr

    def agent(self, **options):
        return directed(cwd=self.folder, home=self.home, **options)


@pytest.fixture
def team(project, tmp_path):
    repository(project, {"a": "start\n", "src/same": "same\n", ".gitignore": ".env\n"})
    git(tmp_path, "clone", "-q", project, "bobs")
    ann = User("ann", project, "git@example.invalid:team/shop.git")
    return SimpleNamespace(ann=ann, bob=User("bob", tmp_path / "bobs", "https://example.invalid/team/shop"))


@pytest.fixture
def url(tmp_path):
    return str(tmp_path / "team.db")


def pushed(url):
    """All that the store has of files, unpacked."""
    with open_store(load_config(), url) as store:
        stored = StoredSnapshots(store)
        return b"".join(content for _, _, content in stored.read(list(stored.all_kinds())))


async def test_a_colleague_finds_the_sessions_reads_the_diffs_and_goes_on_with_the_files(team, any_store_url):
    ann, bob, url = team.ann, team.bob, any_store_url
    async with ann.agent() as run:
        one = await run.shell("echo one > a; printf '\\0\\377' > blob; ln -s a link; echo x > tool; chmod +x tool")
        at_one = state(ann.folder)
        two = await run.shell("echo two > a; rm blob")
    assert "Copied 8 files of 3 snapshots" in ann.run(push_command, url, "--files")
    assert "Copied 0 files of 0 snapshots" in ann.run(push_command, url, "--files")
    async with bob.agent() as run:
        await run.prompt()
    assert "Copied 5 files of 3 snapshots" in bob.run(pull_command, url, "--files")

    commit = git(ann.folder, "rev-parse", "HEAD").decode().strip()
    listed = {each["head"]: each for each in json.loads(bob.run(sessions_command, "--json"))}
    assert (listed[two]["author"], listed[two]["base_commit"]) == ("ann <ann@example.invalid>", commit)
    assert f"by ann <ann@example.invalid> from {commit[:7]}" in bob.run(sessions_command)
    assert "-one\n+two\n" in bob.run(diff_command, one, two)
    async with bob.agent(from_node=one) as run:
        await run.agent.rewind(one, files=True)
        assert state(bob.folder) == at_one
        three = await run.shell("echo three > a")
    assert "Copied 1 file of" in bob.run(push_command, url, "--files")
    ann.run(pull_command, url, "--files")
    async with ann.agent(continue_latest=True) as run:
        assert run.agent.head != three
        await run.agent.rewind(three, files=True)
    assert state(ann.folder) == state(bob.folder) != at_one
    ann.run(gc_command, "--store", url)
    assert problems(url) == problems(home=ann.home) == problems(home=bob.home) == []


async def test_a_clone_at_the_same_path_on_another_machine_is_another_work_tree(team, url):
    ann, bob = team.ann, team.bob
    write(ann.folder, {".env": "hers"})
    write(bob.folder, {"extra": "his"})
    async with ann.agent() as run:
        one = await run.shell("echo one > a")
    ann.run(push_command, url, "--files")
    ann.folder.rename(ann.folder.with_name("away"))
    bob.folder = bob.folder.rename(ann.folder)
    bob.run(pull_command, url, "--files")
    async with bob.agent(continue_latest=True) as run:
        await run.agent.rewind(one, files=True)
    assert texts(bob.folder) == {"a": "one\n", "src/same": "same\n", ".gitignore": ".env\n"}


async def test_nodes_that_came_without_their_files_get_no_wrong_ones_and_can_get_them_later(team, url):
    ann, bob = team.ann, team.bob
    async with ann.agent() as run:

        def pull_in_mid_turn():
            ann.run(push_command, url, "--files")
            bob.run(pull_command, url, "--files")
            return [run.call("bash", command="echo two > a")]

        two = await run.prompt([run.call("bash", command="echo one > a")], pull_in_mid_turn)
    ann.run(push_command, url)
    bob.run(pull_command, url)
    with pytest.raises(PlayfiloError, match="no snapshot"):
        bob.run(diff_command, two)
    ann.run(push_command, url, "--files")
    bob.run(pull_command, url, "--files")
    assert "-two\n+start\n" in bob.run(diff_command, two)


async def test_a_fork_that_is_pushed_alone_brings_the_files_of_its_path(team, url):
    async with team.ann.agent() as run:
        one = await run.shell("echo one > a")
    async with team.ann.agent(from_node=one) as run:
        await run.shell("echo two > a")
    team.ann.run(push_command, url, run.agent.session_id, "--files")
    team.bob.run(pull_command, url, "--files")
    assert "-one\n+start\n" in team.bob.run(diff_command, one)


def writers(user):
    """Of each line of `a`: the session and the last result of its step, or else who it was."""
    lines = json.loads(user.run(blame_command, "a", "--json"))
    return [(line["session"], line["node"]) if line["node"] else line["author"] for line in lines]


async def test_sessions_that_took_turns_keep_their_lines_for_a_colleague(team, url):
    ann, bob = team.ann, team.bob
    async with ann.agent() as one, ann.agent() as other:
        for n, run in enumerate([one, other, one, other]):
            await run.shell(f"echo {n} >> a")
    hers = writers(ann)
    assert [session for session, _ in hers[1:]] == [one.agent.session_id, other.agent.session_id] * 2
    ann.run(push_command, url, "--files")
    bob.run(pull_command, url, "--files")
    for length in (5, 4):
        write(bob.folder, {"a": "".join(f"{line}\n" for line in ["start", 0, 1, 2, 3][:length])})
        assert writers(bob) == hers[:length]


async def test_a_session_that_became_two_does_not_write_its_lines_again(team, url):
    ann, bob = team.ann, team.bob
    async with ann.agent() as run:
        one = await run.shell("echo 1 >> a")
    ann.run(push_command, url, "--files")
    bob.run(pull_command, url, "--files")
    async with bob.agent(continue_latest=True) as run:
        await run.agent.rewind(one, files=True)
        await run.shell("echo his > b")
    async with ann.agent(continue_latest=True) as run:
        await run.shell("echo 2 >> a")
    write(ann.folder, {"a": "start\n1\n2\nby hand\n"})
    before = writers(ann)
    assert [session for session, _ in before[1:3]] == [run.agent.session_id] * 2
    bob.run(push_command, url, "--files")
    assert "became two" in ann.run(pull_command, url, "--files")
    assert writers(ann) == before and json.loads(ann.run(why_command, "a:2", "--json"))["attempts"] == []


async def test_users_of_one_store_exchange_files_through_it(team, postgres_url):
    async with team.ann.agent(store=postgres_url) as run:
        one = await run.shell("echo one > a")
    assert "could not be found" in team.bob.run(pull_command, postgres_url, "--files", "--store", postgres_url)
    team.ann.run(push_command, postgres_url, "--files", "--store", postgres_url)
    team.bob.run(pull_command, postgres_url, "--files", "--store", postgres_url)
    assert "-one\n+start\n" in team.bob.run(diff_command, one, "--store", postgres_url)


async def test_private_copies_keys_and_what_either_side_forgot_stay_behind(team, url):
    ann, key = team.ann, "sk-ant-0123456789abcdefghij"
    write(ann.folder, {".env": "private before", "here": SECRET, "there": "basil-0815-spade", "key": key})
    async with ann.agent() as run:
        await run.prompt([run.call("read", path=".env")], [run.call("write", path=".env", content="private after")])
    ann.run(forget_command, "--text", "--yes", stdin=SECRET)
    team.bob.run(push_command, url)
    team.bob.run(forget_command, "--text", "--yes", "--store", url, stdin="basil-0815-spade")
    assert "left out of" in ann.run(push_command, url, "--files", ANTHROPIC_API_KEY=key)
    held = pushed(url)
    assert b"start\n" in held and not [text for text in ("private", SECRET, "basil", key) if text.encode() in held]
    assert problems(url) == []


async def test_forget_reaches_what_was_pushed_and_keeps_it_from_coming_back(team, any_store_url):
    ann, bob, url = team.ann, team.bob, any_store_url
    write(ann.folder, {"deep/er/settings": f"key={SECRET}", f"{SECRET}/a": "named", f"{SECRET}.d/.env": ""})
    async with ann.agent() as run:
        one = await run.shell("echo one > a")
    ann.run(push_command, url, "--files")
    assert SECRET.encode() in pushed(url)
    assert "taken out of 2 snapshots" in bob.run(forget_command, "--text", "--yes", "--store", url, stdin=SECRET)
    async with ann.agent(continue_latest=True) as run:
        await run.shell("echo two > a")
    ann.run(push_command, url, "--files")
    assert SECRET.encode() not in pushed(url) and b"named" not in pushed(url) and problems(url) == []

    bob.run(pull_command, url, "--files")
    write(bob.folder, {"deep/er/settings": "his own"})
    async with bob.agent(continue_latest=True) as run:
        await run.agent.rewind(one, files=True)
    assert (texts(bob.folder)["a"], texts(bob.folder)["deep/er/settings"]) == ("one\n", "his own")
    bob.run(forget_command, "--session", run.agent.session_id, "--yes", "--store", url)
    assert pushed(url) == b""


@pytest.mark.parametrize("content", [zlib.compress(b"planted\n"), b"junk", None], ids=["other", "junk", "gone"])
async def test_a_file_that_fails_its_hash_is_refused_and_a_push_after_the_repair_mends_it(team, url, content):
    ann, bob = team.ann, team.bob
    async with ann.agent() as run:
        one = await run.shell("echo one > a")
    ann.run(push_command, url, "--files")
    with open_store(load_config(), url) as store:
        name = make_object("blob", b"one\n")[0]
        store.query("DELETE FROM pf_file_objects WHERE hash = ?", name)
        store.write_many("INSERT INTO pf_file_objects VALUES (?, 'blob', ?)", [(name, content)] * bool(content))
    assert "Refused 1 snapshot" in bob.run(pull_command, url, "--files", code=1)
    with pytest.raises(PlayfiloError, match="no snapshot"):
        bob.run(diff_command, one)
    assert "does not match its hash" in bob.run(fsck_command, "--store", url, code=1)
    bob.run(fsck_command, "--repair", "--store", url)
    ann.run(push_command, url, "--files")
    bob.run(pull_command, url, "--files")
    assert "-one\n+start\n" in bob.run(diff_command, one)


@pytest.mark.parametrize("damage", ["path = 'a' || char(0)", "path = x'00ff'", "seen = 'soon'"])
async def test_damaged_rows_of_folders_and_snapshots_stay_out(team, url, damage):
    async with team.ann.agent() as run:
        await run.shell("echo one > a")
    team.ann.run(push_command, url, "--files")
    with open_store(load_config(), url) as store:
        store.query(f"UPDATE pf_folders SET {damage}")
        store.query("UPDATE pf_snapshots SET snapshot = x'00ff' WHERE moment = 'after tools'")
    assert "of 1 session" in team.bob.run(pull_command, url, "--files")
    assert team.bob.run(project_command) == f"This project has 1 session.\n  {team.bob.folder}\n"


BLOB = make_object("blob", b"planted\n")
INNER = encode_tree([TreeEntry(FILE, b"config", BLOB[0])])


def nested(depth, width):
    trees = [INNER]
    for _ in range(depth):
        trees.append(encode_tree([TreeEntry(FOLDER, b"%d" % n, trees[-1][0]) for n in range(width)]))
    return trees


def folder_named(name):
    return [INNER, encode_tree([TreeEntry(FOLDER, name.encode(), INNER[0])])]


UNFIT = {
    **{name: (folder_named(name), {}, "out of the project") for name in ("..", ".", "", "a/../..", "/tmp")},
    **{name: (folder_named(name), {}, "git's own") for name in (".git", ".GIT", ".g\u200cit", "GIT~1", ".git. ")},
    "link and folder": (
        [INNER, encode_tree([TreeEntry(LINK, b"x", BLOB[0]), TreeEntry(FOLDER, b"x", INNER[0])])],
        {},
        "malformed",
    ),
    "submodule": ([encode_tree([TreeEntry("160000", b"x", BLOB[0])])], {}, "malformed"),
    "file as folder": ([encode_tree([TreeEntry(FOLDER, b"x", BLOB[0])])], {}, "missing"),
    "too many": (nested(9, 10), {}, "more than 2,000,000 paths"),
    "too deep": (nested(300, 1), {}, "200 deep"),
    "option as commit": ([INNER], {"git_head": "--output=planted"}, "not one that Playfilo takes"),
    "left out elsewhere": ([INNER], {"left_out": {"../x": "ignored"}}, "not one that Playfilo takes"),
}


async def test_a_snapshot_that_could_write_elsewhere_is_refused(team, url):
    ann, bob = team.ann, team.bob
    async with ann.agent() as run:
        one = await run.shell("echo one > a")
    ann.run(push_command, url, "--files")
    for case, (trees, fields, why) in UNFIT.items():
        with open_store(load_config(), url) as store:
            stored, commit = StoredSnapshots(store), Commit(trees[-1][0], "", {})._replace(**fields).encode()
            stored.write([BLOB, *trees, commit])
            stored.keep(dict.fromkeys(stored.all_commits(), commit[0]), [])
        assert why in bob.run(pull_command, url, "--files", code=1), case
    async with bob.agent(continue_latest=True) as run:
        with pytest.raises(PlayfiloError, match="no snapshot"):
            await run.agent.rewind(one, files=True)
    assert problems(home=bob.home) == []


async def test_a_pulled_link_is_never_followed(team, url, tmp_path):
    write(tmp_path / "outside", {"file": "mine"})
    async with team.ann.agent() as run:
        linked = await run.shell(f"ln -s {tmp_path}/outside out; ln -s .git in")
        filled = await run.shell("rm out in; mkdir out in; echo x > out/file; echo x > in/config")
    team.ann.run(push_command, url, "--files")
    team.bob.run(pull_command, url, "--files")
    config = (team.bob.folder / ".git" / "config").read_text()
    async with team.bob.agent(continue_latest=True) as run:
        await run.agent.rewind(linked, files=True)
        await run.agent.rewind(filled, files=True)
    assert state(team.bob.folder)["out/file"] == ("file", b"x\n")
    assert texts(tmp_path / "outside") == {"file": "mine"} and (team.bob.folder / ".git/config").read_text() == config
