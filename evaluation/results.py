"""The results folder: the settings that all its runs share, and a file for each run."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from evaluation.task import Task
from playfilo import PlayfiloError
from playfilo.types import ThinkingLevel

Ending = Literal["finished", "limit", "timeout", "overflow", "provider"]


@dataclass(frozen=True)
class Settings:
    """All that may change a result, other than the task and the arm."""

    model: str
    base_url: str | None = None
    window: int | None = None
    thinking: ThinkingLevel = "medium"
    max_steps: int = 60
    max_cost: float = 2
    max_seconds: float = 900
    config_hash: str | None = None


@dataclass(frozen=True)
class Result:
    task: str
    kind: str
    fingerprint: str
    arm: str
    repeat: int
    ending: Ending
    solved: bool
    detail: str = ""
    input_tokens: int = 0
    """With the cached ones."""
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    jumps: int = 0
    summaries: int = 0
    steps: int = 0
    outgrew_window: bool = False
    """The tools' output alone came to more than the window."""
    withheld: int = 0
    seconds: float = 0

    @property
    def counts(self) -> bool:
        """A failure of the provider says nothing about the task."""
        return self.ending != "provider"


def run_name(task: str, arm: str, repeat: int) -> str:
    return f"{task}.{arm}.{repeat}"


def claim(folder: Path, settings: Settings) -> None:
    """Refuses a folder whose results were made with other settings, since they cannot be pooled."""
    file, wanted = folder / "settings.json", asdict(settings)
    if any(result.counts for result in _read_all(folder)) and file.exists():
        found = json.loads(file.read_bytes())
        if changed := [f"{name} = {found.get(name)}" for name in wanted if found.get(name) != wanted[name]]:
            raise PlayfiloError(f"{folder} has results for {', '.join(changed)}. Use the same, or another --out.")
    _write(file, wanted)


def save(folder: Path, result: Result) -> None:
    _write(folder / "runs" / f"{run_name(result.task, result.arm, result.repeat)}.json", asdict(result))


def load(folder: Path, tasks: Sequence[Task]) -> list[Result]:
    """The results of these tasks as they are today. Those of a task that has since been edited are passed over."""
    current = {task.fingerprint for task in tasks}
    return [result for result in _read_all(folder) if result.fingerprint in current]


def _read_all(folder: Path) -> list[Result]:
    results = []
    for file in sorted(folder.glob("runs/*.json")):
        try:
            results.append(Result(**json.loads(file.read_bytes())))
        except (ValueError, TypeError) as error:
            raise PlayfiloError(f"{file} is no result: {error}. Delete it, and that run is made again.") from None
    return results


def _write(file: Path, value: object) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_suffix(".partial")
    partial.write_text(json.dumps(value, indent=2) + "\n")
    partial.replace(file)
