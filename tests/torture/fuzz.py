"""Damaged files for the three importers, and damaged commands for the RPC reader, under caps on time and memory."""

import itertools
import resource
import signal
import traceback
from functools import partial
from random import Random

from playfilo import Text, open_agent
from playfilo.config import load_config
from playfilo.llm.scripted import ScriptedModel
from playfilo.store import sessions
from playfilo.store.opening import open_store
from playfilo.transfer import export
from playfilo.transfer.importing import find_files, import_files
from tests.support.fuzzing import SAMPLES, fuzzed_command, garbled, mutated
from tests.support.rpc import connected
from tests.torture.audit import audit
from tests.torture.workers import Tally, run

MEMORY = 512 << 20
CPU_SECONDS = 5
"""For one file, or one batch of commands."""

_FILES_PER_STORE = 200
_BATCH = 50


def fuzzed_imports(bench, number):
    tally = Tally()
    for start in range(0, number, _FILES_PER_STORE):
        scene = bench.scene()
        run(tally, _import, scene, range(start, min(start + _FILES_PER_STORE, number)), bench.chance.random())
        audit(tally, scene)
    yield "fuzzed imports", f"{number} files, {tally.counts['failed']} refused", tally


async def _import(tell, scene, numbers, seed):
    chance = Random(seed)
    with open_store(load_config(scene.home), scene.store, create=True) as store:
        for number in numbers:
            tool = list(SAMPLES)[number % len(SAMPLES)]
            data = "\n".join(mutated(SAMPLES[tool], chance)).encode() + b"\n"
            # Three files of each tool share a session id, as copies that went different ways do.
            for session_id in ("claude-1", "codex-1", SAMPLES["pi-3"][0]["id"]):
                data = data.replace(session_id.encode(), f"{tool}-{number // 12}".encode())
            (file := scene.project / f"{number}.jsonl").write_bytes(garbled(data, chance))
            _cap()
            try:
                (outcome,) = import_files(store, find_files(file), lambda problem: None)
                tell("count", outcome.state, 1)
                if session := outcome.session and sessions.get(store, outcome.session):
                    "".join([*export.jsonl(store, session), *export.markdown(store, session)]).encode()
            except Exception:
                tell("fault", f"{file}: {traceback.format_exc()}")


def fuzzed_commands(bench, number):
    tally, scene = Tally(), bench.scene()
    run(tally, _command, scene, number, bench.chance.random())
    audit(tally, scene)
    yield "fuzzed RPC", f"{number} lines, {tally.counts['refused']} refused", tally


async def _command(tell, scene, number, seed):
    chance, model = Random(seed), ScriptedModel(itertools.repeat(lambda request: [Text("OK.")]))
    async with connected(partial(open_agent, model, **scene.options)) as client:
        for start in range(0, number, _BATCH):
            _cap()
            lines = [fuzzed_command(each, chance) for each in range(start, min(start + _BATCH, number))]
            client.writer.write(b"\n".join(lines) + b"\n")
            for _ in lines:
                error = (await client.until("response")).get("error", "")
                tell("count", "refused", bool(error))
                if "Error: " in error[:30]:  # An exception that is not ours is reported under its class's name.
                    tell("fault", f"a command failed with {error[:300]}")
            client.records.clear()
        await client.data("abort")
        await client.data("new_session")
        await client.prompt("Still there?")


def _cap():
    """Past its time the process dies of SIGPROF, and past its memory it gets a `MemoryError`."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
