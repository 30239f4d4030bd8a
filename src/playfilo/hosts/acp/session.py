"""One of the editor's sessions: an agent, its prompt under way, and what the editor has been told of its state."""

import asyncio
from collections.abc import Sequence
from typing import Any

from acp import RequestError, schema
from pydantic import BaseModel

from playfilo import Agent, LimitReached, events, parse_command
from playfilo.history.messages import total_usage
from playfilo.history.totals import usage_of
from playfilo.hosts.acp import choices, commands
from playfilo.hosts.acp.buffers import Buffers
from playfilo.hosts.acp.editor import Editor
from playfilo.hosts.acp.prompts import Block, read_prompt
from playfilo.hosts.acp.wire import INVALID_REQUEST
from playfilo.text import well_formed
from playfilo.types import Usage

_STOPS: dict[str, schema.StopReason] = {"aborted": "cancelled", "length": "max_tokens"}


class Session:
    def __init__(self, agent: Agent, editor: Editor, models: Sequence[str]) -> None:
        self.agent, self.editor, self._models = agent, editor, models
        self._work: asyncio.Task[schema.StopReason] | None = None
        self._is_cancelled = False
        self._in_session = agent.stats().session.usage if agent.head else None
        # The response that opens the session has the menus, and an editor starts with no plan and no title.
        self._told = {type(each): each for each in self._menus()}
        self._told[schema.AgentPlanUpdate] = schema.AgentPlanUpdate(entries=[])
        self._told[schema.SessionInfoUpdate] = schema.SessionInfoUpdate(title=None)
        agent.subscribe(self._on_event)
        agent.on("before_request", editor.caught_up)
        if editor.has_buffers:
            Buffers(agent, editor).follow()

    @property
    def menus(self) -> dict[str, Any]:
        return {"modes": choices.modes(self.agent), "config_options": choices.options(self.agent, self._models)}

    def require_idle(self) -> None:
        if self._work:
            raise RequestError(INVALID_REQUEST, "This session is working on a prompt. Wait for its end, or cancel it.")

    async def prompt(self, blocks: Sequence[Block]) -> schema.PromptResponse:
        self.require_idle()
        self._is_cancelled = False
        self._work = asyncio.create_task(self._answer(blocks))
        try:
            stop = await self._work
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            stop = "cancelled"
        finally:
            self._work = None
            self.tell_changes()
        return schema.PromptResponse(stop_reason="cancelled" if self._is_cancelled else stop)

    async def cancel(self) -> None:
        """Returns once the prompt has ended."""
        if work := self._work:
            was_cancelled, self._is_cancelled = self._is_cancelled, True
            if not was_cancelled:  # A second one would cut short the ending of a tool's processes.
                await self.agent.abort()
                work.cancel()  # A command is no run.
            await asyncio.wait([work])

    def tell_changes(self) -> None:
        agent = self.agent
        title = agent.session.name or agent.session.title
        listed = schema.AvailableCommandsUpdate(available_commands=commands.available(agent))
        self._tell(*self._menus(), listed, schema.SessionInfoUpdate(title=title and well_formed(title)), self._plan())
        self._tell_usage()

    async def _answer(self, blocks: Sequence[Block]) -> schema.StopReason:
        agent = self.agent
        if all(isinstance(block, schema.TextContentBlock) for block in blocks):
            text, images = read_prompt(blocks, agent.cwd)  # At once, so that a cancel finds it recorded.
        else:
            text, images = await asyncio.to_thread(read_prompt, blocks, agent.cwd)
        if typed := parse_command(text.lstrip()):
            kinds = {command.name.lower(): command.kind for command in reversed(agent.commands)}
            builtin = commands.builtins(agent).get(typed.name.lower())
            if builtin or kinds.get(typed.name.lower()) == "extension":
                if shown := await (builtin.run(agent, typed.text) if builtin else agent.run_command(*typed)):
                    self.editor.say(well_formed(shown if builtin else shown.replace("\n", "  \n")))
                return "end_turn"
        try:
            return _STOPS.get((await agent.prompt(text, images)).stop_reason, "end_turn")
        except LimitReached as limit:
            self.editor.warn(str(limit))
            return "max_turn_requests"

    def _on_event(self, event: events.Event) -> None:
        match event:
            case events.MessageEnd(node) | events.CompactionEnd(node=node) if node:
                self._count(usage_of(node))
                if getattr(node.message, "tool_name", None) == "plan":
                    self._tell(self._plan())
            case events.TaskEnd(task):
                self._count(task.usage)
            case events.TurnEnd():
                self._tell_usage()
            case events.CommandsChanged():
                self.tell_changes()

    def _count(self, usage: Usage | None) -> None:
        self._in_session = total_usage([self._in_session, usage])

    def _menus(self) -> list[BaseModel]:
        return [
            schema.CurrentModeUpdate(current_mode_id=self.agent.permissions),
            schema.ConfigOptionUpdate(config_options=[*choices.options(self.agent, self._models)]),
        ]

    def _plan(self) -> schema.AgentPlanUpdate:
        return schema.AgentPlanUpdate(
            entries=[
                schema.PlanEntry(content=well_formed(step.text), status=step.state, priority="medium")
                for step in self.agent.plan
            ]
        )

    def _tell_usage(self) -> None:
        if window := self.agent.context_window:
            spent = self._in_session and self._in_session.cost
            cost = schema.Cost(amount=spent.total, currency="USD") if spent else None
            update = schema.UsageUpdate(used=self.agent.context_tokens, size=window, cost=cost)
            if self._in_session:
                update.cumulative_usage = _tokens(self._in_session)
            self._tell(update)

    def _tell(self, *updates: BaseModel) -> None:
        """Only those that differ from the last of their kind."""
        for update in updates:
            if self._told.get(type(update)) != update:
                self._told[type(update)] = update
                self.editor.update(update)


def _tokens(usage: Usage) -> schema.CumulativeUsage:
    return schema.CumulativeUsage(
        total_tokens=usage.tokens,
        input_tokens=usage.tokens - usage.output,  # The protocol counts cached tokens as input.
        output_tokens=usage.output,
        cached_read_tokens=usage.cache_read,
        cached_write_tokens=usage.cache_write,
    )
