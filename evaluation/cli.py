"""The command: choose the runs, make those that are missing, and report."""

import asyncio
import re
from collections.abc import Collection, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import click

from evaluation import results
from evaluation.arms import ARMS
from evaluation.attempt import attempt
from evaluation.report import report
from evaluation.results import Settings
from evaluation.task import KINDS, Task
from evaluation.tasks import all_tasks
from playfilo import PlayfiloError
from playfilo.types import THINKING_LEVELS

_FAILURES_IN_A_ROW = 3
_COUNT, _AMOUNT = click.IntRange(1), click.FloatRange(0, min_open=True)

Run = tuple[Task, str, int]


@click.command(context_settings={"show_default": True})
@click.option("--model", default="", help="PROVIDER/ID.")
@click.option("--base-url", help="The model's server.")
@click.option("--window", type=_COUNT, help="The model's window in tokens. A task's own holds if it is smaller.")
@click.option("--thinking", type=click.Choice(THINKING_LEVELS), default=Settings.thinking)
@click.option("--tasks", "task_names", default="", help="Names or kinds, with commas. Default: all.")
@click.option("--arms", "arm_names", default="", help=f"Of {', '.join(ARMS)}, with commas. Default: all.")
@click.option("--repeats", type=_COUNT, default=1, help="Runs of each task in each arm.")
@click.option("--max-steps", type=_COUNT, default=Settings.max_steps, help="For each run.")
@click.option("--max-cost", type=_AMOUNT, default=Settings.max_cost, help="US dollars for each run.")
@click.option("--max-seconds", type=_AMOUNT, default=Settings.max_seconds, help="For each run.")
@click.option("--config", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="A config.toml to use.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Default: evaluation/results/MODEL.")
@click.option("--report-only", is_flag=True, help="Report the results so far, and run nothing.")
@click.option("--list", "list_only", is_flag=True, help="List the tasks.")
def main(
    task_names: str,
    arm_names: str,
    repeats: int,
    config: Path | None,
    out: Path | None,
    report_only: bool,
    list_only: bool,
    **options: Any,
) -> None:
    """Measure a model with and without the memory tools. Its commands run on this machine."""
    tasks = all_tasks()
    wanted = _chosen(task_names, [*KINDS, *(task.name for task in tasks)], "--tasks")
    tasks = [task for task in tasks if task.name in wanted or task.kind in wanted]
    arms = _chosen(arm_names, ARMS, "--arms")
    if list_only:
        click.echo("\n".join(f"{task.kind:12} {task.name}" for task in tasks))
        return
    settings = Settings(**options, config_hash=sha256(config.read_bytes()).hexdigest()[:12] if config else None)
    if not settings.model:
        raise click.UsageError("Name a model, as in: make eval MODEL=anthropic/claude-sonnet-4-6")
    out = out or Path(__file__).parent / "results" / re.sub(r"[^\w.-]+", "-", settings.model)
    try:
        if not report_only:
            results.claim(out, settings)
            asyncio.run(_run_all(_missing(tasks, arms, repeats, out), settings, out, config))
        found = [result for result in results.load(out, tasks) if result.arm in arms]
    except (PlayfiloError, OSError) as error:
        raise click.ClickException(str(error)) from None
    click.echo(f"# {settings.model}\n\nMeans for one run, with 95% intervals over tasks.\n\n{report(found, arms)}")
    if not all(result.counts for result in found):
        raise SystemExit(1)


def _chosen(names: str, known: Collection[str], option: str) -> list[str]:
    wanted = names.lower().replace(",", " ").split()
    if unknown := [name for name in wanted if name not in known]:
        raise click.UsageError(f"{option} has no {', '.join(unknown)}. Choose from {', '.join(known)}.")
    return [name for name in known if name in wanted or not wanted]


def _missing(tasks: Sequence[Task], arms: list[str], repeats: int, out: Path) -> list[Run]:
    """A task's arms run back to back and take turns to go first, so that neither gets the warmer cache."""
    done = {(result.task, result.arm, result.repeat) for result in results.load(out, tasks) if result.counts}
    return [
        (task, arm, repeat)
        for repeat in range(1, repeats + 1)
        for place, task in enumerate(tasks)
        for arm in (arms if (place + repeat) % 2 else arms[::-1])
        if (task.name, arm, repeat) not in done
    ]


async def _run_all(runs: Sequence[Run], settings: Settings, out: Path, config: Path | None) -> None:
    limit = f"${len(runs) * settings.max_cost:g}"
    click.echo(f"Runs to make: {len(runs)}. Their cost limits, if prices are known, add up to {limit}.", err=True)
    click.echo(f"The model's commands run on this machine. Results go to {out}.", err=True)
    failures = 0
    for number, (task, arm, repeat) in enumerate(runs, 1):
        result = await attempt(task, arm, repeat, settings, out, config)
        results.save(out, result)
        verdict = "solved" if result.solved else "not solved" if result.counts else "the provider failed"
        detail = f" {result.detail!r}" if result.detail else ""  # Quoted, since the model's code may have worded it.
        click.echo(f"[{number}/{len(runs)}] {task.name}, {arm}: {verdict} in {result.seconds:g} s{detail}", err=True)
        failures = 0 if result.counts else failures + 1
        if failures == _FAILURES_IN_A_ROW:
            click.echo(f"Stopped: the provider failed {failures} runs in a row.", err=True)
            return
