import pytest

from playfilo.formats.edits import Written, written_by
from playfilo.formats.programs import usual_places
from playfilo.formats.read import read_sources
from playfilo.history.messages import AssistantMessage, UserMessage
from tests.formats.samples import messages

NAME = ".aider.chat.history.md"


def chat(reply, second=0):
    return (
        f"\n# aider chat started at 2026-03-01 10:00:0{second}\n\n> Model: test with diff edit format  \n\n"
        f"#### /add bed.py  \n> Added bed.py to the chat  \n\n#### sow  \n#### in rows  \n\n{reply}\n\n"
        "> Tokens: 2k sent.\nCost: $0.01  \n> Applied edit to bed.py  \n"
    )


def sessions(tmp_path, text):
    (tmp_path / NAME).write_text(text, newline="")
    return [(source.header, list(source.entries)) for source in read_sources(tmp_path / NAME, pytest.fail)]


def test_each_run_with_a_prompt_is_a_session(tmp_path):
    reply = "Sowing.\n\n> a quote\n\n#### A heading"
    text = chat(reply) + "\n# aider chat started at 2026-03-01 10:00:01\n\n#### /exit  \n" + chat("Again.", 2)
    (header, entries), (other, _) = found = sessions(tmp_path, text)
    assert (header["cwd"], header["timestamp"]) == (str(tmp_path), "2026-03-01T10:00:00.000Z")
    assert header["id"] != other["id"]
    assert [message.text for message in messages(entries, UserMessage)] == ["sow\nin rows"]
    assert [(message.text, message.model) for message in messages(entries, AssistantMessage)] == [(reply, "test")]
    assert sessions(tmp_path, "\ufeff" + text.replace("\n", "\r\n")) == found


def test_a_file_whose_trailing_spaces_were_trimmed(tmp_path):
    text = chat("```\n> not aider's\n```").replace("\nCost:", " Cost:")
    assert sessions(tmp_path, text.replace("  \n", "\n")) == sessions(tmp_path, text)


SEARCH = "<<<<<<< SEARCH\nweeds\n=======\npeas\n>>>>>>> REPLACE"


@pytest.mark.parametrize(
    ("reply", "replaced"),
    [
        (f"bed.py\n```python\n{SEARCH}\n```\nother.py\n```\n{SEARCH}\n```", "weeds\n"),
        (f"```python\nbed.py\n{SEARCH}\n```", "weeds\n"),
        ("```diff\n--- bed.py\n+++ bed.py\n@@ ... @@\n-weeds\n+peas\n```", "weeds\n"),
        ("**bed.py**\n```python\npeas\n```\nRun it:\n```sh\npython bed.py\n```", None),
    ],
)
def test_an_applied_edit_becomes_a_call(tmp_path, reply, replaced):
    [said] = messages(sessions(tmp_path, chat(reply))[0][1], AssistantMessage)
    assert [written_by(call) for call in said.calls] == [[Written("bed.py", "peas\n", replaced)]]


def test_its_file_is_found_at_the_root_of_the_repository(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / NAME).touch()
    assert [path for *_, places in usual_places({"HOME": str(tmp_path)}, tmp_path / "src") for path in places] == [
        tmp_path / NAME
    ]
