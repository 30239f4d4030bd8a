"""`why` on a file of 2,000 lines that 1,000 steps have changed, against `git blame` on the same history as commits."""

import json
import random
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.harness import Row, in_turns, messages
from bench.processes import PLAYFILO, run
from playfilo import open_history
from playfilo.config import Config, load_config
from playfilo.formats.source import Source
from playfilo.history.entries import iso_time, message_json
from playfilo.history.messages import AssistantMessage, Message, Text, ToolCall, ToolResultMessage, UserMessage
from playfilo.store import sessions, snapshots
from playfilo.store.base import Store
from playfilo.store.opening import open_store
from playfilo.store.snapshots import Mark
from playfilo.transfer.ingest import ingest
from playfilo.workspace.snapshot import FILE
from playfilo.workspace.snapshot_store import SnapshotStore

LINES, STEPS, SESSIONS = 2000, 1000, 20
OTHER_PROJECTS = 20
PATH = "src/app.py"

_START = 1_700_000_000_000


def rows(scratch: Path) -> Iterator[Row]:
    config, project, versions = load_config(), scratch / "project", list(_versions())
    _commit(project, versions)
    with open_store(config, None, create=True) as store:
        _record(store, project, snapshot_ids := _snapshots(config, project, versions))
    # A line that no step wrote takes longest, since the text of edits is searched for it too.
    line = next(n for n, text in enumerate(versions[-1].split(b"\n"), 1) if b"step" not in text)
    for each in json.loads(run(PLAYFILO, "blame", PATH, "--json", cwd=project)):
        _, is_written, step = each["text"].partition("  # step ")
        assert not is_written or each["prompt"].endswith(f" {step}."), each

    commands = (PLAYFILO, "why", f"{PATH}:{line}"), (PLAYFILO, "blame", PATH), ("git", "blame", PATH)
    why, blame, theirs = in_turns(*(partial(run, *command, cwd=project) for command in commands))
    yield Row("`playfilo why`, 2,000 lines and 1,000 snapshots", why, theirs, "`git blame`", 2)
    yield Row("`playfilo blame`, the same", blame, theirs, "`git blame`")

    def ask(store: Path | None) -> None:
        with open_history(store, cwd=project) as history:
            assert history.why(PATH, line).author == "unknown"

    with open_store(config, str(crowded := scratch / "crowded.db"), create=True) as store:
        _record(store, project, snapshot_ids)
        for number in range(OTHER_PROJECTS):  # With files of the same name.
            _record(store, scratch / f"other-{number}", [f"{number:016x}-{n:040x}" for n in range(STEPS + 1)])
    beside, alone = in_turns(partial(ask, crowded), partial(ask, None))
    yield Row("`History.why`, beside 20 other projects as large", beside, alone, "alone", 1.25)


def _versions() -> Iterator[bytes]:
    """Each step replaces up to three lines somewhere with up to three others."""
    chance, texts = random.Random(0), (line for text in messages() for line in text.splitlines())
    lines = [next(texts).replace("step", "") for _ in range(LINES)]
    for step in range(STEPS + 1):
        yield "".join(f"{line}\n" for line in lines).encode()
        start = chance.randrange(len(lines))
        lines[start : start + chance.randint(1, 3)] = [
            f"{next(texts)}  # step {step}" for _ in range(chance.randint(1, 3))
        ]


def _commit(project: Path, versions: list[bytes]) -> None:
    """As loose objects, which is how `git commit` leaves them, and how snapshots lie."""
    commit = b"commit refs/heads/main\ncommitter Bench <> %d +0000\ndata 0\nM 100644 inline %b\ndata %d\n%b\n"
    stream = b"".join(commit % (10**9 + n, PATH.encode(), len(each), each) for n, each in enumerate(versions))
    run("git", "init", "-q", "-b", "main", project)
    importer = ["git", "-c", f"fastimport.unpackLimit={10 * STEPS}", "fast-import", "--quiet"]
    subprocess.run(importer, cwd=project, input=stream, check=True)
    run("git", "reset", "-q", "--hard", cwd=project)


def _snapshots(config: Config, project: Path, versions: list[bytes]) -> list[str]:
    snapshot_store = SnapshotStore.of_work_tree(config, project)
    with snapshot_store.locked(1):
        return [snapshot_store.keep(snapshot_store.commit(None, [(PATH, (FILE, each))], dict)) for each in versions]


def _record(store: Store, project: Path, snapshot_ids: list[str]) -> None:
    """Sessions in which each prompt has one edit, with the marks that the loop gives it."""
    for first in range(0, STEPS, STEPS // SESSIONS):
        steps, name = range(first, first + STEPS // SESSIONS), f"{project.name}-{first}"
        said = [message for step in steps for message in _turn(f"{name} {step}")]
        entries = [
            {"type": "message", "id": f"e{n}", "parentId": f"e{n - 1}" if n else None}
            | {"timestamp": iso_time(_START + 4 * first + n), "message": message_json(message, _START)}
            for n, message in enumerate(said)
        ]
        header = {"type": "session", "version": 3, "id": name, "cwd": str(project)}
        ingest(store, Source(project / name, "pi", header, iter(entries)))
        nodes, marks = sessions.node_ids(store, name), []
        for n, step in enumerate(steps):
            marks += [
                Mark(name, nodes[f"e{4 * n}"], snapshot_ids[step], "idle"),
                Mark(name, nodes[f"e{4 * n + 1}"], snapshot_ids[step], "before tools"),
                Mark(name, nodes[f"e{4 * n + 2}"], snapshot_ids[step + 1], "after tools"),
            ]
        snapshots.add(store, marks)


def _turn(name: str) -> list[Message]:
    return [
        UserMessage((Text(f"Make change {name}."),)),
        AssistantMessage((ToolCall("call", "edit", {"path": PATH, "oldText": "old", "newText": name}),), "toolUse"),
        ToolResultMessage("call", "edit", (Text("Edited."),), False),
        AssistantMessage((Text("Done."),), "stop"),
    ]
