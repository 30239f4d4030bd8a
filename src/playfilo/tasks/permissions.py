"""The gate before each call of a task. It decides as the parent's does, and then can only refuse more."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from playfilo.agent.permissions import Permissions
from playfilo.sandbox.decision import Decision, Policy, decide
from playfilo.sandbox.effects import Calling, Effect, Reading, Restoring, Running, Writing
from playfilo.sandbox.environment import Environment
from playfilo.sandbox.rules import Call, Rule, allowing, denying
from playfilo.session.services import SessionServices
from playfilo.tasks.assignment import Assignment
from playfilo.tasks.surroundings import Surroundings
from playfilo.travel.files import Files
from playfilo.workspace.task_folders.places import places_folder


@dataclass(frozen=True)
class Narrowing:
    read_only: bool
    only: Sequence[Sequence[Rule]] = ()
    """For each named agent from this task up, what it may call."""
    never: Sequence[Rule] = ()


class TaskPermissions(Permissions):
    def __init__(
        self,
        services: SessionServices,
        files: Files,
        parent: Permissions,
        surroundings: Surroundings,
        assignment: Assignment,
    ) -> None:
        super().__init__(services, files, surroundings.base, parent.consent)
        self.sandbox, self.surroundings = surroundings.sandbox, surroundings
        above = parent.narrowing if isinstance(parent, TaskPermissions) else Narrowing(read_only=False)
        self.narrowing: Narrowing = replace(above, read_only=assignment.files == "read")
        if agent := assignment.agent:
            only = [] if agent.tools is None else [self._parsed(agent.tools, agent.path)]
            never = self._parsed(agent.without, agent.path)
            self.narrowing = replace(self.narrowing, only=[*above.only, *only], never=[*above.never, *never])

    @property
    def _allows_everything(self) -> bool:
        return False

    def _limited(self, effect: Effect, plain: Environment, readable: Iterable[Path]) -> Environment:
        read_only = self.narrowing.read_only or self.mode == "read-only"
        return self.surroundings.environment(effect, read_only=read_only, readable=readable)

    def _decide(self, policy: Policy, call: Call) -> Decision:
        if why := refusal(
            self.narrowing, call, places_folder(self._services.config.home), has_sandbox=policy.has_sandbox
        ):
            return Decision("deny", why)
        # Whatever the mode, the plain environment would lead to the original files.
        return replace(decide(policy, call), limited=not call.beyond)


def refusal(narrowing: Narrowing, call: Call, task_folders: Path, *, has_sandbox: bool) -> str | None:
    for rules in narrowing.only:
        if not allowing(rules, replace(call, beyond=None)):
            return f"This agent has only: {', '.join(rule.text for rule in rules) or 'no tools'}"
    if rule := denying(narrowing.never, call):
        return f"This agent does not have {rule.text}"
    match call.effect:
        case Writing() | Restoring() | Calling(writes=True) if narrowing.read_only:
            return "This task can only read. Say in your answer what you would change"
        case Running() if narrowing.read_only and not has_sandbox:
            return "This task can only read, and without a sandbox no command can run in it"
        case Running(outside_sandbox=True) if has_sandbox:
            return "A task cannot leave the sandbox. Say in your answer what is needed"
        case Writing() if call.beyond:
            return f"{call.beyond}, and a task can change only its own files"
        case Reading() if call.beyond and call.paths[-1].is_relative_to(task_folders):
            return "That is in the folder of a task. Name your own files by their paths in the project"
    return None
