"""What the sandbox adds to a command."""

import asyncio
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.harness import Row, median_seconds
from playfilo.agent.tool import ToolContext, within
from playfilo.redaction import Redactor
from playfilo.sandbox.environment import Environment
from playfilo.sandbox.sandbox import Sandbox
from playfilo.sandbox.settings import PermissionSettings
from playfilo.tools.bash import run_shell

BARE = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "true"]


def rows(scratch: Path) -> Iterator[Row]:
    for name in ("project", ".playfilo/skills", ".ssh", ".aws", ".gnupg", ".config/gh"):
        (scratch / name).mkdir(parents=True)
    subprocess.run(["git", "init", "-q"], cwd=scratch / "project", check=True)
    added, bare = asyncio.run(_measure(scratch / "project", scratch / ".playfilo"))
    yield Row("Time that the sandbox adds to a command", added, bare, "a bare `bwrap … true`", 5)


async def _measure(project: Path, home: Path) -> tuple[float, float]:
    plain = Environment(project, dict(os.environ))
    sandbox, context = Sandbox(plain, home, PermissionSettings(), Redactor()), ToolContext(project, home, {})

    async def seconds(*, confined: bool) -> float:
        start = time.perf_counter()
        outcome = await run_shell("true", within(sandbox.confined() if confined else plain, context))
        assert outcome.exit_code == 0, outcome.output
        return time.perf_counter() - start

    inside, outside, bare = [], [], []
    try:
        for _ in range(41):
            inside.append(await seconds(confined=True))
            outside.append(await seconds(confined=False))
            bare.append(median_seconds(lambda: subprocess.run(BARE, check=True), 1))
    finally:
        sandbox.close()
    return statistics.median(inside) - statistics.median(outside), statistics.median(bare)
