"""Kills among tasks and adoptions. Every node's files must come back byte for byte, and an adoption is all or nothing.

The tool `scribble` changes files at random, and answers with the hashes of all of them before and after. So the graph
itself tells what each node's files must be, without asking the snapshots.
"""

import hashlib
import json
import math
from contextlib import suppress
from random import Random

from playfilo import ToolContext, events
from playfilo.history.canonical import digest
from playfilo.history.context import unanswered_calls
from playfilo.history.nodes import short
from playfilo.tasks.task import Task
from playfilo.travel.restoring import Restorer
from playfilo.types import MergeConflict, SnapshotError
from playfilo.workspace.task_folders.folder import TaskFolder
from tests.support import trees
from tests.support.crew import call, crewed
from tests.torture.aiming import Aim
from tests.torture.audit import audit
from tests.torture.workers import Tally, run

_SERIES = 10
_NAMES = [f"{folder}{name}" for folder in ("", "a/", "a/b c/", "é/") for name in ("1", "2", "3", "4", "5")]


def kills(bench, total):
    plans = {
        "tasks": (Aim([(Task, "run")], 0.4), 1 / 2),
        "copies": (Aim([(TaskFolder, "fill")], 0.02), 1 / 4),
        "adoptions": (Aim([(Restorer, "write"), (Restorer, "restore")], 0.02), 1 / 4),
    }
    for name, (aim, share) in plans.items():
        tally, wanted = Tally(), math.ceil(total * share)
        while tally.counts["inside"] < wanted and not tally.faults:
            scene = bench.scene()
            for _ in range(_SERIES):
                run(tally, _work, scene, aim, bench.chance.random(), may_be_killed=True)
                tally.counts["inside"] += aim.has_hit()
                if tally.counts["inside"] == wanted or tally.faults:
                    break
            run(tally, _visit_every_node, scene)
            audit(tally, scene)
        counts = tally.counts
        yield f"kills in {name}", f"{counts['inside']} inside, {counts['visited']} nodes back", tally


def hashes(folder):
    return {path: f"{kind} {hashlib.sha1(data).hexdigest()}" for path, (kind, data) in trees.state(folder).items()}


def scribble(seed: float, context: ToolContext):
    """Changes some files."""
    chance, before = Random(seed), hashes(context.cwd)
    for path in (context.cwd / name for name in chance.sample(_NAMES, chance.randint(1, 3))):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if (kind := chance.random()) < 0.1:
            path.symlink_to(f"nowhere {seed}")
        elif kind < 0.8:
            path.write_bytes(b"\0\r\n" + chance.randbytes(chance.randrange(8, 5000)))
            path.chmod(chance.choice([0o644, 0o755]))
    return json.dumps([before, hashes(context.cwd)])


def merged(base, theirs, ours):
    """`None` for a conflict. No file here is text, so none can take both sides' changes."""
    changed = {path for path in {*base, *theirs} if base.get(path) != theirs.get(path)}
    if any(ours.get(path) not in (base.get(path), theirs.get(path)) for path in changed):
        return None
    return {path: found for path in {*ours, *theirs} if (found := (theirs if path in changed else ours).get(path))}


def _scribbles(history, session=None):
    """Each result's node, with the files before and after."""
    results = (record.node for record in history.records(session) if record.node.kind == "toolResult")
    return [(node, *json.loads(node.message.text)) for node in results if node.message.text.startswith("[{")]


async def _work(tell, scene, aim, seed):
    chance = Random(seed)
    async with crewed(**scene.options, continue_latest=True) as crew:
        await _recover(tell, scene, crew)
        aim.take(chance, chance.randrange(2))
        while True:
            await _delegate(tell, scene, crew, chance)
            for task in chance.choices(crew.agent.history.tasks()[-8:], k=2):
                await _adopt(tell, scene, crew, chance, task)


async def _recover(tell, scene, crew):
    agent = crew.agent

    def hear(event):
        inner = event.event if isinstance(event, events.TaskUpdate) else event
        if isinstance(inner, events.MessageEnd):
            tell("entry", agent.session_id if inner is event else event.task.id, digest(inner.node.entry))

    agent.subscribe(hear)
    agent.add_tool(scribble)
    if (allowed := scene.home / "allowed.json").exists() and hashes(scene.project) not in json.loads(
        allowed.read_text()
    ):
        tell("fault", "after a kill, the project is neither as it was nor as an adoption would leave it")
    cut_short = [
        each for each in agent.history.tasks() if each.start == agent.head and unanswered_calls(agent.path[::-1])
    ]
    await crew.prompt()
    told = "".join(message.text for message in agent.messages[-3:])
    for task in cut_short:
        nearby = [short(node.id) for node, _ in zip(agent.history.ancestors(task.head), range(3), strict=False)]
        if not any(f"[{each}]" in told for each in nearby):
            tell("fault", f"the parent was not told where task {task.id} had got to")


def _allow(scene, *states):
    (draft := scene.home / "allowed.draft").write_text(json.dumps(states))
    draft.replace(scene.home / "allowed.json")


async def _delegate(tell, scene, crew, chance):
    (scene.home / "allowed.json").unlink(missing_ok=True)
    await crew.prompt(call("scribble", seed=chance.random()))
    _allow(scene, before := hashes(scene.project))
    scripts = {
        f"task{chance.random()}": [call("scribble", seed=chance.random()) for _ in range(chance.randint(1, 3))]
        for _ in range(chance.randint(2, 3))
    }
    result = await crew.delegate(files="own", **scripts)
    for task in result.details["tasks"]:
        steps = _scribbles(crew.agent.history, task["session"])
        if task["state"] != "done" or [step[1] for step in steps] != [before, *(step[2] for step in steps[:-1])]:
            tell("fault", f"task {task['session']} saw other files than the project's and its own: {result.text}")
    if hashes(scene.project) != before:
        tell("fault", "a task changed the project")


async def _adopt(tell, scene, crew, chance, task):
    """At any step that the task finished, also if a kill ended it."""
    steps = _scribbles(crew.agent.history, task.id)
    if not (finished := [step for step in steps if step[0].id != task.head]):
        return
    node, _, theirs = chance.choice(finished)
    expected = merged(steps[0][1], theirs, ours := hashes(scene.project))
    _allow(scene, ours, expected)
    if chance.random() < 0.5:
        await crew.prompt(call("adopt", node=node.id))
    else:
        with suppress(MergeConflict):
            await crew.agent.adopt(node.id)
    if hashes(scene.project) != (ours if expected is None else expected):
        tell("fault", f"adopting node {short(node.id)} gave other files than a three-way merge")


async def _visit_every_node(tell, scene):
    async with crewed(**scene.options, continue_latest=True) as crew:
        if left := list(scene.home.glob("tasks/*")):
            tell("fault", f"a start has left {left[0]}")
        await _recover(tell, scene, crew)
        history = crew.agent.history
        for session in history.sessions():
            for node, _, expected in _scribbles(history, session.id):
                try:
                    await crew.agent.rewind(node.id, files=True, conversation=False)
                except SnapshotError as error:
                    # Only a kill between a result and its snapshot leaves one without.
                    if any(child.kind == "assistant" for child in history.children(node.id)):
                        tell("fault", f"node {short(node.id)} has lost its files: {error}")
                    continue
                tell("count", "visited", 1)
                if hashes(scene.project) != expected:
                    tell("fault", f"node {short(node.id)} came back with other files")
