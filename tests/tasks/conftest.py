import os
import shutil

import pytest

from tests.support import trees
from tests.support.crew import crewed
from tests.support.needs import bubblewrap


@pytest.fixture
def repository(project):
    lines = "".join(f"line {number}\n" for number in range(1, 13))
    trees.repository(project, {"a.txt": lines, "src/b.txt": "b\n", ".gitignore": ".venv/\n.env\n*.log\n"})
    return project


@pytest.fixture
def sandbox():
    bubblewrap()


@pytest.fixture
def no_sandbox(tmp_path, monkeypatch):
    """A PATH without bubblewrap."""
    (folder := tmp_path / "bin").mkdir()
    for name in ("git", "bash", "sh", "cat", "ls", "sleep", "rm", "mkdir", "setsid", "sed", "chmod", "ln"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setitem(os.environ, "PATH", str(folder))


@pytest.fixture
async def crew(repository):
    async with crewed() as crew:
        yield crew
