import json
from dataclasses import replace

import pytest

from playfilo.formats.read import read_source
from playfilo.history.context import context, live_path, pi_context
from playfilo.history.messages import AssistantMessage, Image, Text, Thinking, ToolCall, ToolResultMessage, UserMessage
from playfilo.history.repair import INTERRUPTED, STOPPED, STOPPED_EARLY, Audience, repair
from playfilo.store import graph, sessions
from playfilo.store.opening import memory_store
from playfilo.text import MASK
from playfilo.transfer.ingest import ingest
from tests.support.graphs import PIXEL
from tests.support.needs import DATA

AUDIENCE = Audience("anthropic", "anthropic-messages", "m", "prompt", "tools")


def path_in(version, entry_id=None):
    store = memory_store()
    session = ingest(store, read_source(DATA / "pi" / f"session-{version}.jsonl", pytest.fail)).session
    return live_path(graph.ancestors(store, sessions.node_id_of(store, session.id, entry_id or "") or session.head))


def ask(text):
    return UserMessage((Text(text),))


def thought(history, text, *, audience=AUDIENCE):
    """The history with one more signed reply, and a prompt after it."""
    parts = Thinking(text, "signature"), Text("answer")
    binding = repair(history, audience)[1]
    return [
        *history,
        AssistantMessage(parts, "stop", audience.api, audience.provider, audience.model, made_with=binding),
        ask("more"),
    ]


def reasoning(history, audience=AUDIENCE):
    return [
        part.text for message in repair(history, audience)[0] for part in message.content if isinstance(part, Thinking)
    ]


@pytest.mark.parametrize("version", ["0.58.4", "0.61.1", "1.10.0"])
def test_our_context_is_pis(version):
    assert pi_context(path_in(version)) == json.loads((DATA / "pi" / f"session-{version}.context.json").read_text())


def test_an_edit_holds_on_its_own_branch_and_system_messages_are_never_sent():
    texts = [message.text for _, message in context(path_in("1.10.0", "9413d349"))]
    assert texts[1:] == ["rPeas", "Leeks how deep?", "(edited answer)", "Onions store how long?", "rOnions"]


def test_calls_and_results_are_paired_in_order():
    calls = AssistantMessage((ToolCall("call_1|fc_2", "a b"), ToolCall("x", "t"), ToolCall("x", "t")))
    results = [ToolResultMessage(call_id, "t", (Text(call_id),)) for call_id in ("orphan", "x", "call_1|fc_2")]
    sent = repair([ask("go"), calls, results[0], ask("wait"), *results[1:]], AUDIENCE)[0]
    ids = [call.id for call in sent[1].calls]
    assert len(set(ids)) == 3 and all(call_id.replace("_", "").isalnum() for call_id in ids)
    assert [(m.call_id, m.text) for m in sent[2:5]] == list(zip(ids, ["call_1|fc_2", "x", INTERRUPTED], strict=True))
    assert sent[5:] == [ask("wait")]


def test_what_no_provider_takes_is_left_out():
    broken = UserMessage((Text("half \ud83d"), Image("bm90IGFuIGltYWdl", "image/png")))
    failed = AssistantMessage((Text("partial"), ToolCall("c", "t")), "error")
    sent = repair([ask(" "), broken, failed, AssistantMessage(())], AUDIENCE)[0]
    assert [message.text for message in sent] == ["half \ufffd\n(An image was left out: it is damaged or too large.)"]


def test_a_stopped_reply_is_sent_as_its_words_and_costs_no_reasoning():
    before = thought([ask("go")], "one")
    half = AssistantMessage((Thinking("hm"), Text("half", "item-id"), ToolCall("c", "t")), "aborted")
    history = thought([*before, half, ask("again"), AssistantMessage((Thinking("hm"),), "aborted"), ask("on")], "two")
    sent = repair(history, AUDIENCE)[0]
    assert sent[:3] == before and sent[3].content == (Text("half"),) and reasoning(history) == ["one", "two"]
    assert sent[4:8] == [ask(STOPPED), ask("again"), ask(STOPPED_EARLY), ask("on")]


def test_a_blank_signed_text_returns_with_its_reasoning_and_leaves_with_it():
    history = thought([ask("go")], "one")
    history[1] = replace(history[1], content=(*history[1].content, Text("\n", "item-id")))
    assert repair(history, AUDIENCE)[0] == history
    assert repair(history, replace(AUDIENCE, tools="other"))[0][1].content == (Text("answer"),)


@pytest.mark.parametrize(("count", "kept"), [(100, 100), (101, 76), (125, 100)])
def test_the_oldest_images_make_room(count, kept):
    sent = repair([UserMessage((Image(PIXEL, "image/png"),))] * count, AUDIENCE)[0]
    assert [isinstance(message.content[0], Image) for message in sent] == [False] * (count - kept) + [True] * kept


def test_reasoning_is_withheld_up_to_the_last_change():
    history = thought(thought([ask("go")], "one"), "two")
    assert reasoning(history) == ["one", "two"]
    assert reasoning(history[:3]) == ["one"]
    assert reasoning([ask("edited"), *history[1:]]) == []
    assert reasoning(thought([ask("edited"), *history[1:]], "three")) == ["three"]
    assert reasoning(thought(history, f"a {MASK}")) == []
    for other in (
        Audience("openai", "openai-responses", "m", "prompt", "tools"),
        Audience("anthropic", AUDIENCE.api, "m", "new", "tools"),
    ):
        assert reasoning(history, other) == []
        assert reasoning(thought(thought(history, "theirs", audience=other), "ours")) == ["ours"]
