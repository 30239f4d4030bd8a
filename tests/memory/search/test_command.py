import json

import pytest

from playfilo.history.entries import iso_time
from tests.support.graphs import pi_file, reply, result, user
from tests.support.running import playfilo


def hits(*arguments, **options):
    return json.loads(playfilo("search", *arguments, "--json", **options).stdout)


@pytest.fixture
def imported(project, tmp_path):
    late = {"timestamp": "2024-03-14T23:30:00.000Z"}
    entries = [
        user("find the wombat"),
        reply("a wombat \x1b[2J\ud800 then", "c") | late,
        result("c", "no wombat") | late,
    ]
    other = pi_file(tmp_path / "other.jsonl", [user("their wombat")], "theirs")
    playfilo("import", pi_file(project / "ours.jsonl", entries, "ours"), other)


def test_hits_as_json_and_as_text(imported):
    (hit,) = hits("find", "wombats", "--limit", 1)
    assert hit == {
        **dict.fromkeys(["node", "target"], hit["node"]),
        "entry_id": "e0",
        "session": "ours",
        "role": "user",
        "snippet": "find the wombat",
        "direct": True,
        "left": None,
        "call": None,
        "results": [],
        "time": iso_time(1_700_000_000_000),
    }
    text = playfilo("search", "wombat").stdout
    assert f"[{hit['node'][:12]}] 2023-11-14 user" in text
    assert "to go on from here use [" in text
    assert "\x1b" not in text
    assert "their" not in text
    assert "find the wombat" in playfilo("recall", hit["node"][:12]).stdout


def test_filters(imported):
    def among(*flags, zone="UTC"):
        return sorted(f"{hit['session']} {hit['entry_id']}" for hit in hits("wombat", *flags, env={"TZ": zone}))

    assert among("--scope", "all", "--role", "USER") == ["ours e0", "theirs e0"]
    assert among("--session", "the") == ["theirs e0"]
    assert among("--since", "2024-03-14", "--until", "2024-03-14", "--role", "tool") == ["ours e2"]
    assert among("--until", "2024-03-14", zone="JST-9") == ["ours e0"]
    assert among("--since", "2d") == []


def test_bad_input_is_explained(project, home):
    done = playfilo("search", "wombat")
    assert (done.stdout, "--scope all" in done.stderr) == ("", True)
    assert "'soon' is no time" in playfilo("search", "wombat", "--since", "soon", code=2).stderr
    assert "no session 'nope'" in playfilo("search", "wombat", "--session", "nope", code=1).stderr
    assert not home.exists()
