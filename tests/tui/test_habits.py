import os
import re
import sys

import pytest
from PIL import Image

from playfilo import PlayfiloError
from playfilo.tui import clipboard
from playfilo.tui.attention import notification
from playfilo.tui.picker import Picker
from tests.support.fake_server import ANTHROPIC, Hold, Reply, Tokens, call
from tests.support.running import configure
from tests.support.terminal import ENTER, ESC, ctrl

# Each answers as the real program does, with the file that CLIPBOARD names.
STAND_INS = {
    "xclip": 'case "$*" in *TARGETS) [ -s "$CLIPBOARD" ] && echo image/png;; *) cat "$CLIPBOARD";; esac',
    "wl-paste": 'case "$1" in --list-types) echo image/bmp;; *) cat "$CLIPBOARD";; esac',
    "osascript": 'echo "«data PNGf$(od -An -v -tx1 "$CLIPBOARD" | tr -d " \\n")»"',
    "powershell.exe": 'base64 < "$CLIPBOARD"',
}


@pytest.fixture
def copied(tmp_path, monkeypatch):
    (programs := tmp_path / "bin").mkdir()
    for name, script in STAND_INS.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n", "utf-8")
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CLIPBOARD", str(file := tmp_path / "copied.png"))
    Image.new("RGB", (8, 6)).save(file)
    return file


def test_the_title_tells_the_state_and_a_user_who_is_away_is_called_once(launch, server, home):
    configure(home, '[terminal]\nnotify = "OSC9"\nnotify_after = 0')
    server.script(held := Hold(Reply("Now then.", calls=[call("bash", command="true")])), last := Hold("All done."))
    app = launch("--permissions", "ask")
    app.until(lambda: app.screen.title == "playfilo · project")
    app.submit("mend it")
    app.until(lambda: app.screen.title == "● mend it · project")
    held.release()
    app.until(lambda: app.screen.title == "? mend it · project")
    app.press(ENTER)
    app.sees("All")
    last.release()
    app.until(lambda: app.screen.title == "mend it · project")
    configure(home, "[terminal]\ntitle = false\nnotify_after = 600")
    app.submit("/reload", then="setting terminal.title: added")
    app.submit("more", then="OK.")
    assert not app.screen.title
    assert re.findall(r"\x1b\]9;Playfilo (.*?): mend it", app.raw.decode()) == ["has a question", "has finished"]
    assert b"\x07" not in re.sub(rb"\x1b\].*?\x07", b"", app.raw)


@pytest.mark.parametrize(
    ("method", "environ", "written"),
    [
        ("auto", {"TERM_PROGRAM": "vscode", "KITTY_WINDOW_ID": "1"}, "\a"),
        ("auto", {"TERM_PROGRAM": "iTerm.app"}, "\x1b]9;Done: a;\\x07 b\a"),
        ("auto", {"TERM": "foot"}, "\x1b]777;notify;Done;a,\\x07 b\a"),
        ("auto", {"TMUX": "1", "KITTY_WINDOW_ID": "1"}, "\x1bPtmux;\x1b\x1b]99;;Done: a;\\x07 b\x1b\x1b\\\x1b\\\a"),
        ("off", {"TMUX": "1"}, ""),
    ],
)
def test_a_notification_is_in_the_terminals_own_words(method, environ, written):
    assert notification(method, environ, "Done", "a;\a\nb") == written


def test_context_cost_init_reload_stat_and_a_pasted_image(launch, server, project, home, copied):
    write = call("write", path="AGENTS.md", content="Use tabs.\n" * 40)
    server.script(Reply(calls=[write], usage=Tokens(100_000, 1000)), "Written.")
    app = launch(protocol=ANTHROPIC, columns=40, env={"DISPLAY": ":stand-in"})
    app.submit("/init in French", then="Written.")
    assert server.requests[0].text.endswith("in French") and app.screen.title.startswith("Write or improve")
    app.submit("/diff --stat", then="A  AGENTS.md  +40 -0")
    server.script(Hold("Half of it."))
    app.submit("talk")
    app.sees("Half of")
    app.press(ESC)
    app.sees("Stopped.")
    app.submit("/cost", then="Not in the sum: 1 stopped reply")
    assert re.search(r"Cost \$0\.3\d\d.*\n(.*\n)?  anthropic/.* \$0\.3\d\d\n +input +10\d,\d{3} +\$0\.3", app.text)

    (skill := home / "skills" / "cost").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\ndescription: Weigh it\n---\nWeigh the change.")
    app.submit("/reload", then="instructions AGENTS.md: added\n  skill cost: added")
    app.submit("/cost of this", then="OK.")
    assert "Weigh the change." in server.requests[-1].text and "Use tabs." in server.requests[-1].system

    app.press("see ", ctrl("v"))
    app.press("and ", ctrl("v"))
    app.submit("there", then="OK.")
    asked = server.requests[-1].messages[-1]
    assert "PNG image, 8×6" in app.text and (asked.text, len(asked.images)) == ("see [image 1] and [image 2] there", 2)
    app.submit("/btw what is [image #2]", then="not in the main")
    asked = server.requests[-1].messages[-1]
    assert asked.text.endswith("what is") and len(asked.images) == 1
    copied.write_bytes(b"")
    app.press("and", ctrl("v"))
    app.until(lambda: "has no image" in app.text and app.editor == "and")
    app.press(ctrl("c"))
    app.submit("/context", then="The parts are estimates")
    assert re.search(r"instructions +\d+ +\d+% ▰*\n  skills", app.text) and "  images " in app.text
    app.submit("/quit")
    app.ends()


@pytest.mark.parametrize("sign", ["WAYLAND_DISPLAY", "WSL_DISTRO_NAME", "darwin"])
def test_each_systems_clipboard_is_read_or_says_why_not(sign, copied, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin" if sign == "darwin" else "linux")
    assert clipboard.pasted_image({sign: "1"})[1] == "PNG image, 8×6"
    copied.write_bytes(b"just words")
    with pytest.raises(PlayfiloError, match="no image that can be read"):
        clipboard.pasted_image({sign: "1"})
    monkeypatch.setattr(clipboard, "MAX_IMAGE_BYTES", 9)
    with pytest.raises(PlayfiloError, match="larger than the limit"):
        clipboard.pasted_image({sign: "1"})
    monkeypatch.setenv("PATH", "")
    with pytest.raises(PlayfiloError, match="not on the PATH"):
        clipboard.pasted_image({sign: "1"})


async def test_keys_pressed_during_a_slow_filter_go_to_its_result():
    async def find(typed):
        return [f"{typed} {number}" for number in range(3)]

    picker = Picker("", {"": find}, str, query="hit")
    picker.move(1)
    picker.accept()
    assert picker.is_finding and await picker.answer == "hit 1"
