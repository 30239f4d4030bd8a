"""The four guarantees of docs/architecture.md, as a user of any host meets them. docs/hosts.md has the outcome.

Some hosts are slow to start, so there is one scenario for each guarantee.
"""

import asyncio
import re
import time
from pathlib import Path

from playfilo import open_history
from playfilo.history.notes import OPENING
from tests.support.fake_server import Failure, Hold, Reply, Tokens
from tests.support.graphs import jump, lines_of, pi_file, sql, tobe, user, write_lock
from tests.support.running import playfilo

PATIENCE = 30


async def test_1_the_graph_gets_every_entry_at_once_and_outlasts_a_failing_store(chat, server, home):
    server.script(hold := Hold("Held."))
    answer = asyncio.create_task(chat.prompt("One."))
    await hold.reached()
    await settled(chat, lambda: stored() == ["One."])
    assert chat.lags or not Path(session().file).exists()
    hold.release()
    assert await answer == "Held."
    await settled(chat, lambda: stored() == ["One.", "Held."])

    server.script("Locked out.", "Let in.")
    with write_lock(home):
        assert await chat.prompt("Two.") == "Locked out."
        assert stored() == ["One.", "Held."]
        assert "Locked out." in Path(session().file).read_text()
    assert await chat.prompt("Three.") == "Let in."
    assert sent(server.requests[-1]) == ["One.", "Held.", "Two.", "Locked out.", "Three."]
    await settled(chat, lambda: stored() == [*sent(server.requests[-1]), "Let in."])
    in_order = [entry_id for (entry_id,) in sql(home, "SELECT external_id FROM nodes ORDER BY rowid")]
    assert in_order == [line["id"] for line in lines_of(Path(session().file))[1:]]


async def test_2_a_jump_comes_before_retry_and_compaction_and_finishes_inside_the_prompt(chat, server, home):
    server.script("Started.")
    await chat.prompt("Start.")
    await settled(chat, lambda: stored() == ["Start.", "Started."])
    from_a_full_window = Reply("A dead end.", calls=[tobe(node("Started.").id, "Go left.")], usage=Tokens(99_000, 10))
    server.script(from_a_full_window, Failure.rate_limit(0), "Arrived.", "Gone on.")
    assert await chat.prompt("Explore.") == "Arrived."
    _, _, failed, retried = server.requests
    assert sent(failed) == sent(retried) == ["Start.", "Started.", "note: Go left."]

    assert await chat.prompt("Go on.") == "Gone on."
    assert sent(server.requests[-1]) == [*sent(retried), "Arrived.", "Go on."]
    assert not any(request.wants_summary for request in server.requests)
    await settled(chat, lambda: stored() == [*sent(server.requests[-1]), "Gone on."])
    assert node("A dead end.") and len(logged(home, "INCARNATE")) == 1


async def test_3_a_switch_is_logged_exactly_where_the_head_moves(chat, server, home):
    server.script("Before.", "After.")
    await chat.prompt("Old.")
    await settled(chat, lambda: stored() == ["Old.", "Before."])
    left = session()
    assert not logged(home, "SESSION_SWITCH")

    await chat.new_session()
    assert await chat.prompt("New.") == "After."
    assert sent(server.requests[-1]) == ["New."]
    await settled(chat, lambda: stored() == ["New.", "After."])
    switches = logged(home, "SESSION_SWITCH")
    with open_history() as history:
        before_the_prompt = [each.id for each in history.ancestors(node("New.").parent_id)]
        assert [(start, end in before_the_prompt) for start, end in switches] == [(left.head, True)] * chat.switches
        assert {each.id: each.head for each in history.sessions(all_projects=True)}[left.id] == left.head


async def test_4_entries_that_lack_fields_are_ordinary(chat, server, project):
    bare = [{"role": "user"}, {"role": "assistant"}, {"role": "toolResult"}, {"role": "assistant", "content": "Plain."}]
    odd = [{"type": "message"}, {"type": "model_change"}]
    entries = [*odd, user("Hi."), *({"type": "message", "message": message} for message in bare)]
    await asyncio.to_thread(playfilo, "import", pi_file(project / "bare.jsonl", entries))

    server.script(jump(node("Plain.").id, "Read on."), "Read.", "Gone on.")
    assert await chat.prompt("Go there.") == "Read."
    assert await chat.prompt("Go on.") == "Gone on."
    there = sent(server.requests[-1])
    assert there[0] == "Hi." and there[-4:] == ["Plain.", "note: Read on.", "Read.", "Go on."]


def brief(text):
    """A note is cut down to what the model wrote. A host may put its own words in front of a prompt."""
    if note := re.match(rf"{re.escape(OPENING)}(.*)", text):
        return f"note: {note[1]}"
    return re.sub(r"(?s)\A.*(\] |\n)", "", text)


def sent(request):
    return [brief(message.text) for message in request.messages]


def session():
    with open_history() as history:
        return history.sessions(all_projects=True)[0]


def stored():
    """The messages on the path to the head that moved last. Pi also keeps a failed attempt, as an empty reply."""
    with open_history() as history:
        heads = [each.head for each in history.sessions(all_projects=True) if each.head]
        path = [*history.ancestors(heads[0])][::-1] if heads else []
    return [brief(each.message.text) for each in path if each.message and each.message.text]


def node(text):
    with open_history() as history:
        records = [record for each in history.sessions(all_projects=True) for record in history.records(each.id)]
    return next(each.node for each in records if each.node.message and brief(each.node.message.text) == text)


def logged(home, kind):
    return sql(home, "SELECT from_node, to_node FROM action_log WHERE action_type = ?", kind)


async def settled(chat, condition):
    """It must hold now, or in a host that lags, soon."""
    deadline = time.monotonic() + PATIENCE * chat.lags
    while not condition():
        assert time.monotonic() < deadline, stored()
        await asyncio.sleep(0.1)
