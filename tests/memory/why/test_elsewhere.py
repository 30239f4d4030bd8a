"""Commits, imported sessions, and what the first release recorded."""

import json
import shutil
import tarfile

import pytest

from playfilo import PlayfiloError
from playfilo.config import load_config
from playfilo.memory.view import View
from playfilo.memory.why import files
from playfilo.store import graph, sessions
from playfilo.store.opening import open_store
from playfilo.workspace.snapshot_store import SnapshotStore
from tests.support import transcripts
from tests.support.authors import author, why, why_commit, writers
from tests.support.graphs import sql
from tests.support.needs import DATA
from tests.support.running import playfilo
from tests.support.transcripts import claude_reply, claude_user
from tests.support.trees import git, repository, write

START = "import os\nrate = 1\nprint(rate)\nunused = None\n"


def work(name):
    return [(each.prompt, each.files, each.added, each.removed) for each in why_commit(name).work]


async def test_a_commit_lists_the_prompts_whose_work_it_has(project):
    repository(project, {"bill.py": START, "old.py": "gone()\n", "tax.py": "tax = 0\n"})
    async with author() as one, author() as other:
        start = await one.look()
        await one.edit("A dead end.", "bill.py", "rate = 1", "rate = 0")
        await one.jump(start, "No.")
        await one.edit("Double it.", "bill.py", "rate = 1", "rate = 2")
        await other.shell("Tidy up.", "sed -i /unused/d bill.py; rm old.py; printf '\\0' > blob")
        await other.shell("Rename it.", "mv tax.py vat.py")
        await other.write("Not yet.", "draft.py", "draft()\n")
        write(project, {"bill.py": "# mine\n" + (project / "bill.py").read_text()})
        git(project, "add", "--all", ":!draft.py")
        git(project, "commit", "-qm", "By the user")
        await one.shell("Triple it.", "sed -i s/2/3/ bill.py; git -c user.name=M -c user.email= commit -qam Own")
    assert work("HEAD~") == [
        ("Double it.", ["bill.py"], 1, 0),
        ("Tidy up.", ["bill.py", "old.py"], 0, 2),
        ("Rename it.", ["vat.py"], 0, 0),
    ]
    story = why_commit("HEAD~")
    assert (story.subject, story.other_lines) == ("By the user", 1)
    assert [each.session for each in story.work] == [one.agent.session_id, *[other.agent.session_id] * 2]
    assert work("HEAD") == [("Triple it.", ["bill.py"], 1, 0)] and work("HEAD~2") == []
    for name in ("HEAD~9", "--all", "HEAD~..HEAD", "HEAD:bill.py"):
        with pytest.raises(PlayfiloError, match="There is no commit"):
            why_commit(name)


async def test_a_commit_of_part_of_a_file_has_only_that_part(project):
    repository(project, {"bill.py": START})
    async with author() as model:
        await model.edit("Paths.", "bill.py", "import os", "import pathlib")
        await model.edit("Double it.", "bill.py", "rate = 1", "rate = 2")
        await model.edit("Log it.", "bill.py", "print(", "log(")
    write(project, {"bill.py": START.replace("rate = 1", "rate = 2").replace("\n", "\r\n")})
    git(project, "commit", "-qam", "Part")
    assert work("HEAD") == [("Double it.", ["bill.py"], 1, 0)]


def import_claude(folder, *calls):
    """Each call is its prompt, the tool, its arguments and whether it failed."""
    records, parent = [], None
    for n, (prompt, tool, arguments, failed) in enumerate(calls):
        place = {"cwd": str(folder), "timestamp": f"2025-01-01T00:00:{n:02}Z"}
        result = {"type": "tool_result", "tool_use_id": f"c{n}", "content": "OK", "is_error": failed}
        call = {"type": "tool_use", "id": f"c{n}", "name": tool, "input": arguments}
        records += [
            claude_user(f"u{n}", parent, prompt, **place),
            claude_reply(f"a{n}", f"u{n}", f"m{n}", call, **place),
            claude_user(parent := f"r{n}", f"a{n}", [result], **place),
        ]
    playfilo("import", str(transcripts.write(folder.parent / "claude.jsonl", records)))


async def test_imported_edits_are_matched_by_their_text(project):
    def edit(old, new, name="bill.py"):
        return {"file_path": str(project / name), "old_string": old, "new_string": new}

    repository(project, {"README": "\n"})
    write(project, {"bill.py": "def total():\n\n    rate = 2\n    return round(rate)\nby_hand()\n\n"})
    first = {"file_path": str(project / "bill.py"), "content": "def total():\n\n    rate = 1\n    return rate\n"}
    import_claude(
        project,
        ("Start it.", "Write", first, False),
        ("Double it.", "Edit", edit("def total():\n\n    rate = 1", "def total():\n\n    rate = 2"), False),
        ("Round it.", "Edit", edit("rn rate", "round(rate)"), False),
        ("Fails.", "Edit", edit("x", "by_hand()"), True),
        ("Another file.", "Edit", edit("x", "by_hand()", "lib/bill.py"), False),
    )
    expected = ["Start it.", "Start it.", "Double it.", "Round it.", None, None]
    assert [why("bill.py", n).prompt for n in range(1, 7)] == expected
    found = why("bill.py", 3)
    assert (found.author, found.basis) == ("model", "match") and "not a record" in str(found)

    git(project, "add", ".")
    git(project, "commit", "-qm", "Work")
    assert [each[0] for each in work("HEAD")] == ["Start it.", "Double it.", "Round it."]
    async with author() as model:
        step = await model.shell("Move it.", "sed -i 's/rate = 2/rate = 3/' bill.py; mv bill.py sum.py")
    write(project, {"sum.py": (project / "sum.py").read_text().replace("round(rate)", "round(rate) + 1")})
    assert writers("sum.py")[2:] == [step, "user", "unknown", "unknown"] and why("sum.py", 1).prompt == "Start it."


def test_snapshots_of_the_first_release_answer(project, home, tmp_path, monkeypatch):
    with tarfile.open(DATA / "format-1" / "home.tar.xz") as archive:
        archive.extractall(tmp_path / "released", filter="data")
    shutil.move(tmp_path / "released" / "home", home)
    expected = json.loads((tmp_path / "released" / "expected.json").read_text())["sqlite"]
    write(project, {"bed": "basil\n"})
    with open_store(config := load_config(), None) as store:
        session = sessions.get(store, expected["session"])
        found = files.why(config, View(store, session.project, None, None), project, project / "bed", 1)
        assert (found.basis, found.session) == ("record", session.id)
        assert graph.node(store, found.node).kind == "toolResult" and found.node in expected["path"]
    (earlier,), (attempt,) = found.earlier, found.attempts
    assert (earlier.text, attempt.text) == (expected["planted"], "lovage")
    assert earlier.node in expected["path"] and attempt.node not in expected["path"] and attempt.note


async def test_history_that_arrives_after_its_lines_still_gets_the_credit(project, home, tmp_path):
    repository(project, {"bill.py": START})
    git(project, "worktree", "add", "-q", "--detach", other := tmp_path / "other")
    async with author() as here, author(cwd=other) as colleague:
        await here.look()
        step = await colleague.edit("Double it.", "bill.py", "rate = 1", "rate = 2")
        shutil.copy(other / "bill.py", project)
        await here.look()
    # As a pull appends them.
    sql(home, "UPDATE pf_snapshots SET seq = seq + 100 WHERE session = ?", colleague.agent.session_id)
    assert why("bill.py", 2).node == step


async def test_postgresql_answers_alike(project, postgres_url):
    repository(project, {"bill.py": START})
    async with author(store=postgres_url) as model:
        start = await model.look()
        await model.edit("A dead end.", "bill.py", "rate = 1", "rate = 0")
        await model.jump(start, "Nothing is free.")
        step = await model.edit("Double it.", "bill.py", "rate = 1", "rate = 2")
    with open_store(config := load_config(), postgres_url) as store:
        view = View(store, str(project), None, None, confined=True)
        found, old = (files.why(config, view, project, project / "bill.py", line) for line in (2, 1))
    assert (found.node, found.answer, found.attempts[0].note, old.author) == (
        step,
        "Done.",
        "Nothing is free.",
        "unknown",
    )


async def test_a_damaged_snapshot_is_named(project, home):
    repository(project, {"bill.py": START})
    async with author() as model:
        await model.edit("Double it.", "bill.py", "rate = 1", "rate = 2")
    snapshot_store = SnapshotStore.of_work_tree(load_config(), project)
    snapshot_store.ref(snapshot_store.ids()[0]).write_text("1" * 40)
    with pytest.raises(PlayfiloError, match="fsck"):
        why("bill.py", 2)
