"""The `[tasks]` table."""

from dataclasses import dataclass

from playfilo.errors import PlayfiloError


@dataclass(frozen=True)
class TaskSettings:
    at_once: int = 4
    per_call: int = 16
    depth: int = 1
    """With 2, a task may start tasks that read."""
    check_seconds: float = 1800
    """How long the check of an attempt may take."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value:
                raise PlayfiloError(f"config.toml: tasks.{name} must be above 0.")
