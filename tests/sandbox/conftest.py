import os
import subprocess
from pathlib import Path

import pytest

from playfilo.agent.tool import within
from playfilo.history.messages import text_of
from playfilo.redaction import Redactor
from playfilo.sandbox.environment import Environment
from playfilo.sandbox.sandbox import Sandbox
from playfilo.sandbox.settings import PermissionSettings
from playfilo.tools.bash import BASH
from tests.support.needs import bubblewrap
from tests.support.toolbox import SECRET, context_in


class Box:
    """Calls tools in a sandbox."""

    def __init__(self, cwd, mounts=(), **settings):
        home = Path.home() / ".playfilo"
        base = Environment(cwd, dict(os.environ))
        self.sandbox = Sandbox(base, home, PermissionSettings(**settings), Redactor({SECRET}), mounts)
        self.jobs, self._context = base.jobs, context_in(cwd, output_folder=home / "output")

    async def call(self, tool, limits=None, **arguments):
        return await tool.run(arguments, within(self.sandbox.confined(**limits or {}), self._context))

    async def says(self, command, **limits):
        return text_of((await self.call(BASH, limits, command=command)).content)

    async def works(self, command, **limits):
        return not (await self.call(BASH, limits, command=command)).is_error


@pytest.fixture
async def box_in():
    bubblewrap()
    boxes = []
    yield lambda cwd, **options: boxes.append(Box(cwd, **options)) or boxes[-1]
    for box in boxes:
        await box.jobs.close()
        box.sandbox.close()


@pytest.fixture
def repository(project):
    (Path.home() / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    subprocess.run("git init -q && echo one > a && git add a && git commit -qm one", shell=True, check=True)
    return project


@pytest.fixture
def box(box_in, repository):
    return box_in(repository)
