import re
import signal
import stat

from PIL import Image

from tests.support.fake_server import ANTHROPIC, Failure, Hold, Reply, Tokens, call
from tests.support.running import configure
from tests.support.terminal import ALT_ENTER, ALT_UP, ENTER, ESC, SHIFT_TAB, UP, ctrl


def said(request):
    return [message.text for message in request.messages if message.role == "user"]


def test_a_long_reply_stands_in_the_scrollback_exactly_once(launch, server):
    paragraphs = [f"Paragraph {number:03} has a **few** words." for number in range(150)]
    server.script(held := Hold("\n\n".join(paragraphs)))
    app = launch("write a lot")
    app.sees("Paragraph 050", "esc to stop")
    held.release()
    app.sees("Paragraph 149 has a few words.")
    app.submit("/quit")
    app.ends()
    assert re.findall(r"Paragraph \d+.*", app.text) == [text.replace("**", "") for text in paragraphs]
    assert "──" not in app.text and "esc to stop" not in app.text
    assert "To go on: playfilo --session" in app.text


def test_tools_thinking_cost_retries_and_compaction_show(launch, server, project, home):
    configure(home, "[retry]\nfirst_wait = 0.01\n[compaction]\nkeep_recent_tokens = 10")
    (project / "a.py").write_text("x = 1\n")
    waiting = "seq 101 130; until [ -e go ]; do sleep 0.05; done"
    edit = call("edit", path="a.py", edits=[{"oldText": "1", "newText": "2"}])
    server.script(
        Failure.overloaded(),
        Reply("Looking.", thinking="Pondering this.", calls=[call("bash", command=waiting), edit]),
        Reply("```python\nreturn 7\n```", usage=Tokens(100_000, 1000)),
        "Fine.",
        "The summary.",
    )
    app = launch(protocol=ANTHROPIC, rows=50)
    app.submit("go")
    app.sees("Retry 1 of 5", "○ bash", "  130")  # While it still runs.
    assert app.cell_of("Pondering").italics and not app.cell_of("Looking").italics
    (project / "go").touch()
    app.sees("● bash", "25 earlier lines", "1 - x = 1", "1 + x = 2", "return 7", "$0.3", "↑10")
    assert [app.cell_of(text).fg for text in ("x = 1", "x = 2", "return")] == ["red", "green", "magenta"]
    assert "  101\n" not in app.text
    app.press(ctrl("o"))
    app.sees("  101\n  102\n")
    app.submit("more", then="Fine.")
    app.submit("/compact", then="Compacted:")
    app.press(ctrl("o"))
    app.sees("The summary.")


def test_enter_steers_alt_enter_follows_up_and_esc_hands_the_queue_back(launch, server, project):
    (project / "later.py").write_text(
        """
import asyncio

def setup(agent):
    start = lambda: asyncio.ensure_future(agent.prompt("unasked"))
    agent.add_command("later", lambda text: asyncio.get_running_loop().call_later(0.2, start) and None)
"""
    )
    server.script(first := Hold("One moment."), "Steered.", "Followed.", second := Hold("Never finished."))
    app = launch("-e", "later.py", "start")
    app.sees("One")
    app.press("later", ALT_ENTER, "now", ENTER)
    app.sees("Steering: now", "Follow-up: later", "2 queued")
    first.release()
    app.until(lambda: "Followed." in app.text and "esc to stop" not in app.text)
    assert [said(request) for request in server.requests] == [["start"], ["start", "now"], ["start", "now", "later"]]

    app.submit("again")
    app.sees("Never")
    app.submit("oops")
    app.sees("1 queued")
    app.press(ALT_UP)
    app.until(lambda: app.editor == "oops")
    app.press(ENTER, "draft")
    app.sees("1 queued")
    app.press(ESC)
    app.until(lambda: "Stopped." in app.text and app.editor == "oops\n\ndraft")
    app.until(second.hung_up.is_set)

    server.script(Hold("Begun by an extension."), Failure.http(400, "no such luck"))
    app.press(ctrl("c"))
    app.submit("/later")
    app.sees("Begun", "esc to stop")
    app.press(ESC)
    app.until(lambda: "esc to stop" not in app.text)
    app.submit("fail", then="no such luck")
    app.submit("and on", then="OK.")
    app.press(ctrl("c"), ctrl("c"))
    app.ends()


def test_the_editor(launch, server, project, home):
    (project / "src").mkdir()
    (project / "src" / "billing.py").touch()
    (prompts := home / "prompts").mkdir(parents=True)
    (prompts / "greet.md").write_text("Say hello to $1.")
    key = server.environ["OPENAI_API_KEY"]
    app = launch(env={"EDITOR": "sed -i s/rough/polished/"})

    app.press("one", ctrl("j"), "two\\", ENTER, "three", "\x1b[13;2u", "see @bllng")
    app.sees("→ src/billing.py")
    app.press("\t")
    app.submit(key, then="OK.")
    assert said(server.requests[-1])[-1].startswith("one\ntwo\nthree\nsee @src/billing.py ")

    app.press("/gre\t")
    app.submit("Ada", then="OK.")
    assert said(server.requests[-1])[-1] == "Say hello to Ada."

    app.press("a rough draft", ctrl("g"))
    app.until(lambda: app.editor == "a polished draft")
    app.press(ctrl("c"))
    app.submit("/tre3", then="Did you mean /tree?")
    app.until(lambda: app.editor == "/tre3")

    app.press(ctrl("c"))
    app.submit("!echo sh$((1+1))own", then="sh2own")
    app.submit("!!echo hid$((1+1))den", then="not shown to the model")
    app.submit("!sleep 600")
    app.sees("esc to stop")
    app.press(ESC)
    app.sees("stopped")
    app.paste("!touch ran\n" + "a long paste\n" * 20)
    app.submit("", then="OK.")
    assert not (project / "ran").exists()
    app.press(SHIFT_TAB)
    app.sees("· high")
    app.submit("look", then="OK.")
    assert "sh2own" in (context := "".join(said(server.requests[-1]))) and "hid2den" not in context
    app.press(ctrl("d"))
    app.ends()

    [history] = (home / "history").iterdir()
    assert key not in history.read_text() and stat.S_IMODE(history.stat().st_mode) == 0o600
    app = launch("-c", protocol=None)
    app.sees("Resumed: one two", "> look", "sh2own")
    app.press(UP)
    app.until(lambda: app.editor == "look")


def test_a_first_run_without_a_key_says_what_to_do_and_loses_no_text(launch, server, project):
    Image.new("RGB", (8, 8)).save(project / "dot.png")
    app = launch("@dot.png", "hello", protocol=None, env={"OLLAMA_BASE_URL": f"{server.url}/v1"})
    app.sees("ANTHROPIC_API_KEY", "/demo", "/import")
    app.until(lambda: app.editor.startswith("hello") and app.editor.endswith("[image #1]"))
    app.press(ctrl("c"))
    (project / "playfilo.py").write_text("raise SystemExit('the project was imported')")
    app.submit("/import", then="No session files")
    app.until(lambda: "no model" in "".join(app.rows[app.screen.cursor.y :]))
    app.submit("/model")
    app.sees("── Model", "no key")
    app.submit("ollama/mine", then="The model is ollama/mine.")
    app.submit("look [image #1]", then="OK.")
    assert said(server.requests[0]) == ["look"] and "data:image/png" in str(server.requests[0].body)


def test_extensions_add_commands_and_ask_even_while_the_agent_opens(launch, project):
    (project / "asking.py").write_text(
        """
async def setup(agent):
    colour = await agent.ask("Which colour?", ["red", "green"])
    print("printed by the extension")

    async def paint(what):
        return f"{await agent.ask('Your name?')} paints the {what} **{colour}**"

    agent.add_command("paint", paint, "Paints a thing")
    agent.add_command("broken", lambda text: 1 / 0)
"""
    )
    app = launch("-e", "asking.py", protocol=None, ready="── Choose")
    app.submit("gr", then="printed by the extension")
    app.sees("no model")
    app.press("/pai")
    app.sees("Paints a thing")
    app.submit("nt door")
    app.sees("── Answer")
    app.submit("Ada", then="Ada paints the door green")
    app.submit("/broken", then="ZeroDivisionError")
    app.submit("/help", then="Queue a follow-up")
    assert re.search(r"/paint +Paints a thing", app.text)
    app.process.send_signal(signal.SIGINT)
    app.ends(130)
