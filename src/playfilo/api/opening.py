"""Opening an agent."""

import os
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from playfilo.agent import moves
from playfilo.agent.approval import Approver
from playfilo.agent.dispatch import Dispatcher
from playfilo.agent.events import Event, JobEnded
from playfilo.agent.hooks import SessionStart
from playfilo.agent.permissions import Consent, Permissions, StartingMode
from playfilo.agent.queues import Queues
from playfilo.agent.runtime import BriefingSettings, CompactionSettings, Limits, RetrySettings, Runtime
from playfilo.agent.system_prompt import prompt_builder
from playfilo.agent.tool import Tool
from playfilo.api.agent import Agent
from playfilo.api.models import Models
from playfilo.api.reloading import Readers, Reloader
from playfilo.config import Config, load_config
from playfilo.errors import UsageError
from playfilo.extensions.loading import Extensions
from playfilo.extensions.registry import Asker
from playfilo.fs import user_path
from playfilo.history.messages import ThinkingLevel
from playfilo.llm.connect import known_keys
from playfilo.llm.model import Model
from playfilo.memory.projects import project_at
from playfilo.memory.view import is_confined, resolve_target, shell_view
from playfilo.resources import Resources, load_resources
from playfilo.sandbox.environment import Environment
from playfilo.sandbox.jobs import Jobs
from playfilo.session import opening
from playfilo.session.services import SessionServices
from playfilo.session.session import Session
from playfilo.store import sessions
from playfilo.store.actions import BOOT
from playfilo.store.base import NotAStore, Store, StoreError
from playfilo.store.index import catch_up
from playfilo.store.opening import chosen_url, memory_store, store_for
from playfilo.store.reach import CONVERSATION
from playfilo.tasks.interrupted import answer_interrupted
from playfilo.tasks.runner import Runner
from playfilo.tasks.settings import TaskSettings
from playfilo.tasks.tools import all_tools
from playfilo.travel.files import Files
from playfilo.workspace.task_folders.places import clear_abandoned

PathLike = str | os.PathLike[str]


@asynccontextmanager
async def open_agent(
    model: str | Model | None = None,
    *,
    cwd: PathLike = ".",
    session: PathLike | None = None,
    continue_latest: bool = False,
    from_node: str | None = None,
    persist: bool = True,
    base_url: str | None = None,
    context_window: int | None = None,
    thinking: ThinkingLevel | None = None,
    tools: Sequence[str | Tool | Callable[..., Any]] | None = None,
    system_prompt: str | None = None,
    append_system_prompt: str = "",
    extensions: Sequence[PathLike | Callable[[Agent], Any]] = (),
    discover: bool = True,
    skip_broken_extensions: bool = False,
    max_steps: int | None = None,
    max_cost: float | None = None,
    store: PathLike | None = None,
    home: PathLike | None = None,
    environ: Mapping[str, str] | None = None,
    on_event: Callable[[Event], object] | None = None,
    ask: Asker | None = None,
    permissions: StartingMode | None = None,
    approve: Approver | None = None,
    conversation: str | None = None,
    settings: Mapping[str, Any] | None = None,
    timed_from: float | None = None,
) -> AsyncIterator[Agent]:
    """The arguments mean what the command line's flags do. Leaving the block stops a run that is under way.

    Without `discover`, no instructions, skills, templates or installed extensions are loaded.
    With `timed_from`, a `time.monotonic()`, the limit on time counts from then and not from each prompt's start.
    """
    if sum(map(bool, (session, continue_latest, from_node))) > 1:
        raise UsageError("Give only one of a session, a node to start from, and continuing the latest session.")
    if conversation is not None and continue_latest:
        raise UsageError("A conversation goes on by naming its session, not with continue_latest.")
    if not (folder := user_path(cwd).resolve()).is_dir():
        raise UsageError(f"The working folder {folder} does not exist.")
    dispatcher = Dispatcher()
    read = Readers(
        config=lambda: load_config(config.home, config.environ).with_settings(settings or {}),
        limits=lambda config: _limits(config, dispatcher, steps=max_steps, cost=max_cost),
        resources=lambda: load_resources(folder, config) if discover else Resources(),
        system_prompt=lambda resources: prompt_builder(services, resources, system_prompt, append_system_prompt),
        built_in_tools=lambda: all_tools(runner),
    )
    config = load_config(home, environ).with_settings(settings or {})
    dispatcher.listeners += filter(None, [on_event])
    async with AsyncExitStack() as stack:
        models = Models(config, base_url, context_window)
        stack.push_async_callback(models.close)
        chosen = models.connect(model) if isinstance(model, str) else model and models.add(model)
        level = moves.thinking_level(thinking or config.value("thinking", ThinkingLevel, "medium"))
        limits, resources = read.limits(config), read.resources()
        opened = stack.enter_context(_open_store(config, os.fspath(store or "")) if persist else memory_store())
        opened.redactor.keys.update(known_keys(config))
        project = project_at(opened, folder, config.environ) if conversation is None else CONVERSATION + conversation
        services = SessionServices(config, opened, folder, project, persist, dispatcher.warn)
        files = Files(services)
        environment = Environment(folder, config.environ, jobs=Jobs(lambda job: dispatcher.emit(JobEnded(job))))
        consent = Consent(approve or (ask and (lambda request: request.ask_through(ask))))
        gate = Permissions(services, files, environment, consent)
        task_settings = config.section("tasks", TaskSettings)
        stack.callback(gate.sandbox.close)
        gate.start(permissions)
        runtime = Runtime(
            services=services,
            dispatcher=dispatcher,
            queues=Queues(dispatcher.emit),
            files=files,
            resources=resources,
            connect=models.connect,
            chosen_model=chosen,
            thinking=level,
            thinking_is_chosen=bool(thinking),
            system_prompt=read.system_prompt(resources),
            environment=environment,
            permissions=gate,
            output_folder=config.home / "output"
            if persist
            else Path(stack.enter_context(tempfile.TemporaryDirectory())),
            limits=limits,
            timed_from=timed_from,
            retry=config.section("retry", RetrySettings),
            compaction=config.section("compaction", CompactionSettings),
            briefing=config.section("briefing", BriefingSettings),
            confined=is_confined(config),
            # Last, so that bad settings leave no trace.
            session=_open_session(services, os.fspath(session or ""), continue_latest, from_node),
        )
        stack.callback(lambda: runtime.session.close())
        stack.push_async_callback(runtime.files.close)
        runner = Runner(runtime, task_settings, all_tools)
        stack.push_async_callback(runner.folders.close)
        agent = Agent(runtime, runner, ask)
        stack.push_async_callback(agent._close)
        if not thinking:
            moves.restore_thinking(runtime)
        for problem in resources.problems:
            dispatcher.warn(problem)
        runtime.tools = {tool.name: tool for tool in read.built_in_tools()}
        dispatcher.on("before_agent_start", lambda _: answer_interrupted(runtime))
        if persist:
            clear_abandoned(config.home)
        await runtime.files.start()
        loader = Extensions(agent._registry, agent, extensions, discover, skip_broken_extensions)
        agent._reloader = Reloader(runtime, read, loader)
        await loader.load()
        await dispatcher.hook(SessionStart(agent.session_id))
        if tools is not None:
            _keep_only(agent, tools)
        yield agent


def _limits(config: Config, dispatcher: Dispatcher, **given: Any) -> Limits:
    limits = config.section("limits", Limits)
    for name, value in given.items():
        if value is not None and not value >= 0:
            raise UsageError(f"max_{name} must be above 0, not {value}. Leave it out to set no limit.")
        if value == 0:
            standing = getattr(limits, name)
            but = "" if standing is None else f", so limits.{name} = {standing} in config.toml holds"
            dispatcher.warn(f"max_{name}=0 means no limit{but}. Give a number above 0 to set one.")
    return replace(limits, **{name: value for name, value in given.items() if value})


def _open_store(config: Config, url: str | None) -> Store:
    """A store that fails is the session's to report and outlast. One that the user named wrongly is an error."""
    store = store_for(config, url)
    try:
        catch_up(store)
    except StoreError as error:
        if chosen_url(config, url) and (isinstance(error, NotAStore) or store.dialect != "sqlite"):
            raise
    return store


def _open_session(services: SessionServices, name: str | None, latest: bool, node: str | None) -> Session:
    with suppress(StoreError):
        opening.catch_up_pending(services)
    if node:
        target = resolve_target(shell_view(services.store, services.cwd), node)
        session = opening.fork(services, target.id, next(iter(sessions.holding(services.store, target.id)), None))
    elif name:
        session = opening.open_named(services, name)
    else:
        session = opening.open_latest(services) if latest else opening.begin(services)
    if session.head:
        update = session.begin_update()
        update.log(BOOT, None)
        session.apply(update)
    return session


def _keep_only(agent: Agent, tools: Sequence[str | Tool | Callable[..., Any]]) -> None:
    runtime = agent._runtime
    wanted = {(tool if isinstance(tool, str) else agent.add_tool(tool).name).lower() for tool in tools}
    if unknown := wanted - {name.lower() for name in runtime.tools}:
        raise UsageError(f"There is no tool {', '.join(sorted(unknown))}. The tools are {', '.join(runtime.tools)}.")
    runtime.tools = {name: tool for name, tool in runtime.tools.items() if name.lower() in wanted}
    runtime.tools_are_chosen = True
