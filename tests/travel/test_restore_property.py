"""Random work by a model, a user and a second session, with restores between.

Each content is written once, so the test knows who made it and whether snapshots saw it, wherever it has moved.
"""

import itertools
import random
import signal

import pytest

from playfilo.agent.events import Jumped
from tests.support.director import directed
from tests.support.interrupting import rewind_interrupted
from tests.support.trees import texts, write


class Scene:
    def __init__(self, project, run, other, rng):
        self.project, self.run, self.other, self.rng = project, run, other, rng
        self.numbers = itertools.count()
        self.targets = []
        self.during = None
        self.has_undone = False  # That too is the user's work.

    def files(self):
        return {path: text for path, text in texts(self.project).items() if path != ".gitignore"}

    def covered(self):
        return {path: text for path, text in self.files().items() if not path.endswith(".ignored")}

    def fresh(self, author):
        return f"{author}{next(self.numbers):03}"

    def pick(self, author=""):
        paths = sorted(path for path, text in self.covered().items() if text.startswith(author))
        return self.rng.choice(paths) if paths else None

    async def model_writes(self):
        path = self.rng.choice([self.pick("model"), None]) or self.fresh("f")
        await self.run.shell(f"printf {self.fresh('model')} > {path}")

    async def model_moves(self):
        if path := self.pick():
            await self.run.shell(f"mv {path} {self.fresh('f')}")

    async def model_moves_an_ignored_file(self):
        if paths := sorted(self.project.glob("own*.ignored")):
            await self.run.shell(f"mv {self.rng.choice(paths).name} {self.fresh('f')}")

    async def model_overwrites_an_ignored_file(self):
        await self.run.prompt([self.run.call("write", path="settings.ignored", content=self.fresh("model"))])

    async def user_writes(self):
        write(self.project, {self.fresh("f"): self.fresh("user")})

    async def other_session_writes_during_a_command(self):
        self.during = self.other.call("write", path=self.fresh("f"), content=self.fresh("user"))
        await self.run.shell(f"printf {self.fresh('model')} > {self.fresh('f')}")

    async def let_the_other_write(self, event):
        call, self.during = self.during, None
        if call:
            await self.other.prompt([call])

    def precious(self):
        return {text for text in self.files().values() if not text.startswith("model")}

    def check_arrival(self, then):
        """All is as it was then, but for files that came from ignored ones."""
        now = self.files()
        assert {path: text for path, text in now.items() if not text.startswith("only")} == {
            path: text for path, text in then.items() if not text.startswith("only")
        }

    async def model_restores(self):
        (target, then), before, precious = self.rng.choice(self.targets), self.files(), self.precious()
        jumps = len(self.run.seen(Jumped))
        answer = await self.run.jump(target, "restore")
        assert precious <= self.precious()
        if len(self.run.seen(Jumped)) > jumps:
            self.check_arrival(then)
            self.targets.append((self.run.seen(Jumped)[-1].left, before))
        else:
            assert ("outside your tool calls" in answer, self.files()) == (True, before)
            assert self.has_undone or any(text.startswith("user") for text in before.values())

    async def undo(self):
        precious, self.has_undone = self.precious(), True
        await self.run.agent.undo()
        assert precious <= self.precious()


@pytest.mark.parametrize("seed", [0, 1, 5])
async def test_no_restore_loses_the_work_of_others_or_an_only_copy(project, seed):
    rng = random.Random(seed)
    write(project, {".gitignore": "*.ignored", "settings.ignored": "model"})
    write(project, {f"own{number}.ignored": f"only{number}" for number in range(2)})
    async with directed() as run, directed() as other:
        scene = Scene(project, run, other, rng)
        run.agent.on("tool_result", scene.let_the_other_write)
        scene.targets.append((await run.prompt(), scene.files()))
        ours = [scene.model_writes, scene.model_moves, scene.model_moves_an_ignored_file]
        ours += [scene.model_overwrites_an_ignored_file]
        theirs = [scene.user_writes, scene.other_session_writes_during_a_command]
        for turn in range(6):
            for step in rng.choices(ours + theirs * (turn > 2), k=2):
                await step()
            scene.targets.append((await run.prompt(), scene.files()))
            await rng.choice(ours)()
            await rng.choice([scene.model_restores, scene.model_restores, scene.undo])()
        await run.shell("printf model > last; printf model > very_last")

    (target, then), before = scene.targets[0], scene.files()
    number = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL][seed % 3]
    code, _ = rewind_interrupted(target, number, rng.randint(1, 2), "--session", run.agent.session_id)
    async with directed():
        if number == signal.SIGKILL:
            assert (code, scene.files()) == (-number, before)
        else:
            assert code == 128 + number
            scene.check_arrival(then)
    assert {"only0", "only1"} <= set(scene.files().values())
