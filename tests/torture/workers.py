"""Processes forked from this one, so that they start at once, and what they report before they end or die."""

import asyncio
import multiprocessing
import signal
import traceback
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from pathlib import Path

from tests.support.running import configure

FORK = multiprocessing.get_context("fork")

_HUNG_AFTER = 600


@dataclass(frozen=True)
class Scene:
    """Where one agent works."""

    home: Path
    project: Path
    store: str | None = None
    """A URL, or `None` for the SQLite file in the home."""

    @classmethod
    def under(cls, folder, store=None, project="project"):
        (folder / project).mkdir(parents=True)
        return cls(folder / "home", folder / project, store)

    def stop_snapshots(self):
        configure(self.home, "[snapshots]\nenabled = false")

    @property
    def options(self):
        return {"home": self.home, "cwd": self.project, "store": self.store}


@dataclass
class Tally:
    acknowledged: dict = field(default_factory=lambda: defaultdict(list))
    """Hashes of whole entries by session, in the order that `MessageEnd` gave them. The audit takes them."""
    counts: Counter = field(default_factory=Counter)
    faults: list = field(default_factory=list)
    session: str | None = None
    """The one that was open last."""

    def hear(self, kind, *values):
        match kind, *values:
            case "entry", session, entry:
                self.acknowledged[session].append(entry)
                self.session = session
                self.counts["acknowledged"] += 1
            case "open", session:
                self.session = session
            case "count", name, number:
                self.counts[name] += number
            case "fault", text:
                self.faults.append(text)


class Worker:
    """Runs `await work(tell, *arguments)`. What it tells is in the pipe before `tell` returns."""

    def __init__(self, work, *arguments):
        self.pipe, sender = FORK.Pipe(duplex=False)
        self.process = FORK.Process(target=_run, args=(sender, work, arguments), daemon=True)
        self.process.start()
        sender.close()


def _run(sender, work, arguments):
    try:
        asyncio.run(work(lambda *message: sender.send(message), *arguments))
    except Exception:
        sender.send(("fault", traceback.format_exc()))


def collect(tally, workers, *, may_be_killed=False):
    """Listen until all have ended."""
    running = {worker.pipe: worker.process for worker in workers}
    while running:
        if not (ready := wait(running, _HUNG_AFTER)):
            tally.faults.append(f"{len(running)} workers hung")
            for process in running.values():
                process.kill()
        for pipe in ready:
            try:
                tally.hear(*pipe.recv())
            except EOFError:
                (process := running.pop(pipe)).join()
                if may_be_killed and process.exitcode == -signal.SIGKILL:
                    tally.counts["killed"] += 1
                elif process.exitcode:
                    tally.faults.append(f"a worker ended with code {process.exitcode}")
                pipe.close()


def run(tally, work, *arguments, may_be_killed=False):
    collect(tally, [Worker(work, *arguments)], may_be_killed=may_be_killed)
