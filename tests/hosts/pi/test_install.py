import json
import sys
from pathlib import Path

import pytest

from tests.support.running import playfilo


def test_install_can_be_run_twice_and_uninstall_takes_only_our_file(project, home):
    file = Path.home() / ".pi" / "agent" / "extensions" / "playfilo.js"
    assert f"Installed {file}" in playfilo("install", "pi").stdout
    assert json.dumps(sys.executable) in file.read_text() and not home.exists()
    assert "up to date" in playfilo("install", "pi").stdout

    (other := file.with_name("other.ts")).touch()
    assert "Removed" in playfilo("uninstall", "pi").stdout
    assert list(file.parent.iterdir()) == [other]
    assert "nothing to remove" in playfilo("uninstall", "pi").stdout


def test_an_older_copy_is_replaced_in_the_folder_that_pi_is_told_of(project):
    env, file = {"PI_CODING_AGENT_DIR": "~/elsewhere"}, Path.home() / "elsewhere" / "extensions" / "playfilo.js"
    playfilo("install", "pi", env=env)
    fresh = file.read_bytes()
    file.write_bytes(b"\xef\xbb\xbf" + fresh.replace(b"\n", b"\r\n")[:500])
    playfilo("install", "pi", env=env)
    assert file.read_bytes() == fresh


@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_a_file_that_is_not_ours_is_left_alone(project, command):
    (file := project / "extensions" / "playfilo.js").parent.mkdir()
    file.write_text("// Mine.")
    done = playfilo(command, "pi", env={"PI_CODING_AGENT_DIR": str(project)}, code=1)
    assert "is not Playfilo's extension" in done.stderr and file.read_text() == "// Mine."
