import json
from hashlib import sha256

import pytest

from playfilo.formats.parsing.genai import ACKNOWLEDGEMENT
from playfilo.formats.source import NotASession
from tests.formats.samples import GEMINI, STORY, assert_story, gemini
from tests.support.transcripts import outline, read, write

MESSAGES = [GEMINI[at] for at in (1, 2, 5, 6, 7)]


def convert(tmp_path, *more):
    return read(write(tmp_path / "s.jsonl", [*GEMINI, *more]))[1]


def test_a_log_gives_each_message_once_as_it_last_was(tmp_path):
    (tmp_path / ".project_root").write_text("/garden")
    source, entries, _ = read(write(tmp_path / "chats" / "s.jsonl", GEMINI))
    assert (source.origin, source.header["cwd"]) == ("gemini-cli", "/garden")
    assert_story(entries)


@pytest.mark.parametrize("indent", [None, 2])
def test_an_older_document_gives_the_same_entries_and_its_folder_by_hash(tmp_path, indent):
    document = GEMINI[0] | {"projectHash": sha256(b"/garden").hexdigest(), "messages": MESSAGES}
    (path := tmp_path / "session-1.json").write_text(json.dumps(document, indent=indent), "utf-8-sig", newline="\r\n")
    source, entries, _ = read(path)
    assert (source.header["cwd"], entries) == ("/garden", convert(tmp_path))


def test_a_cut_off_document_is_refused(tmp_path):
    (path := tmp_path / "session-1.json").write_text(json.dumps(GEMINI[0], indent=2)[:-5])
    with pytest.raises(NotASession, match="the file is not valid JSON"):
        read(path)


@pytest.mark.parametrize(
    "undo", [{"$rewindTo": "g5"}, {"$patch": {"removeIds": ["g5"]}}, {"$set": {"messages": MESSAGES}}]
)
def test_what_is_taken_back_stays_as_a_branch(tmp_path, undo):
    entries = convert(tmp_path, gemini("g5", "user", "weed"), undo)
    assert (outline(entries), outline(entries, entries[-2]["id"])) == (STORY, [*STORY, "user weed"])


@pytest.mark.parametrize("patched", [True, False])
def test_a_compression_keeps_what_came_before_on_the_path(tmp_path, patched):
    new = [gemini("s", "user", "so far"), gemini("a", "gemini", ACKNOWLEDGEMENT), gemini("k", "gemini", "Done.")]
    records = [*new, {"$patch": {"removeIds": ["g1", "g2", "g3", "g4"]}}] if patched else [{"$set": {"messages": new}}]
    entries = convert(tmp_path, *records, gemini("g5", "user", "weed"))
    assert outline(entries) == [*STORY, "compaction so far", "reply Done.", "user weed"]
