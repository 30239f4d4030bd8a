"""`python -m bench [NAME…]` prints one table of ratios."""

import math
import os
import signal
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from bench.harness import Row

_SCALES = {
    "s": ((1, "s"), (1e-3, "ms"), (1e-6, "µs")),
    "B": ((2**20, "MB"), (2**10, "KB"), (1, "B")),
    "tokens": ((1e6, "M tokens"), (1e3, "k tokens")),
    "$": ((1, "USD"),),
}


def amount(value: float, unit: str) -> str:
    if not unit:
        return f"{value:,.0f}"
    scale, name = next((step for step in _SCALES[unit] if value >= step[0]), _SCALES[unit][-1])
    return f"{value / scale:.3g} {name}"


def line(row: Row) -> str:
    ratio = row.ours / row.baseline if row.baseline else 0 if row.ours == 0 else math.inf
    verdict = "" if row.target is None else f"≤ {row.target:.3g}: {'met' if ratio <= row.target else '**missed**'}"
    cells = [row.work, amount(row.ours, row.unit), f"{row.against}: {amount(row.baseline, row.unit)}", f"{ratio:.3g}"]
    return f"| {' | '.join(cells)} | {verdict} |"


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # If it is ignored, the page's server inherits that.
    files = sorted(Path(__file__).parent.glob("[!_]*.py"))
    names = sys.argv[1:] or [file.stem for file in files if "\ndef rows(" in file.read_text("utf-8")]
    path = os.environ["PATH"]
    print("| Work | Playfilo | Baseline | Ratio | Target |\n|---|---|---|---|---|", flush=True)
    for name in names:
        with tempfile.TemporaryDirectory(prefix="playfilo-bench-") as scratch:
            os.environ.clear()  # No benchmark may see a real key or history.
            os.environ.update(PATH=path, HOME=scratch, LANG="C.UTF-8")
            for row in import_module(f"bench.{name}").rows(Path(scratch).resolve()):
                print(line(row), flush=True)


main()
