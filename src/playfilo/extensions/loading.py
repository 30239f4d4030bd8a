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
from typing import Any

from playfilo.agent.dispatch import describe_failure, settled
from playfilo.api.agent import Agent
from playfilo.errors import PlayfiloError
from playfilo.fs import user_path

ENTRY_POINTS = "playfilo.extensions"


async def load_extensions(
    agent: Agent, named: Sequence[str | os.PathLike[str] | Callable[[Agent], Any]], *, discover: bool
) -> None:
    """Those that the user installed, then those named. A project's own folder is never searched."""
    loaders: dict[str, Callable[[], Any]] = {}
    if discover:
        folder = agent._runtime.services.config.home / "extensions"
        named = [*sorted(file for file in folder.glob("[!._]*") if file.suffix.lower() == ".py"), *named]
        loaders |= {point.value: point.load for point in entry_points(group=ENTRY_POINTS)}
    for extension in named:
        if callable(extension):
            loaders[repr(extension)] = partial(SimpleNamespace, setup=extension)
        else:
            file = Path(os.path.realpath(user_path(extension)))
            loaders[str(file)] = partial(_import_file, file)
    for name, load in loaders.items():
        await _set_up(agent, name, load)


async def _set_up(agent: Agent, name: str, load: Callable[[], Any]) -> None:
    """Whole or not at all: what a failing extension has already added is taken away."""
    runtime, dispatcher = agent._runtime, agent._runtime.dispatcher
    before = dict(runtime.tools), dict(agent._commands), list(dispatcher.handlers), list(dispatcher.listeners)
    try:
        loaded = load()
        if not callable(setup := getattr(loaded, "setup", loaded)):
            raise PlayfiloError("it has no function setup(agent)")
        await settled(setup(agent))
    except (Exception, SystemExit) as error:
        runtime.tools, agent._commands, dispatcher.handlers, dispatcher.listeners = before
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == name]
        where = f", line {lines[-1]}" if lines else ""
        dispatcher.warn(f"Skipped the extension {name}{where}: {describe_failure(error)}")


def _import_file(file: Path) -> ModuleType:
    # A name of its own each time, so that two agents in one process share no extension's state.
    module = ModuleType(f"{file.stem}_{uuid.uuid4().hex[:6]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # Dataclasses and annotations look their module up there.
    exec(compile(file.read_bytes(), module.__file__, "exec"), module.__dict__)
    return module
