"""The gate before each call: it applies the decision, asks where that says so, and picks the call's environment."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Literal

from playfilo.agent.approval import Approver, PermissionRequest
from playfilo.agent.tool import Tool, ToolContext, ToolError, effect_of, environment_of, within
from playfilo.config import Config
from playfilo.errors import PlayfiloError
from playfilo.history.entries import as_object, as_text
from playfilo.history.jsontext import JsonObject
from playfilo.history.nodes import Node
from playfilo.sandbox.answers import answers_file, remember, remembered
from playfilo.sandbox.confined import Confined, OutOfBounds
from playfilo.sandbox.decision import Decision, Policy, decide
from playfilo.sandbox.effects import Effect, Reading, Running, Writing
from playfilo.sandbox.environment import Environment, real
from playfilo.sandbox.project import user_home
from playfilo.sandbox.rules import Call, Rule, parse_rule, rules_for
from playfilo.sandbox.sandbox import Sandbox
from playfilo.sandbox.settings import PermissionMode, PermissionSettings, mode_named
from playfilo.session.services import SessionServices
from playfilo.travel.files import Files
from playfilo.workspace.project import main_folder_of, work_tree_of

StartingMode = PermissionMode | Literal["auto"]

_READABLE_OUTPUTS = 20  # Each is a mount, which costs every command time.


@dataclass(frozen=True)
class PermissionRules:
    allow: tuple[str, ...]
    deny: tuple[str, ...]
    answered: tuple[str, ...]
    """Those that the answer "always" has added in this project."""
    answers_file: Path


@dataclass(frozen=True)
class _Reader(Environment):
    find: Callable[[Path], Path]

    def to_read(self, path: Path) -> Path:
        return self.find(path)


@dataclass
class Consent:
    """What an agent shares with its tasks."""

    approve: Approver | None
    mode: PermissionMode = "full"
    unsaved: list[str] = field(default_factory=list)
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    _asking: object = None

    @asynccontextmanager
    async def turn_to_ask(self) -> AsyncIterator[None]:
        """One question at a time. A program's `approve` may ask its own within it."""
        if self._asking is asyncio.current_task():
            yield
            return
        async with self._lock:
            self._asking = asyncio.current_task()
            try:
                yield
            finally:
                self._asking = None


class Permissions:
    def __init__(self, services: SessionServices, files: Files, base: Environment, consent: Consent) -> None:
        self.consent = consent
        self._services, self._files = services, files
        settings = services.config.section("permissions", PermissionSettings)
        store = [f"{services.store.location}{suffix}" for suffix in ("", "-wal", "-shm")]
        limits = replace(settings, hidden=(*settings.hidden, *store))
        self.sandbox = Sandbox(base, services.config.home, limits, services.redactor)
        self.read_rules(services.config)

    def read_rules(self, config: Config) -> None:
        """If one is not valid, those in force stay."""
        read = config.section("permissions", PermissionSettings)
        self._allow, self._deny = self._parsed(read.allow, config.file), self._parsed(read.deny, config.file)
        self._settings = read

    @property
    def mode(self) -> PermissionMode:
        return self.consent.mode

    def start(self, wanted: StartingMode | None) -> None:
        """`auto` is the safest mode that needs no questions, unless config.toml names one."""
        if named := self._settings.mode if wanted in (None, "auto") else wanted:
            self.set_mode(named)
        elif wanted == "auto" and (problem := self.sandbox.problem):
            self.consent.mode = "ask"
            self._services.warn(f"There is no sandbox, so each edit and command is asked. {problem}")
        elif wanted == "auto":
            self.consent.mode = "sandbox"

    def set_mode(self, name: str) -> None:
        if (mode := mode_named(name)) == "sandbox" and (problem := self.sandbox.problem):
            raise PlayfiloError(f"The sandbox cannot be had. {problem} The mode `ask` needs none.")
        self.consent.mode = mode

    @property
    def rules(self) -> PermissionRules:
        """Read anew, since another session or an editor may have changed the answers."""
        home = self._services.config.home
        answered = (*remembered(home, self._folder), *self.consent.unsaved)
        return PermissionRules(self._settings.allow, self._settings.deny, answered, answers_file(home))

    async def admit(
        self, tool: Tool, call_id: str, arguments: JsonObject, context: ToolContext, path: Sequence[Node]
    ) -> ToolContext:
        """The context in which the call may run. Raises `ToolError` if it may not."""
        if self._allows_everything:
            return context
        call, policy, limited = self._weighed(tool.name, effect_of(tool, arguments, context), context, path)
        if (decision := self._decide(policy, call)).verdict == "ask":
            async with self.consent.turn_to_ask():  # The answer to the one before may settle this one.
                if (decision := self._decide(self._with_answers(policy), call)).verdict == "ask":
                    await self._ask(call, PermissionRequest(call_id, tool.name, arguments, "", decision.why))
        if decision.verdict == "deny":
            raise ToolError(f"Not allowed. {decision.why}.")
        return within(limited, context) if decision.limited else context

    def for_reading(self, context: ToolContext, path: Sequence[Node]) -> Environment:
        """An environment that gives just the files that `read` would show unasked."""

        def find(file: Path) -> Path:
            call, policy, limited = self._weighed("read", Reading(file), context, path)
            if (decision := self._decide(self._with_answers(policy), call)).verdict != "allow":
                raise ToolError(f"Not allowed. {decision.why}.")
            return (limited if decision.limited else environment_of(context)).to_read(file)

        return _Reader(context.cwd, context.environ, find)

    @property
    def _folder(self) -> str:
        """Answers stay with it, since a project's name also covers clones, and can come from a shared store."""
        return str(main_folder_of(self._services.cwd))

    @property
    def _allows_everything(self) -> bool:
        return self.mode == "full" and not self._deny

    def _decide(self, policy: Policy, call: Call) -> Decision:
        return decide(policy, call)

    def _weighed(
        self, tool: str, effect: Effect, context: ToolContext, path: Sequence[Node]
    ) -> tuple[Call, Policy, Environment]:
        """With the environment that has the mode's limits."""
        plain = environment_of(context)
        limited = self._limited(effect, plain, _own_outputs(path, plain, context))
        policy = Policy(self.mode, self._allow, self._deny, isinstance(limited, Confined))
        return _described(tool, effect, limited), policy, limited

    def _limited(self, effect: Effect, plain: Environment, readable: Iterable[Path]) -> Environment:
        if self.mode == "full" or not isinstance(effect, Reading | Writing | Running):
            return plain
        make = self.sandbox.guarded if self.mode == "ask" or self.sandbox.problem else self.sandbox.confined
        return make(read_only=self.mode == "read-only", readable=readable)

    def _with_answers(self, policy: Policy) -> Policy:
        rules = self.rules
        return replace(policy, allow=[*policy.allow, *self._parsed(rules.answered, rules.answers_file)])

    async def _ask(self, call: Call, request: PermissionRequest) -> None:
        if not (approve := self.consent.approve):
            why = f" {request.why}." if request.why else ""
            raise ToolError(f"Not allowed: this needs the user's permission, and nobody can be asked.{why}")
        rules = rules_for(call)
        if any(self._services.redactor.mask(rule) != rule for rule in rules):
            rules = ()
        request = replace(await _detailed(request, call), rules=rules)
        async with self._files.waiting():
            answer = await approve(request)
        if answer.choice not in ("once", "always"):
            raise ToolError(f"The user said no. {answer.message or 'Do not try to do the same in another way.'}")
        for rule in rules if answer.choice == "always" else ():
            self._keep(rule)

    def _keep(self, rule: str) -> None:
        services = self._services
        try:
            if services.persistent:
                return remember(services.config.home, self._folder, rule)
        except OSError as error:
            services.warn(f"The rule {rule} could not be saved, and holds until Playfilo ends: {error}")
        return self.consent.unsaved.append(rule)

    def _parsed(self, texts: Sequence[str], source: Path) -> list[Rule]:
        services = self._services
        try:
            return [parse_rule(text, work_tree_of(services.cwd), user_home(services.config.environ)) for text in texts]
        except PlayfiloError as error:
            raise PlayfiloError(f"{source}: {error}") from None


def _described(tool: str, effect: Effect, environment: Environment) -> Call:
    if not isinstance(effect, Reading | Writing):
        return Call(tool, effect)
    named = Path(os.path.normpath(effect.path))
    try:
        (environment.to_write if isinstance(effect, Writing) else environment.to_read)(effect.path)
    except OutOfBounds as error:
        return Call(tool, effect, (named, real(effect.path)), str(error))
    return Call(tool, effect, (named, environment.resolve(effect.path)))


async def _detailed(request: PermissionRequest, call: Call) -> PermissionRequest:
    match call.effect:
        case Running(command, _, reason):
            return replace(request, subject=command, reason=reason)
        case Reading():
            return replace(request, subject=str(call.paths[-1]))
        case Writing(_, diff):
            request = replace(request, subject=str(call.paths[-1]))
            # A call that will fail is not worth a question, unless its error could quote a file that is out of bounds.
            with suppress(*[ToolError] if call.beyond else []):
                return replace(request, diff=await asyncio.to_thread(diff))
            return request
    return replace(request, subject=json.dumps(request.arguments, ensure_ascii=False, indent=2))


def _own_outputs(path: Sequence[Node], environment: Environment, context: ToolContext) -> Iterator[Path]:
    """The latest files of long output that the model has been told of. The folder also holds other projects'."""

    def named() -> Iterator[Path]:
        yield from filter(None, (job.output_path for job in environment.jobs.running()))
        for node in reversed(path):
            message = as_object(node.entry.get("message"))
            name = as_text((as_object(message.get("details")) or message).get("fullOutputPath"))
            if name and (file := Path(name)).parent == context.output_folder and file.suffix == ".log":
                yield file

    return islice(named(), _READABLE_OUTPUTS)
