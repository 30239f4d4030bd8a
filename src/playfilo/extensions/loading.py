"""Loading extensions, which are Python modules with a function `setup(agent)`, and loading their files again."""

import os
import sys
import traceback
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from playfilo.agent.dispatch import Dispatcher, settled
from playfilo.agent.hooks import SessionShutdown, SessionStart
from playfilo.errors import PlayfiloError, describe_failure
from playfilo.extensions.broken import WAY_OUT, hold_writes
from playfilo.extensions.registry import Additions, Registry
from playfilo.fs import user_path

ENTRY_POINTS = "playfilo.extensions"

Source = bytes | str
"""A file's content, or why it could not be read."""

_KEEP, _RUN = "No, keep it as it was", "Yes, run it"


@dataclass(frozen=True)
class _File:
    source: Source
    added: Additions | None
    """`None` if it failed."""


@dataclass
class Extensions:
    registry: Registry
    agent: object
    named: Sequence[str | os.PathLike[str] | Callable[[Any], Any]]
    discover: bool
    skip_broken: bool
    _files: dict[Path, _File] = field(default_factory=dict)
    _others_broken: list[str] = field(default_factory=list)
    _handlers_before_files: Sequence[object] = ()
    _lift_hold: Callable[[], None] = lambda: None

    @property
    def sources(self) -> dict[Path, Source]:
        return {file: loaded.source for file, loaded in self._files.items()}

    @property
    def outdated(self) -> list[Path]:
        """The files that are not on disk as they are in force."""
        on_disk, sources = {file: _read(file) for file in self._wanted()}, self.sources
        return [file for file in {**sources, **on_disk} if sources.get(file) != on_disk.get(file)]

    async def load(self) -> None:
        """Those that the user installed, then those named. A project's own folder is never searched."""
        points = entry_points(group=ENTRY_POINTS) if self.discover else ()
        for name, load in {point.value: point.load for point in points}.items():
            await self._load_other(name, load)
        self._handlers_before_files = list(self.registry.runtime.dispatcher.handlers)
        named = (each if callable(each) else _real(each) for each in self.named)
        for extension in {repr(each): each for each in (*self._installed(), *named)}.values():
            if isinstance(extension, Path):
                self._files[extension] = await self._load_file(extension, _read(extension))
            else:
                await self._load_other(repr(extension), partial(SimpleNamespace, setup=extension))
        self._hold_writes()

    async def reload(self) -> None:
        """If one file has changed, all are set up anew, since one may build on another.

        If one that worked now fails, all stay as they were: it may be a gate.
        """
        if (sources := await self._agreed_sources()) == self.sources:
            return
        runtime, old = self.registry.runtime, self._files
        try:
            with self.registry.all_or_nothing():
                self._files = await self._replace(sources)
        except PlayfiloError as error:
            runtime.dispatcher.warn(f"{error} All extensions stay as they were.")
            return
        self._hold_writes()
        await self._tell(old.values(), SessionShutdown(runtime.session.info.id))
        await self._tell(self._files.values(), SessionStart(runtime.session.info.id))

    async def _agreed_sources(self) -> dict[Path, Source]:
        """The model may have written a file in the project, or one that was named, so the user is asked."""
        installed, project = self._installed(), self.registry.runtime.services.work_tree
        sources, before = {}, self.sources
        for file in self._wanted():
            source, is_users_own = _read(file), file in installed and not file.is_relative_to(project)
            question = f"The extension {file} has changed. Run its new code, outside any sandbox?"
            if source == before.get(file) or is_users_own or await self.registry.ask(question, (_KEEP, _RUN)) == _RUN:
                sources[file] = source
                continue
            self.registry.runtime.dispatcher.warn(f"The new code in {file} was not run.")
            if file in before:
                sources[file] = before[file]
        return sources

    async def _replace(self, sources: Mapping[Path, Source]) -> dict[Path, _File]:
        """The new ones take the place of the old, so what was added after them still comes after them."""
        added = [each.added for each in self._files.values() if each.added]
        with self.registry.in_place_of(added, after=self._handlers_before_files):
            return {
                file: await self._load_file(file, source, must_work=file in self._files and self._works(file))
                for file, source in sources.items()
            }

    def _works(self, file: Path) -> bool:
        return self._files[file].added is not None

    def _wanted(self) -> list[Path]:
        return list(dict.fromkeys([*self._installed(), *(_real(each) for each in self.named if not callable(each))]))

    def _installed(self) -> list[Path]:
        found = (self.registry.runtime.services.config.home / "extensions").glob("[!._]*") if self.discover else ()
        return [_real(file) for file in sorted(found) if file.suffix.lower() == ".py"]

    async def _load_file(self, file: Path, source: Source, *, must_work: bool = False) -> _File:
        # A name of its own each time, so that two agents in one process share no extension's state.
        before, module = self.registry.contents(), f"{file.stem}_{uuid.uuid4().hex[:6]}"
        if not (failure := await self._set_up(str(file), partial(_import, module, file, source))):
            return _File(source, Additions(before, self.registry.contents(), module))
        if must_work:
            raise PlayfiloError(f"Cannot load the extension {failure.rstrip('.')}.")
        self._report(failure)
        return _File(source, None)

    async def _load_other(self, name: str, load: Callable[[], Any]) -> None:
        if failure := await self._set_up(name, load):
            self._others_broken.append(name)
            self._report(failure)

    async def _set_up(self, name: str, load: Callable[[], Any]) -> str | None:
        """Returns what went wrong, if anything."""
        try:
            with self.registry.all_or_nothing():
                loaded = load()
                if not callable(setup := getattr(loaded, "setup", loaded)):
                    raise PlayfiloError("it has no function setup(agent)")
                await settled(setup(self.agent))
        except (Exception, SystemExit) as error:
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == name]
            where = f", line {lines[-1]}" if lines else ""
            return f"{name}{where}: {describe_failure(error)}"
        return None

    def _report(self, failure: str) -> None:
        way_out = "" if self.skip_broken else f"\n{WAY_OUT}"
        self.registry.runtime.dispatcher.warn(f"Skipped the extension {failure}{way_out}")

    def _hold_writes(self) -> None:
        self._lift_hold()
        broken = [*self._others_broken, *(str(file) for file in self._files if not self._works(file))]
        if broken and not self.skip_broken:
            self._lift_hold = hold_writes(self.registry, broken)

    async def _tell(self, files: Iterable[_File], event: SessionStart | SessionShutdown) -> None:
        theirs = Dispatcher()
        theirs.listeners = self.registry.runtime.dispatcher.listeners
        theirs.handlers = [handler for file in files if file.added for handler in file.added.handlers]
        await theirs.hook(event)


def _real(file: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(user_path(file)))


def _read(file: Path) -> Source:
    try:
        return file.read_bytes()
    except OSError as error:
        return describe_failure(error)


def _import(name: str, file: Path, source: Source) -> ModuleType:
    if isinstance(source, str):
        raise PlayfiloError(source)
    module = ModuleType(name)
    module.__file__ = str(file)
    sys.modules[name] = module  # Dataclasses and annotations look their module up there.
    exec(compile(source, module.__file__, "exec"), module.__dict__)
    return module
