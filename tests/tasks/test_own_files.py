import asyncio

import pytest

from playfilo import PlayfiloError, events
from playfilo.history.nodes import short
from playfilo.types import MergeConflict
from tests.support.crew import Crew, bash, call, crewed, heads
from tests.support.running import playfilo
from tests.support.trees import git, state, texts, write


def change(number, text):
    return bash(f"sed -i 's/^line {number}$/{text}/' a.txt")


async def test_a_task_works_on_the_files_as_they_are_at_the_projects_own_path(sandbox, crew, repository):
    write(repository, {"src/b.txt": "edited\n", "untracked": "u\n", ".env": "e\n", ".venv/lib/x": "x\n"})
    before = state(repository, with_git=True)
    result = await crew.delegate(
        files="own",
        one=[
            bash(f"cat {repository}/src/b.txt untracked .env .venv/lib/x; git status --short"),
            call("write", path=f"{repository}/src/new.txt", content="new\n"),
            bash("echo y > .venv/lib/x; echo f > .env; echo l > run.log; rm untracked; chmod +x a.txt"),
            bash(f"cat {repository}/src/new.txt .venv/lib/x"),
            call("read", path=".venv/lib/x"),
            bash("git add src && git -c user.name=T -c user.email=t@x.invalid commit -qm Mine && git log --format=%s"),
        ],
    )
    seen, _, _, again, read, committed = crew.results("one")
    assert seen.split("\n")[:6] == ["edited", "u", "e", "x", " M src/b.txt", "?? untracked"]
    assert (again.split(), read.split(), committed.split()) == (["new", "y"], ["y"], ["Mine", "Start"])
    assert "Changed 3 files: a.txt (+0 -0), src/new.txt (+1 -0), untracked (+0 -1)" in result.text
    assert "snapshots leave them out: .env, .venv, run.log" in result.text
    assert state(repository, with_git=True) == before


async def test_a_cache_in_a_borrowed_folder_is_no_change(sandbox, crew, repository):
    write(repository, {".venv/lib/x": "x\n"})
    result = await crew.delegate(files="own", one=[bash("cd .venv/lib; mkdir __pycache__; echo > __pycache__/x")])
    assert crew.results("one") == ["[No output]"] and "Not kept" not in result.text


async def test_an_attempt_that_is_taken_is_told_once_that_it_has_left_its_copy(no_sandbox, repository):
    async with crewed() as crew:
        crew.script(fix=["Fixed."], on=[call("read", path="a.txt")])
        [attempt] = await crew.agent.attempt("fix", n=1)
        await crew.agent.adopt(attempt.head, conversation=True)
        await crew.agent.prompt("on")
    sent = "".join(message.text for message in crew.requests["on"][-1].messages)
    assert sent.partition("never change it")[2].count("now the main conversation") == 1


async def test_no_task_sees_anothers_edits_and_a_folder_is_clean_when_used_again(sandbox, crew, repository, home):
    write(repository, {".venv/x": "x\n"})
    written = asyncio.Event()

    async def look(request):
        await written.wait()
        [theirs] = home.glob("tasks/*/files/*/mine")
        return [bash(f"cat mine {theirs}"), call("read", path=str(theirs))]

    mess = (
        "echo s3 > mine; echo y > .venv/x; rm -r src; mkdir -p x.log/d; chmod 0 x.log; git branch mine; echo >> a.txt"
    )
    await crew.delegate(files="own", one=[bash(mess), lambda _: written.set() or "Done."], two=[look])
    ran, read = crew.requests["two"][1].messages[-2:]
    assert ran.text.count("No such file") == 2 and "Not allowed" in read.text
    listing = [bash("ls -A . src; cat .venv/x; git status --short; git branch --list mine")]
    await crew.delegate(files="own", three=listing, four=listing)
    expected = [".:", ".git", ".gitignore", ".venv", "a.txt", "src", "src:", "b.txt", "x"]
    for name in ("three", "four"):
        assert [word for word in crew.results(name)[0].split() if word not in PLACEHOLDERS] == expected
    assert len(list(home.glob("tasks/*"))) == 2


PLACEHOLDERS = (".claude", ".envrc", ".mcp.json", ".pi", ".vscode")


async def test_a_task_in_a_linked_work_tree_leaves_the_repository_alone(sandbox, repository, tmp_path):
    git(repository, "worktree", "add", "-q", "-b", "side", linked := tmp_path / "linked")
    before = state(repository, with_git=True)
    async with crewed(cwd=linked / "src") as crew:
        commands = f"git branch --show-current; git switch -qc other; echo c > b.txt; git -C {repository} branch x; pwd"
        result = await crew.delegate(files="own", one=[bash(commands), bash("git checkout b.txt; echo d >> b.txt")])
        await crew.agent.adopt(heads(result)[0])
    said = crew.results("one")[0].split()
    assert (said[0], str(linked / "src") in said) == ("side", True)
    assert state(repository, with_git=True) == before
    assert texts(linked)["src/b.txt"] == "b\nd\n"


async def test_without_a_sandbox_a_task_is_told_its_folder(no_sandbox, repository, home):
    write(repository, {".venv/x": "x\n"})
    before = state(repository, with_git=True)
    async with crewed() as crew:
        result = await crew.delegate(
            files="own",
            one=[
                call("write", path=f"{repository}/one", content="1"),
                lambda _: call("write", path=f"{next(home.glob('tasks/*/files/*'))}/two", content="2"),
                bash("cat one two .venv/x; git branch other; git log --format=%s; pwd"),
                call("write", path=".venv/x", content="y"),
            ],
        )
    _, _, ran, refused = crew.results("one")
    assert ran.split()[:2] == ["12x", "Start"] and "Not allowed" in refused
    told = crew.requests["one"][0].messages[-2].text
    assert ran.split()[2] in told and "editable install" in told and ".venv" in told
    assert "Changed 2 files: one (+1 -0), two (+1 -0)" in result.text
    assert state(repository, with_git=True) == before
    assert not list(home.glob("tasks/*"))


async def test_adoptions_merge_three_ways_and_can_be_undone(crew, repository):
    moves = bash("rm -r src; echo now a file > src; ln -s a.txt link; chmod +x a.txt")
    one, two = heads(await crew.delegate(files="own", one=[change(1, "one")], two=[change(12, "two"), moves]))
    write(repository, {"a.txt": texts(repository)["a.txt"].replace("line 6", "user")})
    before = state(repository)
    await crew.prompt([call("adopt", node=f"[{short(one)}]"), call("adopt", node=short(two))])
    assert [each.details for each in crew.agent.messages[-3:-1]] == [{"adopted": one}, {"adopted": two}]
    merged = before["a.txt"][1].replace(b"line 12", b"two").replace(b"line 1\n", b"one\n")
    assert state(repository) == {
        "a.txt": ("program", merged),
        "src": ("file", b"now a file\n"),
        "link": ("link", b"a.txt"),
        ".gitignore": before[".gitignore"],
    }
    assert "No file had to change" in await crew.prompt(call("adopt", node=one))
    await crew.agent.undo()
    await crew.agent.undo()
    assert state(repository) == before


@pytest.mark.parametrize(
    ("task", "user", "said"),
    [
        ("echo task > src/b.txt", {"src/b.txt": "user\n"}, "<<<<<<< project\nuser\n||||||| base\nb\n=======\ntask\n"),
        ("rm src/b.txt", {"src/b.txt": "user\n"}, "the task deleted it"),
        ("printf 'x\\0' > src/b.txt", {"src/b.txt": "y\0"}, "not text"),
        ("mkdir new; echo > new/x", {"new": ""}, "new is in its way"),
        ("echo task > new", {"new": "user", ".gitignore": "new"}, "now leave it out"),
    ],
)
async def test_on_a_conflict_nothing_is_written(crew, repository, task, user, said):
    [head] = heads(await crew.delegate(files="own", one=[bash(f"echo fine >> a.txt; {task}")]))
    write(repository, user)
    before = state(repository)
    assert said in await crew.prompt(call("adopt", node=head))
    left = crew.agent.head
    with pytest.raises(MergeConflict):
        await crew.agent.adopt(head, conversation=True)
    assert (state(repository), crew.agent.head) == (before, left)


async def test_only_a_task_with_its_own_files_can_be_adopted(crew):
    [head] = heads(await crew.delegate(one=[]))
    assert "could only read" in await crew.prompt(call("adopt", node=head))
    with pytest.raises(PlayfiloError, match="is not a task's"):
        await crew.agent.adopt("HEAD")


async def test_the_users_adoption_is_a_step_that_the_model_hears_of_and_undo_takes_back(crew, repository):
    [head] = heads(await crew.delegate(files="own", one=[change(1, "one")]))
    before, talk = state(repository), crew.agent.messages
    assert (await crew.agent.adopt(head)).restored == ("a.txt",)
    assert "Changed 1 file: a.txt" in crew.agent.messages[-1].text
    await crew.agent.undo()
    assert (state(repository), crew.agent.messages) == (before, talk)


async def test_a_task_can_jump_back_with_its_files(crew, repository):
    back = call("tobe", carryover_message="Dead end.", files="restore")
    result = await crew.delegate(files="own", one=[change(1, "wrong"), back, bash("echo right > src/b.txt")])
    assert result.details["tasks"][0]["changed"] == ["src/b.txt"]


async def test_why_credits_an_adopted_line_to_the_task(crew):
    [head] = heads(await crew.delegate(files="own", one=[call("write", path="made.py", content="answer = 42\n")]))
    await crew.prompt(call("adopt", node=head))
    found = crew.agent.history.why("made.py", 1)
    assert (found.author, found.session) == ("model", crew.agent.history.tasks()[0].id)


async def test_an_attempt_is_checked_in_its_own_files_and_taken_with_its_conversation(crew, repository):
    await crew.prompt()
    before, other = state(repository), Crew("other")
    connect = crew.agent._runtime.connect
    crew.agent._runtime.connect = lambda name: other if name == "other" else connect(name)
    crew.script(fix=[change(1, "wrong"), "Wrong."])
    other.script(fix=[change(1, "right"), "Right."])
    check = "grep right a.txt && touch made-by-check"
    wrong, right = await crew.agent.attempt("fix", models=["scripted/crew", "other"], check=check)
    assert [(each.passed, each.model, each.line_counts) for each in (wrong, right)] == [
        (False, "scripted/crew", (1, 1)),
        (True, "scripted/other", (1, 1)),
    ]
    assert state(repository) == before
    total = crew.agent.stats().session.usage
    await crew.agent.adopt(right.head, conversation=True)
    assert texts(repository)["a.txt"].startswith("right") and not (repository / "made-by-check").exists()
    assert [message.text for message in crew.agent.messages][2::3] == ["fix", "Right."]
    assert crew.agent.stats().session.usage.tokens == total.tokens
    assert not await crew.agent.differing_files()
    assert crew.agent.history.node(wrong.head) and len(crew.seen(events.TaskEnd)) == 2
    await crew.agent.undo()
    assert state(repository) == before
    playfilo("fsck")
