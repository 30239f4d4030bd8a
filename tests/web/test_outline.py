"""What the page is told about a session."""

from playfilo.formats.read import read_source
from playfilo.history.context import live_path
from playfilo.history.tokens import context_tokens
from playfilo.store import graph, sessions
from playfilo.store.opening import open_store
from playfilo.transfer.ingest import ingest
from playfilo.web.answers import Answers
from playfilo.web.captions import caption
from playfilo.web.entries import MAX_TEXT, changes_json, entry_json
from playfilo.web.markup import MAX_HIGHLIGHTED, MAX_MARKDOWN, markdown_html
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
        for row in outline(store, session, relatives=False)["rows"]:
            before = 0 if row["parent"] is None else sizes[row["parent"]]
            size = caption(store, graph.node(store, row["id"]))
            sizes.append(size.get("counted") or size.get("estimated") or before + size["adds"])
            assert sizes[-1] == context_tokens(live_path(graph.ancestors(store, row["id"])))
    assert len(sizes) == len(entries) and sizes[1] == 957 > sizes[4]


def test_only_new_rows_are_sent_while_the_old_ones_stand(stage):
    session = stage.load("growing", [said("user", str(number)) for number in range(5)])
    with stage.store() as store:
        rows = outline(store, session, relatives=True)["rows"]
        assert outline(store, session, relatives=True, known=3, last=rows[2]["id"])["rows"] == rows[3:]
        assert outline(store, session, relatives=True, known=3, last=rows[1]["id"])["rows"] == rows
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
        node = graph.node(store, drawn["rows"][drawn["changed"][0]]["id"])
        elsewhere = Stage(tmp_path).config
        assert [file["path"] for file in changes_json(demo.config, store, node)["files"]] == ["bill.py"]
        assert "snapshot" in changes_json(elsewhere, store, node)["problem"].lower()
        assert "Both tests pass" in offline_page(store, session, elsewhere)


def test_long_text_is_shown_plain_and_then_clipped(stage):
    assert 'class="t-k"' in markdown_html("```python\npass\n```")
    assert 'class="t-k"' not in markdown_html("```python\n" + "pass\n" * (MAX_HIGHLIGHTED // 4) + "```")
    assert markdown_html("<" * (MAX_MARKDOWN + 1)) == f"<pre>{'&lt;' * (MAX_MARKDOWN + 1)}</pre>"
    session = stage.load("huge", [said("user", "x" * (MAX_TEXT + 500))])
    with stage.store() as store:
        assert "500 characters left out" in entry_json(graph.node(store, session.head))["parts"][0]["text"]


def test_the_edits_of_pi_and_claude_code_are_diffs(stage):
    forms = [{"edits": [{"oldText": "a\nb", "newText": "a\nc"}]}, {"old_string": "a\nb", "new_string": "a\nc"}]
    calls = [{"type": "toolCall", "id": "c", "name": "edit", "arguments": arguments} for arguments in forms]
    session = stage.load("edits", [said("assistant", *calls)])
    with stage.store() as store:
        parts = entry_json(graph.node(store, session.head))["parts"]
    assert [part["parts"] for part in parts] == [[{"type": "diff", "text": " a\n-b\n+c"}]] * 2
