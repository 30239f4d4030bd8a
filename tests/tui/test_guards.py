import os
import re
import signal

import pytest

from tests.support.fake_server import Hold, Reply, call
from tests.support.running import playfilo
from tests.support.terminal import ctrl

HOSTILE = "\x1b]0;owned\x07\x1b[2J\x9b31m[red]markup[/red]"


def test_escapes_and_markup_stay_text_at_40_columns_without_colour(launch, server, project):
    (project / "trap").write_text(HOSTILE)
    calls = [call("bash", command="cat trap"), call("write", path="a\x1b[2Jb", content=HOSTILE)]
    server.script(Reply(f"{HOSTILE} &#x202e; <b>", thinking=HOSTILE, calls=calls), "漢字" * 30 + " 🙂 end")
    app = launch(columns=40, rows=16, env={"NO_COLOR": "1"})
    app.paste(f"日本語 {HOSTILE}")
    app.submit("", then="end")
    assert app.text.count("漢") == app.text.count("字") == 30
    assert "\\x9b31m[red]markup[/red]\\u202e<b>" in "".join(app.text.split())
    app.submit("/diff", then="1 file changed")
    app.paste("/name \x1bx")
    app.submit("", then="now called")
    for command, title in [("/tree", "── Tree"), ("/search markup", "── Search"), ("/thinking", "── Thinking")]:
        app.submit(command, then=title)
        app.press(ctrl("o"), ctrl("c"))
        app.until(lambda title=title: title not in app.text)
    app.submit("/quit")
    app.ends()
    titles = re.compile(rb"\x1b\]2;([^\x00-\x1f]*)\x07")
    assert any(rb"\x1b]0;owned\x07" in title for title in titles.findall(app.raw))
    assert not re.search(rb"\x1b\]|\x1b\[2J|\x07|\xc2\x9b|\xe2\x80\xae", titles.sub(rb"\1", app.raw))
    codes = {code for found in re.findall(rb"\x1b\[([\d;]*)m", app.raw) for code in found.split(b";")}
    assert codes and all(int(code or 0) < 10 for code in codes)


def test_a_megabyte_is_pasted_whole_and_no_session_leaves_nothing(launch, server, home):
    text = "".join(f"line {number} of the log\r" for number in range(50_000))
    app = launch("--no-session", "--context-window", "2000000")
    app.press("read ")
    app.paste(text)
    app.until(lambda: app.editor == "read [paste #1: 50,000 lines]")
    app.submit("", then="OK.")
    assert len(text) > 1_000_000 and server.requests[0].messages[-1].text == "read " + text.replace("\r", "\n").strip()
    app.submit("/undo", then="Took back")
    app.until(lambda: app.editor == "[paste #2: 50,000 lines]")
    assert len(app.text.splitlines()) < 60
    app.press(ctrl("c"), ctrl("d"))
    app.ends()
    assert not home.exists()


@pytest.mark.parametrize("ending", ["terminate", "hang up"])
def test_being_ended_ends_the_tools_and_keeps_the_session(launch, server, project, ending):
    command = "echo $$ > pid; echo sta''rted; sleep 600"
    server.script(Reply(calls=[call("bash", command=command)]))
    # Outside the sandbox, where `$$` is the number that we know the process by.
    app = launch("--permissions", "full", "go") if ending == "hang up" else launch(f"!{command}", protocol=None)
    app.sees("started")
    if ending == "terminate":
        app.process.send_signal(signal.SIGTERM)
        app.ends(130)
    else:
        app.hang_up()
        assert app.process.wait(60) == 130
    with pytest.raises(ProcessLookupError):
        os.kill(int((project / "pid").read_text()), 0)
    assert "started" in playfilo("recall", "HEAD").stdout


def test_it_survives_any_size_while_streaming_and_picking(launch, server):
    server.script(held := Hold("word " * 60 + "last"))
    app = launch("go")
    app.sees("word word")
    for size in [(40, 30), (12, 4), (3, 1), (120, 30)]:
        drawn = len(app.raw)
        app.resize(*size)
        app.until(lambda drawn=drawn: app.raw[drawn:].count(b"\x1b[?2026l") > 1)
    held.release()
    app.until(lambda: "word last" in app.text and "─" * 120 in app.text)
    app.submit("/tree", then="── Tree")
    for size in [(10, 3), (60, 30)]:
        drawn = len(app.raw)
        app.resize(*size)
        app.until(lambda drawn=drawn: b"\x1b[?2026l" in app.raw[drawn:])
    app.sees("enter choose")
    app.press(ctrl("c"), ctrl("d"))
    app.ends()
    assert b"Error" not in app.raw


def test_a_failure_to_open_leaves_the_terminal_as_it_was(launch):
    launch("--session", "nowhere", ready="There is no session").ends(1)


def test_without_a_terminal_it_prints_the_answer_and_ends(project):
    (project / "hello.py").write_text("def setup(agent):\n    agent.add_command('hello', str.upper)\n")
    assert playfilo("-e", "hello.py", "/hello there").stdout == "THERE\n"


def test_a_slow_shell_command_stays_out_of_a_new_session(launch, server, project):
    app = launch()
    app.submit("!echo ear''ly; until [ -e go ]; do sleep 0.05; done; echo la''te")
    app.sees("early")
    app.submit("/new")
    app.sees("New session")
    (project / "go").touch()
    app.sees("in the session that started it")
    app.submit("hello", then="OK.")
    assert server.requests[-1].text == "hello"
