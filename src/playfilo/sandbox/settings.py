"""The `[permissions]` table."""

from dataclasses import dataclass
from typing import Literal, get_args

from playfilo.errors import PlayfiloError, UsageError

PermissionMode = Literal["read-only", "ask", "sandbox", "full"]
PERMISSION_MODES: tuple[PermissionMode, ...] = get_args(PermissionMode)


@dataclass(frozen=True)
class PermissionSettings:
    mode: PermissionMode | None = None
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    network: bool = False

    def __post_init__(self) -> None:
        # A path in the project could be a symlink of the project's, or the model's, choosing.
        for name, paths in (("writable", self.writable), ("readable", self.readable)):
            if relative := [path for path in paths if path.partition("/")[0] not in ("", "~") or not path]:
                raise PlayfiloError(f"config.toml: permissions.{name} takes paths from / or ~, not {relative[0]!r}.")


def mode_named(name: str) -> PermissionMode:
    if (mode := str(name).strip().lower()) not in PERMISSION_MODES:
        raise UsageError(f"There is no permission mode {name!r}. The modes are {', '.join(PERMISSION_MODES)}.")
    return mode
