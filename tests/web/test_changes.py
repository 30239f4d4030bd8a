"""Which changes the page gives to a step, a prompt and a session, and which an export may hold."""

import asyncio
import re
import subprocess

import pytest

from playfilo.errors import PlayfiloError
from playfilo.store import sessions
from playfilo.web.answers import Answers
from playfilo.web.offline import offline_page
from tests.support.crew import bash, call


def steps(*calls):
    return [*(lambda _, each=each: [each] for each in calls), "Done."]


def play(stage, *calls, **options):
    return stage.play(steps(*calls), lambda agent: agent.prompt("Go on"), **options)


def export(stage, session_id):
    with stage.store() as store:
        return offline_page(store, sessions.get(store, session_id), stage.config)


def ask(stage, question, **query):
    with stage.store() as store:
        return Answers(stage.config, None, stage.project, store).to(question, query)


def test_an_export_has_no_line_that_another_session_wrote(stage):
    marks = []

    async def begin(agent):
        await agent.prompt("Begin")
        marks.append(agent.head)

    ours = stage.play(steps(bash("seq 3 > shared")), begin)
    theirs = "for f in new shared moved gone; do echo hunter$((1+1)) $f >> $f; done; echo theirs > untouched"
    fork = play(stage, bash(theirs), from_node=marks[0])
    play(stage, bash("echo $((6*7))mine >> shared; mv moved there; rm gone"), session=ours)
    stage.play([], lambda agent: agent.rewind(marks[0], files=True), session=ours)

    html = export(stage, ours)
    assert "+42mine" in html and "Renamed from moved" in html and "leaves out" in html
    assert "hunter2" not in html and "+theirs" not in html
    assert "hunter2" in export(stage, fork) and "42mine" not in export(stage, fork)
    assert "hunter2" in str(ask(stage, "changes", of="session", session=ours[:13])["sections"][1])


def test_an_export_withholds_the_lines_of_an_earlier_session_however_they_travel(stage):
    (stage.project / "conf").write_text("name = demo\n")
    play(stage, bash("echo pass = hunter$((1+1)) >> conf; echo hunter$((1+2)) > key; echo read$((2+2)) > notes"))
    first = bash("echo port = $((6*7)) >> conf; cp key copy; (echo mine$((2+3)); sed 's/^/  /' key) > both; cat notes")
    html = export(stage, play(stage, first, bash("sed -i s/pass/word/ conf; rm key notes"), bash("echo x >> conf")))
    assert not re.search(r"hunter\d", html)
    assert r" name = demo\n ⋯\n+port = 42" in html and r"+mine5\n+⋯" in html and "-read4" in html


def test_a_file_is_parted_only_where_others_changed_it_and_an_undone_prompt_keeps_its_changes(stage):
    marks = []

    async def story(agent):
        for prompt in ("One", "Two"):
            await agent.prompt(prompt)
            marks.append(agent.head)
            with (stage.project / "log").open("a") as log:
                log.write("mine\n" * (prompt == "One"))
        marks.append(ask(stage, "changes", of="session", session=agent.session_id))
        await agent.undo()
        marks.append(agent.head)

    def adding(*words):
        return steps(*(bash(f"echo {word} >> log") for word in words))

    html = export(stage, stage.play(adding("a", "b") + adding("c", "d"), story))
    _, second, whole, undone = marks
    assert [(file["added"], len(file["steps"])) for file in whole["sections"][0]["files"]] == [(2, 2), (2, 2)]
    assert ask(stage, "changes", of="prompt", node=second)["sections"][0]["files"][0]["patch"].endswith("+c\n+d\n")
    assert ask(stage, "changes", node=undone)["sections"][0]["files"][0]["patch"].endswith("-c\n-d\n")
    assert r"-c\n-d\n" in html and "mine" not in re.findall(r"\w+", html.replace(r"\n", " "))


def test_an_export_lacks_what_another_session_wrote_during_a_command_of_either(stage):
    meanwhile = []

    async def story(agent):
        running = asyncio.create_task(agent.prompt("Wait"))
        while not (stage.project / "begun").exists():
            await asyncio.sleep(0.02)
        calls = call("write", path="key", content="hunter2\n"), bash("echo $((2+3))th >> early")
        meanwhile.append(export(stage, await asyncio.to_thread(play, stage, *calls)))
        (stage.project / "go").touch()
        await running

    wait = "touch begun; until [ -e go ]; do sleep 0.05; done"
    waiting = bash(f"echo hunter$((1+2)) > early; {wait}; echo $((6*7))mine > own")
    html = export(stage, stage.play(steps(waiting), story))
    assert "+42mine" in html and "hunter2" not in html
    assert "+5th" in meanwhile[0] and "hunter3" not in meanwhile[0]


def test_renames_modes_line_endings_and_symlinks_say_what_they_are(stage):
    for name in ("old", "run", "dos", "plain"):
        (stage.project / name).write_text(f"{name}\n")
    first = bash(r"mv old new; chmod +x run; printf 'dos\r\n' > dos; ln -s new link; echo 1 > twice; touch brief")
    session = play(stage, first, bash("ln -sf new plain; echo 2 > twice; rm brief"))
    (section,) = ask(stage, "changes", of="session", session=session)["sections"]
    assert {file["path"]: file["notes"] for file in section["files"]} == {
        "dos": ["Only the line endings changed, from LF to CRLF."],
        "link": ["A symlink. The line is its target."],
        "new": ["Renamed from old."],
        "plain": ["A file became a symlink."],
        "run": ["Made executable."],
        "twice": [],
    }
    assert section["files"][-1]["patch"] == "@@ -0,0 +1 @@\n+2\n"

    line = {"session": session, "path": "twice", "line": "1"}
    assert "Asked:" in ask(stage, "why", **line, text="2")
    with pytest.raises(PlayfiloError, match="not in twice now"):
        ask(stage, "why", **line, text="1")


def test_why_reads_the_sessions_own_work_tree(stage):
    git = "git init -q; git -c user.name=a -c user.email=a@b commit -qm 1 --allow-empty; git worktree add -q ../side"
    subprocess.run(git, shell=True, check=True, cwd=stage.project, env=stage.environ)
    session = play(stage, bash("echo there > file"))
    with stage.store() as store:
        answers = Answers(stage.config, None, stage.folder / "side", store)
        assert "Asked:" in answers.to("why", {"session": session, "path": "file", "line": "1", "text": "there"})
