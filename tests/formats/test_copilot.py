from playfilo.history.messages import AssistantMessage, Image, UserMessage
from tests.formats.samples import COPILOT, STORY, assert_story, copilot, messages
from tests.support.transcripts import PIXEL, outline, read, write


def convert(tmp_path, *records):
    return read(write(tmp_path / "events.jsonl", records))[1]


def test_events_become_messages(tmp_path):
    source, entries, _ = read(write(tmp_path / "events.jsonl", COPILOT))
    assert (source.origin, source.header["id"], source.header["cwd"]) == ("copilot-cli", "copilot-1", "/garden")
    assert_story(entries)


def test_a_subagent_is_a_tree_of_its_own_and_never_the_head(tmp_path):
    asked, said = (copilot(kind, content="dig") | {"agentId": "a"} for kind in ("user.message", "assistant.message"))
    entries = convert(tmp_path, *COPILOT[:4], asked, *COPILOT[4:], said)
    assert (outline(entries), outline(entries, entries[-2]["id"])) == (STORY, ["user dig", "reply dig"])


def test_a_rewind_an_error_and_a_compaction(tmp_path):
    entries = convert(
        tmp_path,
        *COPILOT,
        copilot("user.message", "undone", content="weed"),
        copilot("session.snapshot_rewind", upToEventId="undone"),
        copilot("session.error", message="no credit"),
        copilot("session.compaction_complete", success=True, summaryContent="so far"),
    )
    assert outline(entries) == [*STORY, "reply", "compaction so far"]
    assert messages(entries, AssistantMessage)[-1].error == "no credit"


def test_an_image_is_taken_from_its_asset(tmp_path):
    asset = copilot("session.binary_asset", assetId="a", mimeType="image/png", data=PIXEL)
    entries = convert(
        tmp_path, COPILOT[0], asset, copilot("user.message", content="see", attachments=[{"assetId": "a"}])
    )
    assert messages(entries, UserMessage)[0].content[1] == Image(PIXEL, "image/png")


def test_a_prompt_that_a_hook_was_given_appears_once(tmp_path):
    hook = copilot("hook.start", hookType="userPromptSubmitted", input={"prompt": "sow"})
    for prompt in ([hook], [hook, COPILOT[1]], [COPILOT[1], hook]):
        assert outline(convert(tmp_path, COPILOT[0], *prompt, *COPILOT[2:])) == STORY
