"""The half of `Agent` that tells where it stands, and changes its settings."""

import os
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from playfilo.agent import moves
from playfilo.agent.context_usage import ContextUsage, context_usage
from playfilo.agent.permissions import PermissionRules
from playfilo.agent.run import Run
from playfilo.agent.runtime import Runtime
from playfilo.agent.statistics import Statistics, statistics
from playfilo.agent.tool import Tool
from playfilo.api.history import History
from playfilo.history.context import context
from playfilo.history.messages import Message, ThinkingLevel, UserMessage
from playfilo.history.nodes import Node
from playfilo.history.plan import PlanStep, plan_on
from playfilo.llm.connect import ListedModel, list_models, preload
from playfilo.llm.model import ModelInfo
from playfilo.sandbox.jobs import JobInfo
from playfilo.sandbox.settings import PermissionMode
from playfilo.store.sessions import SessionInfo
from playfilo.workspace.repository.user_git import UserGit


@dataclass(frozen=True, kw_only=True)
class Options:
    """Switches that hold until the agent closes."""

    auto_compaction: bool
    auto_retry: bool
    all_steering_at_once: bool
    all_follow_ups_at_once: bool


@dataclass(frozen=True)
class Queued:
    steering: tuple[UserMessage, ...]
    follow_ups: tuple[UserMessage, ...]

    def __len__(self) -> int:
        return len(self.steering) + len(self.follow_ups)


class AgentState:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    @property
    def session(self) -> SessionInfo:
        return self._runtime.session.info

    @property
    def session_id(self) -> str:
        return self.session.id

    @property
    def session_file(self) -> Path | None:
        return Path(file) if (file := self.session.file) else None

    @property
    def head(self) -> str | None:
        return self.session.head

    @property
    def path(self) -> tuple[Node, ...]:
        """Up to the head, oldest first. After a compaction it begins at the first node that was kept."""
        return tuple(self._runtime.session.path)

    @property
    def messages(self) -> tuple[Message, ...]:
        """The conversation that the next request is made from."""
        return tuple(message for _, message in context(self._runtime.session.path))

    @property
    def plan(self) -> tuple[PlanStep, ...]:
        """As the model last gave it on the way to the head."""
        return plan_on(self._runtime.session.path)

    @property
    def queued(self) -> Queued:
        return Queued(tuple(self._runtime.queues.steering), tuple(self._runtime.queues.follow_ups))

    @property
    def history(self) -> History:
        """The agent's store, in which HEAD is this agent's head."""
        runtime, services = self._runtime, self._runtime.services
        return History(
            services.config, services.store, runtime.view, lambda: runtime.session.require_store(), services.cwd
        )

    @property
    def cwd(self) -> Path:
        return self._runtime.services.cwd

    @property
    def project(self) -> str:
        """What `SessionInfo.project` is for this folder: its git repository, else the folder itself."""
        return self._runtime.services.project

    @property
    def home(self) -> Path:
        return self._runtime.services.config.home

    @property
    def environ(self) -> Mapping[str, str]:
        return self._runtime.services.config.environ

    @property
    def model(self) -> ModelInfo | None:
        """`None` while there is none to be had; `warm_up` says why."""
        return self._runtime.model_info

    @property
    def thinking(self) -> ThinkingLevel:
        return self._runtime.thinking

    @property
    def tools(self) -> tuple[Tool, ...]:
        """Those that the next prompt offers."""
        return tuple(self._runtime.tools.values())

    @property
    def permissions(self) -> PermissionMode:
        return self._runtime.permissions.mode

    @property
    def permission_rules(self) -> PermissionRules:
        return self._runtime.permissions.rules

    @property
    def jobs(self) -> tuple[JobInfo, ...]:
        """All since the agent opened, oldest first."""
        return tuple(job.info for job in self._runtime.environment.jobs.all.values())

    @property
    def context_tokens(self) -> int:
        return Run.of(self._runtime).context_tokens()

    @property
    def context_window(self) -> int | None:
        """The model's, or less once an overflow has shown that it is less."""
        return self._runtime.window if self.model else None

    @property
    def options(self) -> Options:
        runtime = self._runtime
        return Options(
            auto_compaction=runtime.compaction.enabled,
            auto_retry=runtime.retry.enabled,
            all_steering_at_once=runtime.queues.all_steering_at_once,
            all_follow_ups_at_once=runtime.queues.all_follow_ups_at_once,
        )

    def stats(self) -> Statistics:
        """It reads the whole session."""
        return statistics(self._runtime)

    def context_usage(self) -> ContextUsage:
        """What fills the window, and what `compact` would free. Raises if there is no model."""
        return context_usage(Run.of(self._runtime))

    def list_models(self) -> list[ListedModel]:
        """The usable ones first. It asks your own servers, which takes a moment. Any thread may call it."""
        return list_models(self._runtime.services.config, self._runtime.chosen_model)

    def list_files(self) -> list[str]:
        """Those under `cwd` that git does not ignore, or none outside a repository. Any thread may call it."""
        with suppress(OSError, subprocess.SubprocessError):
            git = UserGit(self.cwd, self.environ, timeout=10)
            listed = git.ask("ls-files", "-z", "--cached", "--others", "--exclude-standard")
            return list(dict.fromkeys(os.fsdecode(listed).split("\0")[:-1]))
        return []

    def mask(self, text: str) -> str:
        """The text without keys and forgotten secrets, as it may be stored."""
        return self._runtime.services.redactor.mask(text)

    def set_name(self, name: str) -> None:
        update = self._runtime.session.begin_update()
        update.append("session_info", name=" ".join(name.split()))
        self._runtime.session.apply(update)

    def set_model(self, name: str) -> ModelInfo:
        self._runtime.chosen_model = model = self._runtime.connect(name)
        self._runtime.record_settings()
        return model.info

    def set_thinking(self, level: str) -> None:
        """One of `THINKING_LEVELS`, in any letter case."""
        self._runtime.thinking = moves.thinking_level(level)
        self._runtime.thinking_is_chosen = True
        self._runtime.record_settings()

    def set_permissions(self, mode: str) -> None:
        """One of `PERMISSION_MODES`, from the next call on. Raises for `sandbox` where there is none."""
        self._runtime.permissions.set_mode(mode)

    def set_options(self, **changes: bool) -> None:
        """By the names of the fields of `Options`."""
        runtime, options = self._runtime, replace(self.options, **changes)
        runtime.compaction = replace(runtime.compaction, enabled=options.auto_compaction)
        runtime.retry = replace(runtime.retry, enabled=options.auto_retry)
        runtime.queues.all_steering_at_once = options.all_steering_at_once
        runtime.queues.all_follow_ups_at_once = options.all_follow_ups_at_once

    def warm_up(self) -> None:
        """Load the provider's library in the background, while the user types. Raises if there is no model."""
        info = self._runtime.model.info

        def load() -> None:
            with suppress(Exception):  # The first request meets the same failure, and reports it.
                preload(info)

        threading.Thread(target=load, daemon=True).start()
