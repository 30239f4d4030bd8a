"""Telling the user what snapshots skip."""

import shlex
from pathlib import Path

from playfilo.text import one_line
from playfilo.workspace.snapshot import Reason

WHY_SKIPPED: dict[Reason, str] = {
    "large": "larger than {0.max_file_mb:g} MB (snapshots.max_file_mb)",
    "crowded": "too much at once (snapshots.max_new_files, snapshots.max_new_mb)",
    "unreadable": "not readable",
    "secret": "holding an API key or a forgotten secret",
    "special": "not something that git can hold",
}
"""The reasons that might surprise, each to be formatted with the settings."""


def git_refusal(folder: Path, said: str) -> str:
    why = f"({one_line(said, 200)})."
    if "safe.directory" in said:
        allow = f"git config --global --add safe.directory {shlex.quote(str(folder))}"
        why = f"since it is another user's. If you trust it, run `{allow}` and start Playfilo again."
    return f"Snapshots skip the files that git tracks despite an ignore rule: git refuses to read {folder} {why}"
