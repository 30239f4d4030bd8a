"""Loading extensions: Python modules with a function `setup(agent)`."""

import os
import sys
import traceback
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, TypeVar

from playfilo.agent.dispatch import settled
from playfilo.errors import PlayfiloError, describe_failure
from playfilo.extensions.broken import WAY_OUT, hold_writes
from playfilo.extensions.registry import Registry
from playfilo.fs import user_path

A = TypeVar("A")

ENTRY_POINTS = "playfilo.extensions"


async def load_extensions(
    registry: Registry,
    agent: A,
    named: Sequence[str | os.PathLike[str] | Callable[[A], Any]],
    *,
    discover: bool,
    skip_broken: bool,
) -> None:
    """Those that the user installed, then those named. A project's own folder is never searched."""
    loaders: dict[str, Callable[[], Any]] = {}
    if discover:
        folder = registry.runtime.services.config.home / "extensions"
        named = [*sorted(file for file in folder.glob("[!._]*") if file.suffix.lower() == ".py"), *named]
        loaders |= {point.value: point.load for point in entry_points(group=ENTRY_POINTS)}
    for extension in named:
        if callable(extension):
            loaders[repr(extension)] = partial(SimpleNamespace, setup=extension)
        else:
            file = Path(os.path.realpath(user_path(extension)))
            loaders[str(file)] = partial(_import_file, file)
    broken = []
    for name, load in loaders.items():
        if failure := await _set_up(registry, agent, name, load):
            broken.append(name)
            registry.runtime.dispatcher.warn(failure if skip_broken else f"{failure}\n{WAY_OUT}")
    if broken and not skip_broken:
        hold_writes(registry, broken)


async def _set_up(registry: Registry, agent: object, name: str, load: Callable[[], Any]) -> str | None:
    """Returns what went wrong, if anything."""
    try:
        with registry.all_or_nothing():
            loaded = load()
            if not callable(setup := getattr(loaded, "setup", loaded)):
                raise PlayfiloError("it has no function setup(agent)")
            await settled(setup(agent))
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == name]
        where = f", line {lines[-1]}" if lines else ""
        return f"Skipped the extension {name}{where}: {describe_failure(error)}"
    return None


def _import_file(file: Path) -> ModuleType:
    # A name of its own each time, so that two agents in one process share no extension's state.
    module = ModuleType(f"{file.stem}_{uuid.uuid4().hex[:6]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # Dataclasses and annotations look their module up there.
    exec(compile(file.read_bytes(), module.__file__, "exec"), module.__dict__)
    return module
