from playfilo.formats.parsing.genai import ACKNOWLEDGEMENT
from tests.formats.samples import QWEN, STORY, assert_story, qwen
from tests.support.transcripts import outline, read, write


def convert(tmp_path, *more):
    return read(write(tmp_path / "s.jsonl", [*QWEN, *more]))[1]


def test_it_is_not_taken_for_claude_codes(tmp_path):
    source, entries, _ = read(write(tmp_path / "s.jsonl", QWEN))
    assert (source.origin, source.header["id"], source.header["cwd"]) == ("qwen-code", "qwen-1", "/garden")
    assert_story(entries)


def test_a_rewind_leaves_a_branch(tmp_path):
    entries = convert(tmp_path, qwen(7, "user", {"text": "weed"}), qwen(8, "system", subtype="rewind", parentUuid="q6"))
    assert (outline(entries), outline(entries, entries[-2]["id"])) == (STORY, [*STORY, "user weed"])


def test_a_compression_a_notification_and_a_title(tmp_path):
    history = [{"parts": [{"text": text}]} for text in ("so far", ACKNOWLEDGEMENT, "a file")]
    entries = convert(
        tmp_path,
        qwen(7, "system", subtype="chat_compression", systemPayload={"compressedHistory": history}),
        qwen(8, "user", {"text": "task done"}, subtype="notification"),
        qwen(9, "system", subtype="custom_title", systemPayload={"customTitle": "Peas"}),
    )
    assert outline(entries)[-2:] == ["compaction so far\n\na file", "custom_message task done"]
    assert entries[-1]["name"] == "Peas"


def test_a_subagent_names_its_parent(tmp_path):
    header = read(write(tmp_path / "s.jsonl", [QWEN[0] | {"isSidechain": True, "agentId": "a"}]))[0].header
    assert (header["id"], header["parentSessionId"]) == ("agent-a-qwen-1", "qwen-1")
