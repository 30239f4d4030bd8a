import subprocess
import sys

import pytest

from tests.support.needs import ROOT, need, time_for
from tests.support.postgres import server_programs

SHORT = {
    "sqlite": "--kills 12 --tasks 0 --writers 4 --steps 1 --disks 3 --files 12 --commands 50",
    "postgres": "--writers 4 --steps 1 --crashes 2 --only writers crashes",
}


@pytest.mark.parametrize("store", SHORT)
def test_a_short_torture_loses_nothing(store):
    time_for("torture")
    need(sys.platform == "linux", "Linux's timers")
    need(store == "sqlite" or server_programs(), "PostgreSQL's server")
    command = [sys.executable, "-m", "tests.torture", "--store", store, *SHORT[store].split()]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    assert done.stdout.endswith("Nothing was lost.\n")
