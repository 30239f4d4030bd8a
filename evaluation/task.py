"""What a task is, and how one is read from its file."""

import hashlib
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

KINDS = ("dead-end", "exploration", "recall", "plain")

Files = Mapping[str, str]


@dataclass(frozen=True)
class Turn:
    """One prompt of an earlier session. Its calls really run."""

    user: str
    reply: str
    calls: Sequence[Mapping[str, Any]] = ()
    undone: bool = False
    """The user rewound it, so it lies on a side branch."""


@dataclass(frozen=True)
class Task:
    name: str
    kind: str
    prompt: str
    files: Files
    check: str
    """Python, run in the project once the model has ended. It raises unless the task is solved."""
    solution: Files
    wrong: Files
    """The dead end, or a near miss, which the checker must reject."""
    frozen: Sequence[str] = ()
    """Files whose path starts with one of these must not change."""
    window: int | None = None
    earlier: Sequence[Sequence[Turn]] = ()
    then: Files = field(default_factory=dict)
    """Files that were there only during the earlier sessions."""
    facts: Sequence[str] = ()
    """What only the earlier sessions know."""

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()[:12]


def read_task(file: Path) -> Task:
    """The file is a series of sections, each under a line `=== NAME`. Its folder names the kind."""
    _, *pieces = re.split(r"^=== (.*\S)[ \t]*\n", file.read_text("utf-8-sig"), flags=re.MULTILINE)
    sections = dict(zip(pieces[::2], pieces[1::2], strict=True))
    if missing := [name for name in ("prompt", "check") if name not in sections]:
        raise ValueError(f"{file} has no line `=== {missing[0]}`.")

    def lines(name: str) -> list[str]:
        return [line.strip() for line in sections.get(name, "").splitlines() if line.strip()]

    def under(folder: str) -> Files:
        return {name.removeprefix(folder): text for name, text in sections.items() if name.startswith(folder)}

    sessions = tomllib.loads(sections.get("earlier", "")).get("session", [])
    return Task(
        name=file.stem,
        kind=file.parent.name,
        prompt=sections["prompt"].strip(),
        files=under("project/"),
        check=sections["check"],
        solution=under("solution/"),
        wrong=under("wrong/"),
        frozen=lines("frozen"),
        earlier=[[Turn(**turn) for turn in session["turn"]] for session in sessions],
        then=under("then/"),
        facts=lines("facts"),
    )


def write_files(folder: Path, files: Files) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
