"""Which step gets the credit for a line."""

import asyncio
import os
import shutil

import pytest

from playfilo import PlayfiloError, Text, Tool, ToolResult
from playfilo.workspace.blame import patches
from tests.support.authors import author, why, writers
from tests.support.running import configure
from tests.support.trees import git, repository, write

START = "import os\nrate = 1\nprint(rate)\n"


@pytest.fixture(autouse=True)
def shop(project):
    repository(project, {"bill.py": START, ".gitignore": "*.env\n"})


async def test_a_line_has_its_step_request_words_and_earlier_versions(project):
    async with author() as model:
        first = await model.edit("Double the rate.", "bill.py", "rate = 1", "rate = 2")
        model.director._replies.append([Text("The law says 3."), model.call("bash", command="sed -i s/2/3/ bill.py")])
        second = await model.step("Follow the law.", Text("It is 3 now."))
        await model.shell("Add a title.", "sed -i '1i # Bills' bill.py")
        prompt = model.agent.history.node(why("bill.py", 3).prompt_node)
        assert [change.path for change in model.agent.history.changes(second)] == ["bill.py"]
    found = why("bill.py", 3)
    assert (found.author, found.basis, found.node, found.session) == ("model", "record", second, model.agent.session_id)
    assert (found.prompt, found.said, found.answer) == ("Follow the law.", "The law says 3.", "It is 3 now.")
    assert (found.call, prompt.message.text) == ("bash sed -i s/2/3/ bill.py", "Follow the law.")
    assert [(old.text, old.node, old.author) for old in found.earlier] == [
        ("rate = 2", first, "model"),
        ("rate = 1", None, "unknown"),
    ]
    assert not found.attempts and "before Playfilo's history" in str(why("bill.py", 2))


async def test_the_users_lines_are_theirs_with_or_without_a_snapshot(project):
    async with author() as model:
        step = await model.edit("Double it.", "bill.py", "rate = 1", "rate = 2")
        write(project, {"bill.py": "# mine\n" + START.replace("1", "2")})
        assert writers("bill.py") == ["user", "unknown", step, "unknown"]
        await model.look()
    write(project, {"bill.py": "# mine\n" + START.replace("1", "25"), "new.py": "x\n"})
    assert writers("bill.py") == ["user", "unknown", "user", "unknown"] and writers("new.py") == ["user"]
    found = why("bill.py", 3)
    assert (found.node, found.session, found.prompt, found.earlier[0].node) == (None, None, None, step)


async def test_a_restore_gets_no_credit_and_what_it_took_back_is_an_attempt(project):
    async with author() as model:
        kept = await model.edit("Double it.", "bill.py", "rate = 1", "rate = 2")
        here = model.agent.head
        tried = await model.edit("Make it exact.", "bill.py", "rate = 2", "rate = 2.0")
        await model.shell("Match it.", "sed -i '1i import re' bill.py")
        await model.jump(here, "Floats lose cents.")
        found = why("bill.py", 2)
        assert found.node == kept and not found.left_by
        assert [(each.node, each.text, each.prompt, each.note) for each in found.attempts] == [
            (tried, "rate = 2.0", "Make it exact.", "Floats lose cents.")
        ]
        removed = await model.shell("Drop it.", "sed -i 2d bill.py")
        await model.agent.rewind(here, files=True)
        await model.edit("Use Decimal.", "bill.py", "rate = 2", "rate = Decimal(2)")
    found = why("bill.py", 2)
    assert [old.text for old in found.earlier] == ["rate = 2", "rate = 1"]
    assert [(each.node, each.text, each.left_by) for each in found.attempts] == [
        (removed, None, "rewind"),
        (tried, "rate = 2.0", "jump"),
    ]
    assert "Floats lose cents." in str(found) and not why("bill.py", 1).attempts


async def test_a_step_after_a_jump_serves_the_request_that_was_under_way():
    async with author() as model:
        start = await model.look()
        model.director._replies.extend(
            [
                [model.call("edit", path="bill.py", oldText="rate = 1\n", newText="rate = 1\ncache = {}\n")],
                [model.call("tobe", target_node_hash=start, carryover_message="It grows.", files="restore")],
            ]
        )
        await model.step("Cache it.", model.call("edit", path="bill.py", oldText="1\n", newText="1\ncache = LRU()\n"))
    found = why("bill.py", 3)
    assert found.prompt == "Cache it."
    assert [(each.text, each.note) for each in found.attempts] == [("cache = {}", "It grows.")]


async def test_a_jump_that_keeps_the_files_leaves_its_note_on_the_line():
    async with author() as model:
        start = await model.look()
        step = await model.edit("Double it.", "bill.py", "rate = 1", "rate = 2")
        await model.jump(start, "Doubled, as the audit asks.", files="keep")
    found = why("bill.py", 2)
    assert (found.node, found.note) == (step, "Doubled, as the audit asks.")


async def test_writing_an_old_text_again_is_a_change_and_a_restore_knows_which_it_brings_back():
    async with author() as model:
        first = await model.edit("Two.", "bill.py", "rate = 1", "rate = 2")
        here = model.agent.head
        await model.edit("Three.", "bill.py", "rate = 2", "rate = 3")
        again = await model.shell("Two again.", "sed -i s/3/2/ bill.py")
        assert why("bill.py", 2).node == again
        await model.edit("Four.", "bill.py", "rate = 2", "rate = 4")
        await model.jump(here, "Back.")
    assert why("bill.py", 2).node == first


@pytest.mark.parametrize("name", ["lib/tax.py", 'odd "näme"\t*.py', ".gitignore"])
async def test_a_line_is_followed_through_renames(project, name):
    async with author() as model:
        step = await model.edit("Double it.", "bill.py", "rate = 1", "rate = 2")
        moved = await model.shell("Move it.", "mv bill.py cost.py && echo 'end()' >> cost.py")
        (project / "lib").mkdir()
        (project / "cost.py").replace(project / name)
        expected = ["unknown", step, "unknown", moved]
        if name != ".gitignore":  # Over another file, it is seen only once there is a snapshot.
            assert writers(name) == expected
        await model.look()
    assert writers(name) == expected and why(name, 2).written_in == "bill.py" and not why(name, 2).attempts


async def test_line_endings_modes_and_moves_within_a_file_change_no_author(project):
    async with author() as model:
        block = "def total(items):\n\n    return sum(items)\n"
        step = await model.write("Add it up.", "sum.py", block + "a = 1\nb = 2\nc = 3\nd = 4")
        await model.write("Sort it.", "sum.py", "a = 1\nb = 2\nc = 3\nd = 4\n" + block)
        await model.shell("For Windows.", r"sed -i 's/$/\r/' sum.py && chmod +x sum.py")
    assert writers("sum.py") == [step] * 7 and why("sum.py", 1).text == "a = 1"


async def test_git_gets_no_credit_for_what_it_brings_back_or_in(project):
    git(project, "checkout", "-qb", "theirs")
    write(project, {"theirs.py": "by_a_colleague()\n"})
    git(project, "add", ".")
    git(project, "commit", "-qm", "Theirs")
    git(project, "checkout", "-q", "-")
    async with author() as model:
        step = await model.edit("Double it.", "bill.py", "rate = 1", "rate = 2")
        git(project, "stash")
        await model.look()
        assert writers("bill.py") == ["unknown"] * 3
        await model.shell("Get it back.", "git stash pop && git checkout theirs -- theirs.py")
    assert writers("bill.py") == ["unknown", step, "unknown"] and why("theirs.py", 1).basis == "brought in"


@pytest.mark.parametrize(
    ("command", "is_written"),
    [
        ("git merge -q theirs && cat bill.py 2>&1 | tee /dev/null", False),
        ("git checkout -q theirs; sed -n 1p bill.py; python3 bill.py > /dev/null", False),
        ("gh() { git check''out -q $3; }; gh pr checkout theirs", False),
        ("git merge -q HEAD && echo 'print(2)' >> ./bill.py", True),
        ("git stash; sed -E -i 's|nothing||; $aprint(2)' bill.py", True),
    ],
)
async def test_a_step_that_runs_git_gets_no_credit_for_a_file_that_it_only_reads(project, command, is_written):
    git(project, "checkout", "-qb", "theirs")
    write(project, {"bill.py": START + "print('by a colleague')\n"})
    git(project, "commit", "-qam", "Theirs")
    git(project, "checkout", "-q", "-")
    async with author() as model:
        step = await model.shell("Catch up.", command)
    assert writers("bill.py")[3:] == [step if is_written else "unknown"]


async def test_work_merged_from_another_work_tree_keeps_its_step(project, tmp_path):
    git(project, "worktree", "add", "-q", "-b", "side", other := tmp_path / "side")
    async with author() as here, author(cwd=other) as there:
        ours = await here.edit("Paths.", "bill.py", "import os", "import pathlib")
        theirs = await there.shell("Log it.", r"printf '\nlog()\n}\n' >> bill.py")
        for folder in (project, other):
            git(folder, "commit", "-qam", "Work")
        git(project, "merge", "-q", "--no-edit", "side")
        await here.look()
    assert writers("bill.py") == [ours, "unknown", "unknown", theirs, theirs, theirs]
    git(project, "worktree", "add", "-q", "--detach", fresh := tmp_path / "fresh", "side")
    assert writers("bill.py", fresh) == ["unknown"] * 3 + [theirs] * 3


@pytest.mark.parametrize("parent_edits", [False, True])
async def test_an_adoption_gives_the_credit_to_the_task_that_was_adopted(project, tmp_path, parent_edits):
    async def adopt(arguments, context):
        with (project / "bill.py").open("a") as file:
            file.write("log()\n\n")
        return ToolResult.of("Adopted.", {"adopted": arguments["node"]})

    async with author(tools=["edit", Tool("adopt", "", {"type": "object"}, adopt)]) as parent:
        await parent.look()
        steps, heads = [], []
        for name, text in (("a", "log()"), ("b", "log()"), ("c", "log(1)")):
            git(project, "worktree", "add", "-q", "--detach", tmp_path / name)
            async with author(cwd=tmp_path / name) as task:
                steps.append(await task.shell(f"Try {name}.", rf"printf '{text}\n\n' >> bill.py"))
                heads.append(task.agent.head)
        own = await parent.edit("Paths.", "bill.py", "import os", "import re") if parent_edits else "unknown"
        await parent.step("Take the first.", parent.call("adopt", node=heads[0]))
    assert writers("bill.py") == [own, "unknown", "unknown", steps[0], steps[0]]
    assert [each.node for each in why("bill.py", 4).attempts] == [steps[2], steps[1]]


async def test_sessions_that_work_at_once_each_get_their_own_lines(project):
    started, go_on = asyncio.Event(), asyncio.Event()

    async def slow(arguments, context):
        write(project, {"slow.py": "slow()\n"})
        started.set()
        await go_on.wait()
        return "Done."

    async with author(tools=["edit", Tool("slow", "", {"type": "object"}, slow)]) as one, author() as other:
        running = asyncio.create_task(one.step("Take your time.", one.call("slow")))
        await started.wait()
        quick = await other.edit("Double it.", "bill.py", "rate = 1", "rate = 2")
        go_on.set()
        slow_step = await running
    assert (why("slow.py", 1).node, why("bill.py", 2).node) == (slow_step, quick)


async def test_the_call_that_wrote_the_line_is_picked_from_its_batch():
    async with author() as model:
        calls = [model.call("bash", command=f"echo {name} >> bill.py") for name in ("alpha", "beta")]
        step = await model.step("Both.", *calls, model.call("read", path="bill.py"))
    assert [(each.node, each.call) for each in (why("bill.py", 4), why("bill.py", 5))] == [
        (step, "bash echo alpha >> bill.py"),
        (step, "bash echo beta >> bill.py"),
    ]


async def test_where_snapshots_are_missing_it_says_so_or_matches(project, home):
    write(project, {"local.env": "HOST=a\n"})
    async with author() as model:
        step = await model.edit("Add the port.", "local.env", "HOST=a\n", "HOST=a\nPORT=80\n")
        edit = await model.edit("Double it.", "bill.py", "rate = 1", "rate = 2")
    assert [(each.node, each.basis) for each in (why("local.env", 1), why("local.env", 2))] == [
        (None, "no snapshots"),
        (step, "match"),
    ]
    shutil.rmtree(home / "snapshots")
    assert writers("bill.py") == ["unknown", edit, "unknown"] and why("bill.py", 2).basis == "match"


async def test_a_line_of_a_step_that_has_not_ended_is_not_the_users(project):
    seen = []

    async def generate(arguments, context):
        write(project, {"made.py": "made()\n"})
        seen.append(why("made.py", 1))
        return "Done."

    async with author(tools=["edit", Tool("generate", "", {"type": "object"}, generate)]) as model:
        await model.step("Generate.", model.call("generate"))
    assert (seen[0].author, seen[0].basis) == ("unknown", "unfinished step")


async def test_a_file_that_was_too_large_for_a_while_keeps_its_authors(project, home):
    configure(home, "[snapshots]\nmax_file_mb = 0.001\n")
    async with author() as model:
        step = await model.edit("Double it.", "bill.py", "rate = 1", "rate = 2")
        await model.shell("Pad it.", "seq 1000 >> bill.py")
        await model.shell("Trim it.", "sed -i '5,$d' bill.py")
    assert writers("bill.py") == ["unknown", step, "unknown", "unknown"]


async def test_other_projects_are_not_read(project, tmp_path, monkeypatch):
    repository(other := tmp_path / "other", {"bill.py": START})
    async with author(cwd=other) as stranger, author() as model:
        await stranger.edit("Their secret plan.", "bill.py", "rate = 1", "rate = 2")
        await model.look()
    write(project, {"bill.py": START.replace("1", "2")})
    asked = []
    monkeypatch.setattr("playfilo.workspace.blame.patches", lambda *given: asked.append(given) or patches(*given))
    assert why("bill.py", 2).author == "user" and len(asked) == 1


def test_bad_places_are_named(project, tmp_path, home):
    write(project, {"image.png": b"\x89PNG\0", "empty": "", "folder/file": "x"})
    write(tmp_path, {"outside": "x\n"})
    (project / "link").symlink_to(tmp_path / "outside")
    os.mkfifo(project / "pipe")
    for path, line, message in (
        ("bill.py", 4, "has 3 lines"),
        ("bill.py", 0, "no line 0"),
        ("empty", 1, "has 0 lines"),
        ("gone.py", 1, "There is no file gone.py"),
        ("folder", 1, "is a folder"),
        (".", 1, "is a folder"),
        ("image.png", 1, "binary"),
        ("pipe", 1, "Not a regular file"),
        ("../outside", 1, "outside the project"),
        ("link", 1, "outside the project"),
        (".git/config", 1, "Not a file of the project"),
        ("a\0b", 1, "Cannot read"),
    ):
        with pytest.raises(PlayfiloError, match=message):
            why(path, line)
    assert why("../bill.py", 1, project / "folder").basis == "before history" and not home.exists()
