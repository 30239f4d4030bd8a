"""Making a history in which it is known who wrote what, and asking `why` about it."""

from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from playfilo.config import load_config
from playfilo.memory.view import shell_view
from playfilo.memory.why import commits, files
from playfilo.store.opening import open_store
from tests.support.director import directed


class Author:
    """A session that takes one step for each prompt."""

    def __init__(self, director):
        self.director, self.agent, self.call = director, director.agent, director.call

    async def step(self, prompt, *parts):
        """Returns the step's last result."""
        self.director._replies.append(list(parts))
        await self.agent.prompt(prompt)
        return next((node.id for node in reversed(self.agent.path) if node.kind == "toolResult"), None)

    async def write(self, prompt, path, content):
        return await self.step(prompt, self.call("write", path=path, content=content))

    async def edit(self, prompt, path, old, new):
        return await self.step(prompt, self.call("edit", path=path, oldText=old, newText=new))

    async def shell(self, prompt, command):
        return await self.step(prompt, self.call("bash", command=command))

    async def look(self):
        """Takes a snapshot, and returns a node that has it."""
        await self.agent.prompt("Hello.")
        return self.agent.head

    async def jump(self, target, note, files="restore"):
        await self.step("Go back.", self.call("tobe", target_node_hash=target, carryover_message=note, files=files))


@asynccontextmanager
async def author(**options):
    async with directed(**options) as director:
        yield Author(director)


@contextmanager
def _asking(cwd):
    config, cwd = load_config(), Path(cwd).resolve()
    with open_store(config, None) as store:
        yield config, shell_view(store, cwd), cwd


def why(path, line, cwd="."):
    with _asking(cwd) as place:
        return files.why(*place, Path(path), line)


def blame(path, cwd="."):
    with _asking(cwd) as place:
        return files.blame(*place, Path(path))


def writers(path, cwd="."):
    """For each line the node that wrote it, or else "user" or "unknown"."""
    return [credit.node or credit.author for _, credit in blame(path, cwd).lines]


def why_commit(name, cwd="."):
    with _asking(cwd) as place:
        return commits.why_commit(*place, name)
