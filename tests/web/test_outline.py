"""What the page is told about a session."""

from playfilo.formats.read import read_source
from playfilo.history.context import live_path
from playfilo.history.tokens import context_tokens
from playfilo.memory.titles import titles
from playfilo.store import graph, sessions
from playfilo.store.opening import open_store
from playfilo.transfer.ingest import ingest
from playfilo.web.answers import Answers
from playfilo.web.changes import Changes
from playfilo.web.entries import MAX_TEXT, entry_json
from playfilo.web.measures import measure
from playfilo.web.offline import offline_page
from playfilo.web.outline import outline
from tests.support.postgres import PASSWORD
from tests.support.stories import Stage, said


def test_sizes_are_those_that_the_agent_goes_by(stage):
    entries = [
        said("user", "word " * 100),
        said("assistant", "Counted.", usage={"input": 900, "cacheRead": 50, "output": 7}),
        said("user", "More."),
        said("assistant", "Broke.", stopReason="error", usage={"input": 5}),
        {"type": "compaction", "summary": "Short.", "firstKeptEntryId": "e2"},
        said("assistant", "Not counted."),
        said("user", "Another way.") | {"parentId": "e1"},
    ]
    session = stage.load("sizes", entries)
    sizes = []
    with stage.store() as store:
        drawn = outline(store, session, relatives=False)
        overhead = drawn["overhead"]
        for node_id, parent, *_ in drawn["rows"]:
            size = measure(store, graph.node(store, node_id))
            before = overhead if parent is None or "fresh" in size else sizes[parent]
            sizes.append(size.get("counted") or before + size.get("fresh", size.get("adds")))
            assert sizes[-1] == context_tokens(live_path(graph.ancestors(store, node_id)), overhead)
    assert len(sizes) == len(entries) and sizes[1] == 957 and overhead == 957 - (129 + 6) < sizes[4] < 957


def test_the_size_after_a_jump_has_the_system_prompt_and_the_tools(demo):
    with demo.store() as store:
        drawn = outline(store, sessions.recent(store, None)[0], relatives=False)
        note = graph.node(store, drawn["rows"][drawn["moves"][0]["arrival"]][0])
        sent = context_tokens(live_path(graph.ancestors(store, note.id)), drawn["overhead"])
        assert measure(store, note)["estimated"] == sent > drawn["overhead"] > 1000


def test_only_new_rows_are_sent_while_the_old_ones_stand(stage):
    session = stage.load("growing", [said("user", str(number)) for number in range(5)])
    with stage.store() as store:
        rows = outline(store, session, relatives=True)["rows"]
        assert outline(store, session, relatives=True, known=3, last=rows[2][0])["rows"] == rows[3:]
        assert outline(store, session, relatives=True, known=3, last=rows[1][0])["rows"] == rows
        assert outline(store, session, relatives=True, known=9, last="forgotten")["rows"] == rows


def test_an_export_has_nothing_of_a_fork(stage):
    session = stage.load("shared", [said("user", "For all to see"), said("assistant", "Yes.")])

    async def story(agent):
        await agent.prompt("Private question")

    stage.play(["Private answer"], story, from_node=session.head)
    with stage.store() as store:
        assert len(outline(store, session, relatives=True)["rows"]) >= 4
        html = offline_page(store, session, stage.config)
    assert "For all to see" in html and "Private" not in html


def test_the_command_enters_another_projects_folder_if_it_is_there(stage):
    (folder := stage.folder / "it's $here").mkdir()
    stage.load("here", [said("user", "Hi")], cwd=str(folder))
    stage.load("gone", [said("user", "Ho")], cwd=str(folder / "gone"))
    with stage.store() as store:
        answers = Answers(stage.config, None, stage.project, store)
        assert answers.to("outline", {"session": "gone"})["program"] == "playfilo"
        quoted = f"'{stage.folder}/it'\"'\"'s $here'"
        assert answers.to("outline", {"session": "here"})["program"] == f"cd {quoted} && playfilo"


def test_postgresql_gives_the_same_answers(stage, postgres_url):
    entries = [said("user", "Which way?"), said("assistant", "Left."), said("assistant", "Right.") | {"parentId": "e0"}]
    head = stage.load("both", entries).head
    query = {"session": "both", "node": head, "nodes": head, "limit": "5", "query": "right"}
    answered = []
    for url in (None, postgres_url):
        with open_store(stage.config, url, create=True) as store:
            ingest(store, read_source(stage.folder / "both.jsonl", print))
            answers = Answers(stage.config, url, stage.project, store)
            questions = ("pulse", "sessions", "outline", "captions", "entries", "locate", "target", "changes", "search")
            answered.append({question: answers.to(question, query) for question in questions})
    programs = [each["outline"].pop("program") for each in answered]
    assert answered[0] == answered[1] and answered[1]["search"][0]["node"] == head
    assert "--store 'postgresql://" in programs[1] and PASSWORD not in programs[1]


def test_missing_snapshots_are_a_message_and_do_not_stop_an_export(demo, tmp_path):
    with demo.store() as store:
        session = sessions.recent(store, None)[0]
        drawn = outline(store, session, relatives=False)
        node = drawn["rows"][drawn["changed"][0][0]][0]
        elsewhere = Stage(tmp_path).config
        assert [file["path"] for file in Changes(demo.config, store).at(node, "step")["sections"][0]["files"]] == [
            "bill.py"
        ]
        assert "snapshot" in Changes(elsewhere, store).at(node, "step")["problem"].lower()
        assert "Both tests pass" in offline_page(store, session, elsewhere)


def test_long_text_is_clipped(stage):
    session = stage.load("huge", [said("user", "x" * (MAX_TEXT + 500))])
    with stage.store() as store:
        assert "500 characters left out" in entry_json(graph.node(store, session.head))["parts"][0]["text"]


def test_the_edits_of_pi_and_claude_code_are_diffs(stage):
    forms = [{"edits": [{"oldText": "a\nb", "newText": "a\nc"}]}, {"old_string": "a\nb", "new_string": "a\nc"}]
    calls = [{"type": "toolCall", "id": "c", "name": "edit", "arguments": arguments} for arguments in forms]
    calls[1]["arguments"] |= {"file_path": "f", "replace_all": True}
    session = stage.load("edits", [said("assistant", *calls)])
    with stage.store() as store:
        parts = entry_json(graph.node(store, session.head))["parts"]
    diff, rest = {"type": "diff", "text": " a\n-b\n+c"}, {"type": "output", "text": "file_path: f\nreplace_all: true"}
    assert [part["parts"] for part in parts] == [[diff], [rest, diff]]


def test_forks_and_bare_commands_get_titles_of_their_own(stage):
    parent = stage.load("parent", [said("user", "Fix the bill"), said("assistant", "Yes.")])
    stage.load("init", [said("user", "/init"), said("assistant", "I wrote AGENTS.md.")])
    stage.load("later", [said("user", "/init"), said("assistant", "Done."), said("user", "Now the tax")])
    for _ in range(2):
        stage.play(["Yes."], lambda agent: agent.prompt("With decimals"), from_node=parent.head)
    stage.load("skill", [said("user", '<skill name="ship" location="/a">\nSteps.\n</skill>\n\nversion 2')])
    stage.load("answered", [said("user", "Review"), said("assistant", "All is well.")])
    stage.load("went-on", [said("user", "Review"), said("assistant", "No."), said("user", "Mend it")])
    with stage.store() as store:
        found = sorted(titles(store, sessions.recent(store, None), 60).values())
    assert found == [
        *("/init: I wrote AGENTS.md.", "/skill:ship version 2", "Fix the bill", "Now the tax"),
        *("Review · All is well.", "Review · Mend it", "With decimals", "With decimals (2)"),
    ]
