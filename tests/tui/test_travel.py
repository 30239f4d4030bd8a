import base64
import json
import re

from tests.support.fake_server import CHAT, Reply, call
from tests.support.running import playfilo
from tests.support.terminal import DOWN, ENTER, HOME, TAB, UP, ctrl


def writes(content):
    return Reply(calls=[call("write", path="a.txt", content=content)])


def said(request):
    return [message.text for message in request.messages if message.role == "user"]


def test_undo_redo_tree_and_diff_move_the_files(launch, server, project):
    file = project / "a.txt"
    server.script(writes("one\n"), "Wrote one.", writes("two\n"), "Wrote two.")
    app = launch()
    app.submit("/undo", then="no prompt to undo")
    app.submit("first", then="Wrote one.")
    app.submit("/label good", then="now labelled good")
    app.submit("second", then="Wrote two.")
    app.submit("/diff good", then="a.txt modified +1 -1")
    app.submit("/diff", then="a.txt added +1 -0")

    app.submit("/undo", then="Restored 1 file")
    app.until(lambda: app.editor == "second")
    assert file.read_text() == "one\n"
    app.press(ctrl("c"))
    app.submit("/redo", then="Redone")
    assert file.read_text() == "two\n"

    file.write_text("mine\n")
    app.submit("/undo", then="── Choose")
    app.submit("", then="\n  Leave everything as it is\n")
    assert file.read_text() == "mine\n"

    app.submit("/tree", then="── Tree")
    app.press(UP)
    app.sees("[good] assistant: Wrote one.", "write result · changed a.txt")
    app.submit("good", then="1 file changed since then: a.txt")
    app.press(DOWN)
    app.submit("", then="To get the files back")
    assert file.read_text() == "one\n"
    app.submit("third", then="OK.")
    assert said(server.requests[-1]) == ["first", "third"]

    app.submit("/tree", then="├ user: second")
    app.press(TAB, HOME)
    app.submit("", then="changed since then")
    app.submit("keep", then="Now at")
    app.until(lambda: app.editor == "first")
    app.submit(" again", then="OK.")
    assert said(server.requests[-1]) == ["first again"] and file.read_text() == "one\n"


def test_a_resume_offers_to_restore_the_files_that_differ(launch, server, project):
    server.script(writes("one\n"), "Wrote one.")
    playfilo("-p", "first", *server.args(CHAT), env=server.environ)
    (project / "a.txt").unlink()
    app = launch("-c")
    app.sees("1 file changed since this conversation's last message: a.txt.")
    app.submit("/restore", then="Restored 1 file: added a.txt.")
    app.submit("second", then="OK.")
    assert ((project / "a.txt").read_text(), said(server.requests[-1])) == ("one\n", ["first", "second"])

    fork = launch("-c")  # The first is still open.
    fork.sees("this is a fork")
    fork.submit("/diff", then="a.txt added +1 -0")
    fork.submit("third", then="OK.")
    fork.until(lambda: fork.screen.title == "third · project")
    fork.submit("/diff", then="a.txt added +1 -0")
    app.submit("/resume", then="→ third")


def test_a_jump_is_a_card_and_what_was_said_before_it_stays(launch, server):
    def jump(request):
        target = re.search(r"\[(\w{12})\]", request.messages[-1].text)[1]
        tobe = call("tobe", target_node_hash=target, carryover_message="That was a dead end.", files="restore")
        return Reply("Going back.", calls=[tobe])

    server.script(writes("x " * 2000), Reply(calls=[call("life", ancestors=10)]), jump, "Arrived.")
    app = launch()
    app.submit("try it", then="Arrived.")
    card = r"Going back\.\n\n╭─ Jumped\n│ from +\w{12} .*\n│ to +\w{12} user: try it\n│ note +That was a dead end\.\n"
    assert re.search(card + r"│ context .* tokens shed\n│ files +1 file restored: a\.txt\n", app.text), app.text
    assert "INCARNATION" not in app.text


def test_sessions_are_named_searched_forked_exported_and_resumed(launch, server, project):
    server.script("The walrus sings.", "Unrelated.")
    app = launch()
    app.submit("tell me", then="The walrus sings.")
    app.submit("/name zoo", then="now called zoo")
    app.submit("/session", then="1 prompt, 1 reply")
    app.submit("/copy", then="the last reply")
    assert b"]52;c;" + base64.b64encode(b"The walrus sings.") in app.raw
    for name in ("out.md", "out.jsonl", "out.html"):
        app.submit(f"/export {name}", then="Exported")
        assert "walrus" in (project / name).read_text()
    (project / "out.md").write_text("mine")
    app.submit("/export out.md", then="── Choose")
    app.submit("", then="\n  Keep it\n")
    assert (project / "out.md").read_text() == "mine"
    for file in project.iterdir():
        file.unlink()

    app.submit("/new", then="New session")
    app.submit("something else", then="Unrelated.")
    assert said(server.requests[-1]) == ["something else"]
    app.submit("/search walrus", then="other session")
    app.submit("", then="Now at")
    app.submit("go on", then="OK.")
    assert said(server.requests[-1]) == ["tell me", "go on"]
    app.submit("/fork", then="── Fork from")
    app.submit("", then="Forked at")
    app.submit("/new", then="New session")
    app.submit("/thinking high", then="Thinking is high")
    app.submit("/quit")
    app.ends()
    assert len(json.loads(playfilo("sessions", "--json").stdout)) == 3
    assert "is whole" in (checked := playfilo("fsck").stdout) and "3 sessions" in checked

    app = launch("-r", "--thinking", "low", protocol=None, ready="── Resume")
    app.press("zoo", ENTER)
    app.sees("Resumed: zoo", "The walrus sings.")
    app.submit("/thinking", then="low ✓")
    assert "go on" not in app.text
