"""Many writers at once: from a first start, and while PostgreSQL crashes and comes back."""

import threading
import time
from random import Random

from playfilo.store.base import StoreError
from tests.torture.audit import audit
from tests.torture.user import STEPS, at_work
from tests.torture.workers import FORK, Scene, Tally, Worker, collect

_THROUGH_RESTARTS = 6


def writers(bench, number, steps):
    tally, scenes, gate = Tally(), _neighbours(bench, number), FORK.Barrier(number)
    collect(tally, [Worker(_write, scene, gate, steps, bench.chance.random()) for scene in scenes])
    audit(tally, scenes[0])
    yield "writers at once", f"{number} from a first start", tally


async def _write(tell, scene, gate, steps, seed):
    chance = Random(seed)
    gate.wait()
    async with at_work(tell, scene, chance) as user:
        await user.do(*chance.choices(STEPS, k=steps))


def restarts(bench, number):
    tally, scenes, over = Tally(), _neighbours(bench, _THROUGH_RESTARTS), FORK.Event()
    workers = [Worker(_write_until, scene, over, bench.chance.random()) for scene in scenes]
    listening = threading.Thread(target=collect, args=(tally, workers))
    listening.start()

    def await_entries():
        goal = tally.counts["acknowledged"] + bench.chance.randint(30, 90)
        while tally.counts["acknowledged"] < goal and listening.is_alive() and not tally.faults:
            time.sleep(0.01)

    try:
        for _ in range(number):
            await_entries()
            bench.server.stop()
            time.sleep(bench.chance.uniform(0, 0.5))
            bench.server.start()
        await_entries()
    finally:
        over.set()
        listening.join()
    audit(tally, scenes[0])
    yield "server crashes", f"{number} under {len(workers)} writers", tally


async def _write_until(tell, scene, over, seed):
    """Agents also end while the server is away. None can start then, which is an error with a clear message."""
    chance = Random(seed)
    while not over.wait(0.02):
        opened = False
        try:
            async with at_work(tell, scene, chance, continue_latest=True) as user:
                opened = True
                while chance.random() < 0.9 and not over.is_set():
                    await user.do(chance.choice(STEPS))
        except StoreError:
            if opened:
                raise


def _neighbours(bench, number):
    """One home and one store, and a project each."""
    first = bench.scene()
    return [first, *(Scene.under(first.home.parent, first.store, f"project-{n}") for n in range(1, number))]
