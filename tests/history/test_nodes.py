import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from playfilo.history.blobs import Blob, split
from playfilo.history.canonical import canonical, digest
from playfilo.history.jsontext import MAX_NESTING, dumps, loads
from playfilo.history.nodes import make_node, read_entry
from playfilo.history.settings import Settings, read_config_json
from tests.support.graphs import linked, reply
from tests.support.needs import DATA

VECTORS = json.loads((DATA / "v4" / "hash-vectors.json").read_text("utf-8"))

texts = st.text(max_size=8) | st.sampled_from(["\ud800", "a\udc00", "\0", "\u2028", "__proto__", "10", "2"])
scalars = st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats(allow_nan=False) | texts
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=5)


def shaped(required, **optional):
    return st.fixed_dictionaries(required, optional=optional)


parts = values | st.one_of(
    shaped({"type": st.just("text")}, text=texts | values, textSignature=texts),
    shaped({"type": st.just("thinking")}, thinking=texts, thinkingSignature=texts),
    shaped({"type": st.just("toolCall")}, id=texts, name=texts, arguments=values, extra=values),
)
roles = st.sampled_from(["user", "assistant", "toolResult", "bashExecution", "pi_internal", "", 3])
messages = shaped({"role": roles}, content=st.lists(parts, max_size=4) | values, toolCallId=values, usage=values)
entries = st.one_of(
    shaped({"type": st.just("message"), "id": st.just("a1"), "message": messages}, extra=values),
    shaped({"type": st.sampled_from(["message", "compaction"]), "id": st.just("a1")}, message=values, summary=values),
)


def test_all_59_vectors_hash_as_in_javascript():
    assert len(VECTORS) == 59
    for vector in VECTORS:
        value = json.loads(vector["json"])
        assert (canonical(value), digest(value)) == (vector["canonical"], vector["sha256"])


@given(entries)
@settings(max_examples=400)
@example({"type": "custom", "id": "a1", "data": {"__proto__": 1, "big": 2**53 + 1, "one": 1.0}})
def test_entry_to_node_to_entry_is_the_identity(entry):
    node = make_node(entry, None)
    assert json.dumps(read_entry(node.role, node.blobs, 0, "other")) == json.dumps(entry)
    for blob in node.blobs:
        assert digest({"type": blob.type, "content": json.loads(blob.content.encode())}) == blob.id
    assert node.message is None or isinstance(node.message.text, str)


@pytest.mark.parametrize("pair", [(2**53 + 1, 2**53), ({"__proto__": 1}, {}), (1.0, 1)])
def test_values_that_share_a_blob_stay_apart(pair):
    def with_argument(value):
        entry = next(linked([reply("", "c")]))
        entry["message"]["content"][1]["arguments"] = {"value": value}
        return make_node(entry, None)

    first, second = map(with_argument, pair)
    assert first.blobs[1].id == second.blobs[1].id
    assert len({json.dumps(json.loads(node.blobs[1].content), sort_keys=True) for node in (first, second)}) == 1
    assert first.id != second.id


def test_a_message_has_the_blobs_of_v4_and_then_the_envelope():
    entry = reply("hi", "c1")
    entry["message"]["content"] += [{"type": "thinking", "thinking": "hm", "thinkingSignature": "s"}, {"type": "image"}]
    assert [(blob.type, json.loads(blob.content)) for blob in split(entry)][:-1] == [
        ("text", "hi"),
        ("tool_call", {"id": "c1", "name": "bash", "arguments": {"command": "ls"}}),
        ("thinking", "hm"),
        ("pi_meta", {"type": "image"}),
    ]
    assert split(entry)[-1].type == "envelope"


def test_older_blob_types_and_settings_are_read():
    whole = {"type": "label", "id": "x", "label": "here"}
    assert read_entry("pi_internal", [Blob("h", "pi_entry", dumps(whole))], 0, "x")["label"] == "here"
    image = Blob("h", "inline_data", '{"mimeType":"image/png","data":"AAAA"}')
    content = read_entry("user", [image], 0, "x")["message"]["content"]
    assert content == [{"type": "image", "mimeType": "image/png", "data": "AAAA"}]
    assert read_config_json('{"model":"gemini-2.5-pro"}') == Settings("google", "gemini-2.5-pro")


def test_a_damaged_envelope_leaves_the_words():
    blobs = [*split(reply("still here"))[:-1], Blob("h", "envelope", '"{broken"')]
    assert read_entry("assistant", blobs, 0, "x")["message"]["content"] == [{"type": "text", "text": "still here"}]


@pytest.mark.parametrize("depth", [MAX_NESTING + 1, 100_000])
def test_nesting_is_bounded(depth):
    assert digest(loads("[" * MAX_NESTING + "]" * MAX_NESTING))
    with pytest.raises(ValueError, match="limit of 200"):
        loads("[" * depth + "]" * depth)
