"""The arguments of `open_agent` that are combined with the user's files, at the start and at each reload."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from playfilo.agent.dispatch import Dispatcher
from playfilo.agent.runtime import Limits
from playfilo.agent.system_prompt import prompt_builder
from playfilo.config import Config, load_config
from playfilo.errors import UsageError
from playfilo.resources import Resources, load_resources
from playfilo.session.services import SessionServices


@dataclass(frozen=True, kw_only=True)
class Arguments:
    settings: Mapping[str, Any]
    limits: Mapping[str, Any]
    system_prompt: str | None
    append_system_prompt: str
    extensions: Sequence[str | os.PathLike[str] | Callable[[Any], Any]]
    discover: bool
    skip_broken_extensions: bool

    def read_config(self, home: str | os.PathLike[str] | None, environ: Mapping[str, str] | None) -> Config:
        return load_config(home, environ).with_settings(self.settings)

    def read_resources(self, folder: Path, config: Config) -> Resources:
        return load_resources(folder, config) if self.discover else Resources()

    def read_system_prompt(self, services: SessionServices, resources: Resources) -> Callable[[Collection[str]], str]:
        return prompt_builder(services, resources, self.system_prompt, self.append_system_prompt)

    def read_limits(self, config: Config, dispatcher: Dispatcher) -> Limits:
        limits = config.section("limits", Limits)
        for name, value in self.limits.items():
            if value is not None and not value >= 0:
                raise UsageError(f"max_{name} must be above 0, not {value}. Leave it out to set no limit.")
            if value == 0:
                standing = getattr(limits, name)
                but = "" if standing is None else f", so limits.{name} = {standing} in config.toml holds"
                dispatcher.warn(f"max_{name}=0 means no limit{but}. Give a number above 0 to set one.")
        return replace(limits, **{name: value for name, value in self.limits.items() if value})
