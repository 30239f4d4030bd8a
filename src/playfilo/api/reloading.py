"""Reading again what the user may have edited since the agent opened."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from playfilo.agent.events import CommandsChanged
from playfilo.agent.runtime import BriefingSettings, CompactionSettings, RetrySettings, Runtime
from playfilo.agent.system_prompt import SEED
from playfilo.api.arguments import Arguments
from playfilo.config import Config
from playfilo.extensions.loading import Extensions
from playfilo.resources import Resources
from playfilo.tasks.runner import Runner
from playfilo.tasks.tools import all_tools

_LIVE_TABLES = ("limits", "retry", "compaction", "briefing", "terminal")
_LIVE_RULES = ("allow", "deny")
_LIVE_SETTINGS = (*(f"{table}." for table in _LIVE_TABLES), *(f"permissions.{key}" for key in _LIVE_RULES))


@dataclass(frozen=True)
class Reloaded:
    kind: Literal["instructions", "skill", "template", "agent", "extension", "setting"]
    name: str
    """For instructions and extensions, the file's path."""
    change: Literal["added", "changed", "removed", "not taken in", "needs a restart"]


class Reloader:
    def __init__(self, runtime: Runtime, runner: Runner, arguments: Arguments, extensions: Extensions) -> None:
        """Made before any extension is loaded, so that it knows which tools are our own."""
        self._runtime, self._runner, self._arguments, self._extensions = runtime, runner, arguments, extensions
        self._built_in = dict(runtime.tools)

    async def reload(self) -> list[Reloaded]:
        runtime, services, given = self._runtime, self._runtime.services, self._arguments
        # All that can fail on a bad file comes before the first change.
        config = given.read_config(services.config.home, services.config.environ)
        resources = given.read_resources(services.cwd, services.config)
        system_prompt = given.read_system_prompt(services, resources)
        has_new_seed = given.read_system_prompt(services, runtime.resources)(()) != runtime.system_prompt(())
        changes = self._take_settings(config)

        if has_new_seed:
            changes.append(Reloaded("instructions", str(config.home / SEED), "changed"))
        changes += _resource_changes(runtime.resources, resources)
        runtime.resources, runtime.system_prompt = resources, system_prompt
        for problem in resources.problems:
            runtime.dispatcher.warn(problem)
        self._renew_tools()

        sources, offered = self._extensions.sources, set(runtime.tools)
        await self._extensions.reload()
        if runtime.tools_are_chosen:
            runtime.tools = {name: tool for name, tool in runtime.tools.items() if name in offered}
        changes += _differences("extension", sources, self._extensions.sources)
        changes += (Reloaded("extension", str(file), "not taken in") for file in self._extensions.outdated)
        runtime.dispatcher.emit(CommandsChanged())
        return changes

    def _take_settings(self, read: Config) -> list[Reloaded]:
        """The others have shaped the store, the sandbox, a connection or a server, which stay as they are."""
        runtime, old = self._runtime, self._runtime.services.config
        sections = {
            "limits": self._arguments.read_limits(read, runtime.dispatcher),
            "retry": read.section("retry", RetrySettings),
            "compaction": read.section("compaction", CompactionSettings),
            "briefing": read.section("briefing", BriefingSettings),
        }
        runtime.permissions.read_rules(read)
        for name, section in sections.items():
            if read.table.get(name, {}) != old.table.get(name, {}):  # Or it would undo `set_options`.
                setattr(runtime, name, section)
        rules = {key: read.table.get("permissions", {}).get(key, []) for key in _LIVE_RULES}
        live = {name: read.table.get(name, {}) for name in _LIVE_TABLES}
        live["permissions"] = {**old.table.get("permissions", {}), **rules}
        runtime.services = replace(runtime.services, config=replace(old, table={**old.table, **live}))
        return [
            each if each.name.startswith(_LIVE_SETTINGS) else replace(each, change="needs a restart")
            for each in _differences("setting", _by_dotted_name(old.table), _by_dotted_name(read.table))
        ]

    def _renew_tools(self) -> None:
        """`delegate` lists the named agents."""
        for tool in all_tools(self._runner):
            before = self._built_in[tool.name]
            if tool.spec != before.spec and self._runtime.tools.get(tool.name) is before:
                self._runtime.tools[tool.name] = self._built_in[tool.name] = tool


def _resource_changes(old: Resources, new: Resources) -> Iterator[Reloaded]:
    yield from _differences("instructions", *({each.path: each for each in one.instructions} for one in (old, new)))
    yield from _differences("skill", *({each.name: each for each in one.skills} for one in (old, new)))
    yield from _differences("template", *({each.name: each for each in one.templates} for one in (old, new)))
    yield from _differences("agent", *({each.name: each for each in one.agents} for one in (old, new)))


def _differences(kind: Any, old: Mapping[Any, object], new: Mapping[Any, object]) -> Iterator[Reloaded]:
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            yield Reloaded(kind, str(name), "added" if name not in old else "changed" if name in new else "removed")


def _by_dotted_name(table: Mapping[str, Any]) -> dict[str, object]:
    """An empty list is the same as none."""
    flat: dict[str, object] = {}
    for name, value in table.items():
        flat |= {f"{name}.{key}": item for key, item in value.items()} if isinstance(value, Mapping) else {name: value}
    return {name: value for name, value in flat.items() if value != []}
