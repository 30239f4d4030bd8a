"""Things that a laptop may lack and CI must have."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"

QUICK = False
"""Set by `--quick`."""


def time_for(what):
    if QUICK:
        pytest.skip(f"a quick run has no time for {what}")


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found


def public_data():
    """Other people's session files, which their licences and ours keep out of this repository."""
    folder = ROOT.parent / "shared" / "data" / "public"
    if not folder.is_dir():
        pytest.skip("needs the public session files")
    return folder


def node():
    time_for("Node")
    program = ROOT / ".tools" / "node" / "bin" / "node"
    need(program.exists(), "Node 22: run .ci/install-pi")
    return program


def pi_package(version):
    time_for("Pi")
    scope = "@earendil-works" if version.startswith("1.") else "@mariozechner"
    folder = ROOT / ".tools" / f"pi-{version}" / "node_modules" / scope / "pi-coding-agent"
    need(folder.is_dir(), f"Pi {version}: run .ci/install-pi")
    return folder


def bubblewrap():
    return Path(need(shutil.which("bwrap"), "bubblewrap on PATH"))
