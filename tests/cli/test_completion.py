import os
import sys
from contextlib import closing
from pathlib import Path

from tests.support.needs import time_for
from tests.support.running import agent_on, configure, playfilo
from tests.support.terminal import TAB, Terminal


def offered(line):
    words = ["playfilo", *line.split(" ")]
    asked = {"_PLAYFILO_COMPLETE": "bash_complete", "COMP_WORDS": " ".join(words), "COMP_CWORD": str(len(words) - 1)}
    return [each.removeprefix("plain,") for each in playfilo(env=asked).stdout.split()]


async def test_commands_flags_choices_sessions_and_models(server, project, home):
    assert offered("--session ") == ["file,"] and not home.exists()
    configure(home, '[providers.mine]\nbase_url = "http://localhost:1"\n[providers.mine.models.small]\n')
    async with agent_on(server) as agent:
        await agent.prompt("one")
    for line, expected in {
        "se": ["sessions", "search"],
        "--store x.db lo": ["login", "logout"],
        "why is this --time": ["--timeout"],
        "fix se": ["file,se"],
        "--mode = j": ["json"],
        "--mode=j": ["--mode=json"],
        "sessions --j": ["--json"],
        "project l": ["link"],
        "export ": [agent.session_id],
        "try --model mine": ["mine/small"],
        "login anth": ["anthropic"],
        "blame a": ["file,a"],
    }.items():
        assert offered(line) == expected, line


def test_in_bash(project):
    time_for("a new interpreter")
    Path("rc").write_text(playfilo("completion", env={"SHELL": "/bin/bash"}).stdout + "PS1='$ '\n")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with closing(Terminal(["bash", "--rcfile", "rc"], env={"PATH": path})) as bash:
        bash.press("playfilo sess", TAB, "--js", TAB)
        bash.sees("$ playfilo sessions --json")
    assert "No API key" in playfilo("completion", "is", "broken", code=1).stderr
