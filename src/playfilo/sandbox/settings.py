"""The `[permissions]` table."""

from dataclasses import dataclass
from typing import Literal, get_args

from playfilo.errors import UsageError

PermissionMode = Literal["read-only", "ask", "sandbox", "full"]
MODES: tuple[PermissionMode, ...] = get_args(PermissionMode)


@dataclass(frozen=True)
class PermissionSettings:
    mode: PermissionMode | None = None
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    network: bool = False


def mode_named(name: str) -> PermissionMode:
    if (mode := str(name).strip().lower()) not in MODES:
        raise UsageError(f"There is no permission mode {name!r}. The modes are {', '.join(MODES)}.")
    return mode
