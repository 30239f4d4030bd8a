"""What the first release wrote must open for ever."""

import json
import shutil

import pytest

from playfilo.config import load_config
from playfilo.history.context import pi_context
from playfilo.memory.search import search
from playfilo.memory.trace import traced_actions
from playfilo.memory.view import resolve
from playfilo.store import graph, sessions
from playfilo.store.opening import open_store
from playfilo.text import MASK
from tests.support.director import directed
from tests.support.graphs import sql
from tests.support.needs import DATA
from tests.support.whole import problems

FOLDER = DATA / "format-1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text("utf-8"))
SESSION = EXPECTED["session"]


@pytest.fixture
def old_home(home):
    home.mkdir()
    shutil.copy(FOLDER / "playfilo.db", home)
    return home


def path_to(store, head):
    return [node.id for node in graph.ancestors(store, head)]


def test_the_store_is_whole_and_has_every_path(old_home):
    with open_store(load_config()) as store:
        assert {found.id: path_to(store, found.head) for found in sessions.recent(store, None)} == EXPECTED["paths"]
        assert problems(store) == []


def test_it_ends_up_with_the_tables_of_a_new_store(old_home, tmp_path):
    """If this fails, a schema has changed: raise `FORMAT`, and add a migration."""
    for folder in (old_home, tmp_path):
        open_store(load_config(folder), create=True).close()
    schema = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert sql(old_home, schema) == sql(tmp_path, schema)


async def test_its_session_goes_on_with_its_labels_jumps_words_and_forgotten_text(old_home, project):
    async with directed(session=SESSION) as director:
        runtime = director.agent._runtime
        assert pi_context(runtime.session.path) == EXPECTED["context"]
        assert runtime.thinking == "high"
        assert resolve(runtime.view(), "planted").id in EXPECTED["paths"][SESSION]
        assert {"INCARNATE", "REWIND"} <= {action.type for action in traced_actions(runtime.view(), 15, "all")}
        (hit,) = search(runtime.view(), "lovage")
        assert hit.node.message.text.startswith(f"The gate's code is {MASK}")
        await director.agent.prompt("Was it marigold-4711-trowel?")
        assert director.last_message == f"Was it {MASK}?"
    assert problems() == []


async def test_the_session_file_alone_gives_the_same_nodes_and_context(project):
    async with directed(session=shutil.copy(FOLDER / "session.jsonl", project)) as director:
        runtime = director.agent._runtime
        assert pi_context(runtime.session.path) == EXPECTED["context"]
        assert path_to(runtime.services.store, director.agent.head) == EXPECTED["paths"][SESSION]
