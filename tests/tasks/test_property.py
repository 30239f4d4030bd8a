import re
import subprocess
import sys

from tests.support.needs import ROOT, need, time_for


def test_among_tasks_kills_and_adoptions_every_nodes_files_come_back():
    time_for("torture")
    need(sys.platform == "linux", "Linux's timers")
    command = [sys.executable, "-m", "tests.torture", "--store", "sqlite", "--only", "tasks", "--tasks", "4"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    assert sum(map(int, re.findall(r"(\d+) nodes back", done.stdout))) >= 5
