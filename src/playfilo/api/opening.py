"""Opening an agent."""

import os
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from playfilo.agent import moves
from playfilo.agent.approval import Approver
from playfilo.agent.dispatch import Dispatcher
from playfilo.agent.events import Event, JobEnded
from playfilo.agent.hooks import SessionStart
from playfilo.agent.permissions import Consent, Permissions, StartingMode
from playfilo.agent.queues import Queues
from playfilo.agent.runtime import BriefingSettings, CompactionSettings, RetrySettings, Runtime
from playfilo.agent.tool import Tool
from playfilo.api.agent import Agent
from playfilo.api.arguments import Arguments
from playfilo.api.models import Models
from playfilo.config import Config
from playfilo.errors import UsageError
from playfilo.extensions.registry import Asker
from playfilo.fs import user_path
from playfilo.history.messages import ThinkingLevel
from playfilo.llm.connect import known_keys
from playfilo.llm.model import Model
from playfilo.memory.projects import project_at
from playfilo.memory.view import is_confined, resolve_target, shell_view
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
    keep_unused: bool = True,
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
    Without `keep_unused`, a new session that is left with only a model or a thinking level is not kept, nor is its id.
    """
    if sum(map(bool, (session, continue_latest, from_node))) > 1:
        raise UsageError("Give only one of a session, a node to start from, and continuing the latest session.")
    if conversation is not None and continue_latest:
        raise UsageError("A conversation goes on by naming its session, not with continue_latest.")
    if not (folder := user_path(cwd).resolve()).is_dir():
        raise UsageError(f"The working folder {folder} does not exist.")
    dispatcher = Dispatcher()
    given = Arguments(
        settings=settings or {},
        limits={"steps": max_steps, "cost": max_cost},
        system_prompt=system_prompt,
        append_system_prompt=append_system_prompt,
        extensions=extensions,
        discover=discover,
        skip_broken_extensions=skip_broken_extensions,
    )
    config = given.read_config(home, environ)
    dispatcher.listeners += filter(None, [on_event])
    async with AsyncExitStack() as stack:
        models = Models(config, base_url, context_window)
        stack.push_async_callback(models.close)
        chosen = models.connect(model) if isinstance(model, str) else model and models.add(model)
        level = moves.thinking_level(thinking or config.value("thinking", ThinkingLevel, "medium"))
        limits, resources = given.read_limits(config, dispatcher), given.read_resources(folder, config)
        opened = stack.enter_context(_open_store(config, os.fspath(store or "")) if persist else memory_store())
        opened.redactor.keys.update(known_keys(config))
        project = project_at(opened, folder, config.environ) if conversation is None else CONVERSATION + conversation
        services = SessionServices(config, opened, folder, project, persist, dispatcher.warn, keep_unused)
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
            system_prompt=given.read_system_prompt(services, resources),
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
        runtime.tools = {tool.name: tool for tool in all_tools(runner)}
        agent = Agent(runtime, runner, ask, given)
        stack.push_async_callback(agent._close)
        if not thinking:
            moves.restore_thinking(runtime)
        for problem in resources.problems:
            dispatcher.warn(problem)
        dispatcher.on("before_agent_start", lambda _: answer_interrupted(runtime))
        if persist:
            clear_abandoned(config.home)
        await runtime.files.start()
        await agent._extensions.load()
        await dispatcher.hook(SessionStart(agent.session_id))
        if tools is not None:
            _keep_only(agent, tools)
        yield agent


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
