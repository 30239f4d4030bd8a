import argparse
import asyncio
import gc
import os
import shutil
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from random import Random

from tests.support.postgres import Postgres, execute
from tests.torture import crowds, full_disk, fuzz, kills, tasks
from tests.torture.user import User, at_work
from tests.torture.workers import Scene

_SIZES = {
    "kills": 1000,
    "tasks": 150,
    "writers": 32,
    "steps": 6,
    "disks": 30,
    "crashes": 20,
    "files": 2000,
    "commands": 5000,
}
_COLUMNS = {"acknowledged": "entries", "lost": "lost", "outages": "outages", "continued": "continued"}
_ROW = "{:9}{:21}{:28}{:>8}{:>6}{:>9}{:>11}{:>8}{:>9}"
_FAULTS_SHOWN = 5


@dataclass(frozen=True)
class Bench:
    folder: Path
    chance: Random
    server: Postgres | None

    def scene(self):
        """With a new home and an empty store."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        if not self.server:
            return Scene.under(folder)
        execute(self.server.url("postgres"), f"CREATE SCHEMA {folder.name}")  # Far quicker than a database.
        return Scene.under(folder, f"{self.server.url('postgres')}?options=-csearch_path%3D{folder.name}")


def trials(bench, sizes):
    every = {
        "kills": lambda: kills.kills(bench, sizes.kills),
        "tasks": lambda: tasks.kills(bench, sizes.tasks),
        "writers": lambda: crowds.writers(bench, sizes.writers, sizes.steps),
        "disks": lambda: full_disk.full_disks(bench, sizes.disks),
        "crashes": lambda: crowds.restarts(bench, sizes.crashes) if bench.server else (),
        "files": lambda: fuzz.fuzzed_imports(bench, sizes.files),
        "commands": lambda: fuzz.fuzzed_commands(bench, sizes.commands),
    }
    for name, trial in every.items():
        if getattr(sizes, name) and name in (sizes.only or every):
            bench.chance.seed(f"{sizes.seed} {name}")
            yield from trial()


async def warm_up(scene):
    """Import here whatever a worker would, so that none has to."""
    async with at_work(lambda *message: None, scene, Random(0)) as user:
        await user.do(User.talk)


def parse():
    parser = argparse.ArgumentParser("python -m tests.torture", description="Each size is for one store; 0 skips.")
    parser.add_argument("--seed", type=int, default=1, help="fixes the work, though not the timing")
    parser.add_argument("--store", choices=["sqlite", "postgres"], help="default: both")
    parser.add_argument("--only", nargs="+", choices=[name for name in _SIZES if name != "steps"])
    for name, size in _SIZES.items():
        parser.add_argument(f"--{name}", type=int, default=size, metavar="N", help=f"default: {size}")
    return parser.parse_args()


def main():
    sizes, faults, folder = parse(), [], Path(tempfile.mkdtemp(prefix="playfilo-torture-")).resolve()
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder / "user"), "LANG": "C.UTF-8"}
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the server is stopped then too.
    asyncio.run(warm_up(Scene.under(folder)))
    gc.freeze()  # A collection in a worker would copy every page.
    print(_ROW.format("store", "trial", "done", *_COLUMNS.values(), "faults", "seconds"), flush=True)
    for store in [sizes.store] if sizes.store else ["sqlite", "postgres"]:
        with ExitStack() as stack:
            server = stack.enter_context(Postgres(durable=True)) if store == "postgres" else None
            tempfile.tempdir, start = str(folder), time.monotonic()
            for trial, done, tally in trials(Bench(folder, Random(), server), sizes):
                figures = [
                    *(tally.counts[name] for name in _COLUMNS),
                    len(tally.faults),
                    round(time.monotonic() - start),
                ]
                print(_ROW.format(store, trial, done, *figures), flush=True)
                for fault in list(dict.fromkeys(tally.faults))[:_FAULTS_SHOWN]:
                    print(f"  {fault}", file=sys.stderr, flush=True)
                faults += tally.faults
                start = time.monotonic()
            tempfile.tempdir = None
    if faults:
        sys.exit(f"FAILED with seed {sizes.seed}. The homes are in {folder}.")
    shutil.rmtree(folder)
    print("Nothing was lost.")


main()
