"""A user and a scripted model at work, with the files always a function of the path.

The tool `paint` gives the project picture number N and answers `picture=N`. A jump's note names its picture too.
So the newest such text on a path tells what the files must be, without asking the snapshots.
"""

import re
import shutil
from contextlib import asynccontextmanager, suppress

from playfilo.agent.events import CompactionEnd, MessageEnd, Notice
from playfilo.history.canonical import digest
from playfilo.store import graph
from playfilo.store.base import StoreError
from playfilo.store.reach import reach_clause
from playfilo.workspace.snapshot import SnapshotError
from tests.support import trees
from tests.support.director import directed


def picture(number):
    """From one to another, files change, come, go and trade places with folders."""
    files = {f"part{part}/file{(number + part) % 3}": f"{number} {part}\n" * 300 for part in range(8)}
    return files | {"number": str(number), "shape/inner" if number % 2 else "shape": str(number)}


def on_disk(project):
    """The number of the picture, if the files are exactly one."""
    files = trees.texts(project)
    number = files.get("number", "")
    return int(number) if number.isdigit() and files == picture(int(number)) else None


def on_path(store, node_id):
    """`None` if the last painting failed or was cut short."""
    for node in graph.ancestors(store, node_id):
        if node.kind == "assistant" and any(call.name == "paint" for call in node.message.calls):
            return None
        if node.kind in ("user", "toolResult") and (found := re.search(r"picture=(\w+)", node.message.text)):
            return int(found[1]) if found[1].isdigit() else None
    return None


class User:
    def __init__(self, tell, director, scene, chance):
        self.tell, self.director, self.scene, self.chance = tell, director, scene, chance
        self.agent = director.agent
        self.store = self.agent._runtime.services.store

    def hear(self, event):
        if isinstance(event, MessageEnd | CompactionEnd) and event.node:
            self.tell("entry", self.agent.session_id, digest(event.node.entry))
        elif isinstance(event, Notice) and "The conversation goes on" in event.text:
            self.tell("count", "outages", 1)

    async def do(self, *steps):
        for step in steps:
            if self.compare_files() is None:
                await self.paint()
            await step(self)
        self.compare_files()

    def compare_files(self):
        """Returns the picture, unless the next step must paint one first."""
        found = on_disk(self.scene.project)
        with suppress(StoreError):
            self.agent._runtime.session.require_store()
            if (expected := on_path(self.store, self.agent.head)) is None:
                return None
            self.tell("count", "comparisons", 1)
            if found != expected:
                self.tell("fault", f"node {self.agent.head[:12]} has picture {expected}, but the files have {found}")
                return None
        return found

    async def talk(self):
        sizes = self.chance.choices([10, 200, 3000], [6, 3, 1], k=self.chance.randint(1, 4))
        await self.director.prompt([self.director.call("recite", words=size) for size in sizes])

    async def paint(self):
        await self.director.prompt([self.director.call("paint", number=self.chance.randrange(10**6))])

    async def jump(self):
        await self._tobe("keep")

    async def restore(self):
        await self._tobe("restore")

    async def rewind(self):
        with suppress(StoreError, SnapshotError):  # A kill or a failure can leave a node without a snapshot.
            await self.agent.rewind(self._target(), files=True)

    async def compact(self):
        await self.talk()
        await self.agent.compact()

    async def branch_off(self):
        with suppress(StoreError):
            await self.chance.choice([self.agent.new_session, self.agent.fork])()
        await self.paint()

    async def _tobe(self, files):
        try:
            target = self._target()
            number = on_path(self.store, target) if files == "restore" else on_disk(self.scene.project)
        except StoreError:
            target, number = "HEAD", None
        arguments = {"target_node_hash": target, "carryover_message": f"picture={number}", "files": files}
        await self.director.prompt([self.director.call("tobe", **arguments)])

    def _target(self):
        """The end of an earlier prompt, in any session of the project."""
        self.agent._runtime.session.require_store()
        reach, parameters = reach_clause("p.seq", str(self.scene.project), None)
        sql = f"SELECT p.id FROM pf_nodes p WHERE p.kind = 'assistant' AND {reach} ORDER BY p.seq DESC LIMIT 20"
        replies = graph.nodes(self.store, [node_id for (node_id,) in self.store.query(sql, *parameters)])
        return self.chance.choice([node.id for node in replies if not node.message.calls] or [self.agent.head])


STEPS = [*[User.talk] * 3, User.paint, User.jump, User.restore, User.rewind, User.compact, User.branch_off]


@asynccontextmanager
async def at_work(tell, scene, chance, **session):
    def paint(number: int):
        """Replaces the project's files."""
        for path in scene.project.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        trees.write(scene.project, picture(number))
        return f"picture={number}"

    async def recite(words: int):
        """Returns that many words."""
        return " ".join(f"w{chance.randrange(5000)}" for _ in range(words))

    async with directed(**scene.options, **session) as director:
        director.agent.add_tool(paint)
        director.agent.add_tool(recite, writes=False)
        user = User(tell, director, scene, chance)
        for event in director.events:
            user.hear(event)
        director.agent.subscribe(user.hear)
        if director.agent.head:
            tell("open", director.agent.session_id)
        yield user
