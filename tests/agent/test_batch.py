from playfilo import events
from tests.support.director import directed


async def test_a_guessed_edit_shows_the_file_and_stops_a_write_in_the_same_reply(project):
    (project / "a").write_text("one\ntwo\n")
    async with directed() as director:
        guess = director.call("edit", path="a", oldText="quite unlike", newText="x")
        await director.prompt([guess, *(director.call("write", path=name, content="new") for name in ("./a", "b"))])
        assert (project / "a").read_text() == "one\ntwo\n"
        await director.prompt([director.call("write", path="a", content="new") for _ in range(2)])
        failed, refused, other, later, again = (event.result.text for event in director.seen(events.ToolEnd))
    assert failed.endswith("The whole file is:\none\ntwo\n") and refused.startswith("Not run")
    assert (other, later) == ("Created b (1 line).", "Replaced a: it had 2 lines, and now has 1 line.")
    assert again == "Nothing changed: a already holds exactly this text."
