from contextlib import closing

from playfilo.cli.near_miss import nearest
from tests.support.running import COMMAND, playfilo
from tests.support.terminal import ENTER, Terminal


def test_slips_are_told_from_ordinary_words():
    slips = "session:sessions Sessions:sessions sesions:sessions serach:search dif:diff doctr:doctor rewimd:rewind"
    for slip in [*slips.split(), "projects:project", "help:--help"]:
        assert nearest(slip.partition(":")[0]) == slip.partition(":")[2]
    words = (
        "hello hi continue test tests go who line like file full fix review remind resume report logic adapt why? ok"
    )
    assert [word for word in words.split() if nearest(word)] == []


def test_only_a_user_at_a_terminal_is_asked(server, project):
    with closing(Terminal([*COMMAND, "session"])) as terminal:
        terminal.sees("Did you mean `playfilo sessions`", "[Y/n]")
        terminal.press(ENTER)
        terminal.sees("This project has no sessions")
        terminal.ends()
    with closing(Terminal([*COMMAND, "session"])) as terminal:
        terminal.sees("[Y/n]")
        terminal.press("n", ENTER)
        terminal.sees("No API key found")
    with closing(Terminal([*COMMAND, "session", "-p", *server.args()])) as terminal:
        terminal.sees("OK.")
    assert "No API key found" in playfilo("session", code=1).stderr
