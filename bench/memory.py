"""Peak memory of the commands that go through a whole store."""

from collections.abc import Iterator
from pathlib import Path

from bench.harness import Row
from bench.processes import peak_bytes
from bench.stores import write_session

SESSIONS, ENTRIES = 5, 1000


def rows(scratch: Path) -> Iterator[Row]:
    few, many = peaks(scratch / "few", SESSIONS), peaks(scratch / "many", 10 * SESSIONS)
    for command, peak in many.items():
        work = f"Peak memory of `{command}`, {10 * SESSIONS * ENTRIES:,} messages"
        yield Row(work, peak, few[command], "a tenth of them", target=2, unit="B")


def peaks(folder: Path, sessions: int) -> dict[str, int]:
    folder.mkdir()
    for seed in range(sessions):
        write_session(folder / f"{seed}.jsonl", folder, ENTRIES, seed)
    commands = [("import", folder), ("push", folder / "other.db", "--all"), ("fsck",), ("gc",)]
    return {command[0]: peak_bytes(*command, PLAYFILO_HOME=str(folder / "home")) for command in commands}
