"""Random edits, renames, jumps, rewinds and changes by the user, in two sessions, against the known authors."""

import itertools
import random
import shlex

import pytest

from tests.support.authors import author, why, writers
from tests.support.trees import repository


class World:
    """One file. No text is written twice, so each has one author wherever it turns up."""

    def __init__(self, folder, seed):
        self.folder, self.chance = folder, random.Random(seed)
        self._texts = (f"value_{number} = {number}" for number in itertools.count())
        self._names = (f"part{number}.py" for number in itertools.count(1))
        self.authors = dict.fromkeys(itertools.islice(self._texts, 12), "unknown")
        self.prompts = {}
        repository(folder, {"part0.py": "".join(f"{text}\n" for text in self.authors)})

    @property
    def file(self):
        (file,) = self.folder.glob("*.py")
        return file

    def lines(self):
        return self.file.read_text().splitlines()

    def changed(self):
        """The file's text after an insertion, a replacement or a deletion in one to three places."""
        lines = self.lines()
        for _ in range(self.chance.randint(1, 3)):
            start = self.chance.randrange(len(lines) + 1)
            removed = self.chance.randint(0, 2) if len(lines) > 8 else 0
            lines[start : start + removed] = itertools.islice(self._texts, self.chance.randint(not removed, 3))
        return "\n".join(lines) + self.chance.choice(["\n", "\n", ""])

    def credit(self, name):
        self.authors = dict.fromkeys(self.lines(), name) | self.authors

    async def move(self, model, prompt, places):
        path, step = self.file.name, None
        match self.chance.choices(
            ["write", "edit", "shell", "rename", "user", "user rename", "jump", "rewind"], [2, 2, 2, 1, 3, 1, 2, 3]
        )[0]:
            case "write":
                step = await model.write(prompt, path, self.changed())
            case "edit":
                step = await model.edit(prompt, path, self.chance.choice(self.lines()), next(self._texts))
            case "shell":
                step = await model.shell(prompt, f"printf %s {shlex.quote(self.changed())} > {path}")
            case "rename":
                step = await model.shell(
                    prompt, f"sed -i '1i {next(self._texts)}' {path}; mv {path} {next(self._names)}"
                )
            case "user":
                self.file.write_text(self.changed())
            case "user rename":
                await model.look()  # git, too, loses a file that changed much and moved at once.
                self.file.rename(self.folder / next(self._names))
                await model.look()
            case "jump":  # It is refused where it would revert the user's work.
                await model.jump(self.chance.choice(places), "No.", self.chance.choice(["restore", "restore", "keep"]))
            case "rewind":
                await model.agent.rewind(
                    self.chance.choice(places), files=True, conversation=self.chance.random() < 0.7
                )
        self.credit(step or "user")
        if step:
            self.prompts[step] = prompt, model.agent.session_id
            places.append(model.agent.head)


@pytest.mark.parametrize("seed", range(4))
async def test_why_agrees_with_the_known_author_of_every_line(project, seed):
    world = World(project, seed)
    async with author() as one, author() as other:
        places = [await one.look()]
        for number in range(25):
            await world.move(world.chance.choice([one, one, other]), f"Request {number}.", places)
            assert writers(world.file.name) == [world.authors[text] for text in world.lines()], number
    for number, text in world.chance.sample(list(enumerate(world.lines(), 1)), 4):
        found = why(world.file.name, number)
        assert (found.text, found.node or found.author) == (text, world.authors[text])
        assert (found.prompt, found.session) == world.prompts.get(found.node, (None, None))
        for version in (*found.earlier, *found.attempts):
            assert version.text is None or (version.node or version.author) == world.authors[version.text]
