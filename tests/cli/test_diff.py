import json

import pytest

from tests.support.director import directed
from tests.support.running import playfilo
from tests.support.trees import texts, write


@pytest.fixture
async def nodes(project):
    write(project, {"a": "0\n", "gone": "x\n"})
    async with directed() as run:
        return await run.prompt(), await run.shell(r"echo 1 > a; rm gone; printf '\0' > 'new one'")


def test_diff_compares_two_nodes_or_one_with_now(project, nodes):
    early, late = nodes
    assert "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-0\n+1\n" in playfilo("diff", early, late).stdout
    assert playfilo("diff", early[:8], "--stat").stdout.splitlines() == [
        "modified       +1 -1  a",
        "deleted        +0 -1  gone",
        "added         binary  new one",
        "3 files, +1 -2",
    ]
    assert playfilo("diff", "HEAD").stdout == ""
    write(project, {"a": "1\n2\n"})
    assert json.loads(playfilo("diff", "HEAD", "--json", "--stat").stdout) == [
        {"path": "a", "status": "modified", "binary": False, "added": 1, "removed": 0}
    ]


def test_diff_names_what_it_cannot_compare(nodes, tmp_path):
    assert "not found" in playfilo("diff", "nonsense", code=1).stderr
    write(tmp_path / "elsewhere", {"x": ""})
    assert "another folder" in playfilo("diff", nodes[0], cwd=tmp_path / "elsewhere", code=1).stderr


def test_rewind_prints_a_command_that_brings_the_files_back(project, nodes):
    write(project, {"a": "mine\n"})
    before = texts(project)
    output = playfilo("rewind", nodes[0], "--files").stdout
    assert texts(project) == {"a": "0\n", "gone": "x\n"}
    playfilo(*output.partition("To get the files back: playfilo ")[2].split())
    assert texts(project) == before
