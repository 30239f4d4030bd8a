"""`why` as a command, a tool, a method and a tool of the MCP server."""

import json
import uuid

import pytest
from mcp import Client

from playfilo import PlayfiloError, open_history
from playfilo.config import load_config
from playfilo.hosts.mcp_server import memory_server
from playfilo.text import MASK
from playfilo.tools.why import why_tool
from tests.support.authors import author
from tests.support.fake_server import CHAT
from tests.support.running import configure, playfilo
from tests.support.trees import git, repository, write


@pytest.fixture
async def step(project):
    """The model has written line 2 of src/bill.py, and the user line 3."""
    repository(project, {"src/bill.py": "import os\nrate = 1\n", ".gitignore": ".env\n"})
    async with author() as model:
        step = await model.edit("Double it.", "src/bill.py", "rate = 1", "rate = 2")
    write(project, {"src/bill.py": "import os\nrate = 2\nmine()\n", ".env": "PASSWORD=swordfish\n"})
    return step


def test_the_commands_print_text_and_json(step, project):
    text = playfilo("why", "bill.py:2:7", cwd=project / "src").stdout
    assert text.startswith("src/bill.py:2  rate = 2\n") and f"[{step[:12]}]" in text and "Double it." in text
    found = json.loads(playfilo("why", "src/bill.py:2", "--json").stdout)
    assert (found["node"], found["prompt"], found["author"]) == (step, "Double it.", "model") and found["session"]
    lines = json.loads(playfilo("blame", "src/bill.py", "--json").stdout)
    assert [(line["node"], line["author"]) for line in lines] == [(None, "unknown"), (step, "model"), (None, "user")]
    names = [line.split()[0] for line in playfilo("blame", "src/bill.py").stdout.splitlines() if line]
    assert names == ["unknown", step[:12], "user", step[:12]]
    assert "src/bill.py:12" in playfilo("why", "src/bill.py", code=2).stderr
    assert "no commit 'abcdef1'" in playfilo("why", "abcdef1", code=1).stderr
    git(project, "commit", "-qam", "Double")
    assert "Double it." in playfilo("why", "HEAD").stdout
    assert [work["node"] for work in json.loads(playfilo("why", "--json", "HEAD").stdout)["work"]] == [step]


def test_agent_trace_has_ranges_and_names_a_revision_only_if_they_are_its(step, project):
    assert "vcs" not in json.loads(playfilo("blame", "src/bill.py", "--format", "agent-trace").stdout)
    git(project, "commit", "-qam", "Double")
    record = json.loads(playfilo("blame", "src/bill.py", "--format", "agent-trace").stdout)
    assert record["vcs"] == {"type": "git", "revision": git(project, "rev-parse", "HEAD").decode().strip()}
    assert record["version"] == "0.1.0" and uuid.UUID(record["id"]) and record["timestamp"].endswith("Z")
    (file,) = record["files"]
    assert [(each["contributor"]["type"], each["ranges"]) for each in file["conversations"]] == [
        (kind, [{"start_line": n, "end_line": n}]) for n, kind in enumerate(["unknown", "ai", "human"], 1)
    ]
    assert (file["path"], file["conversations"][1]["url"]) == ("src/bill.py", f"urn:playfilo:node:{step}")


@pytest.mark.parametrize("words", ["why is this failing -p", "why HEAD --mode text", "why not", "blame the cache"])
def test_a_prompt_may_still_start_with_these_words(project, server, words):
    repository(project, {"a": "\n"})
    playfilo(*words.split(), *server.args(CHAT), env=server.environ)
    assert server.requests[0].messages[-1].text == words.partition(" -")[0]


def test_history_why_starts_from_its_folder_and_masks_keys(step, project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open_history(cwd=project / "src") as history:
        assert history.why("bill.py", 2).node == history.why("bill.py:2").node == step
        with pytest.raises(PlayfiloError, match="Name a line"):
            history.why("bill.py")
    text = playfilo("why", ".env:1", cwd=project, env={"OPENAI_API_KEY": "PASSWORD=swordfish"}).stdout
    assert MASK in text and "swordfish" not in text


async def test_the_tool_answers_from_history_and_reads_out_no_file(step, project, home, tmp_path):
    write(tmp_path, {"outside": "x\n"})
    write(project, {"private.py": "x\n"})
    configure(home, '[permissions]\ndeny = ["read(private.py)"]\n')
    async with author() as model:

        async def ask(path, line):
            await model.step("Why?", model.call("why", path=path, line=line))
            return model.director.last_message

        text = await ask("src/bill.py", 2)
        assert text.startswith("--- archive: ") and step[:12] in text and "rate = 1" in text
        assert "swordfish" not in await ask(".env", 1) and "left this file out" in model.director.last_message
        assert "archive" not in await ask(str(tmp_path / "outside"), 1)
        assert "read(private.py)" in await ask("private.py", 1)
    spec = why_tool(load_config(), list).spec
    assert len(json.dumps({"description": spec.description, "parameters": spec.parameters})) <= 350


async def test_the_mcp_server_offers_it(step, project, tmp_path):
    write(tmp_path, {"outside": "x\n"})
    async with Client(memory_server(load_config(), None, project)) as client:
        found = await client.call_tool("why", {"path": "src/bill.py", "line": 2})
        refused = await client.call_tool("why", {"path": "../outside", "line": 1})
    assert step[:12] in found.content[0].text and refused.is_error and "outside the project" in refused.content[0].text
