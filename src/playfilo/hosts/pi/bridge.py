"""One session of Pi's, and what each of the extension's events means for it."""

from contextlib import AsyncExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from playfilo.agent.runtime import BriefingSettings, Limits
from playfilo.agent.tool import ToolContext, ToolError
from playfilo.config import load_config
from playfilo.history.blobs import role_of
from playfilo.history.jsontext import JsonObject, dumps
from playfilo.history.messages import AssistantMessage
from playfilo.history.nodes import Node, short
from playfilo.history.reminders import in_circles, times_repeated
from playfilo.history.tokens import context_tokens
from playfilo.hosts.pi import extension
from playfilo.hosts.pi.capture import Capture
from playfilo.hosts.pi.folding import budget_of, fold_past, summariser
from playfilo.hosts.pi.keys import keys_in_reach
from playfilo.hosts.pi.link import Link
from playfilo.hosts.pi.messages import messages_for_pi
from playfilo.hosts.pi.remarks import Remark, Remarks, for_the_extension
from playfilo.hosts.pi.travel import make_jump, take_over
from playfilo.memory.briefing import briefing_due
from playfilo.memory.projects import project_at
from playfilo.memory.view import View, is_confined
from playfilo.sandbox.environment import Environment
from playfilo.session.services import SessionServices
from playfilo.session.update import load_path
from playfilo.store import graph, sessions
from playfilo.store.actions import BOOT, REWIND, SESSION_SWITCH
from playfilo.store.base import StoreError
from playfilo.store.opening import memory_store, store_for
from playfilo.text import MASK
from playfilo.travel.files import Files
from playfilo.travel.jump import Jump, kept_lines, refusal

_PI_READING_TOOLS = ("read", "grep", "find", "ls")


class Bridge:
    def __init__(self, link: Link, header: JsonObject, cwd: str, edition: str, file: str | None = None) -> None:
        """A session without a file is one that Pi was told not to keep, so we keep nothing of it either."""
        config, folder = load_config(), Path(cwd).resolve()
        store = store_for(config) if file else memory_store()
        store.redactor.keys.update(keys_in_reach(config))
        self._services = SessionServices(
            config, store, folder, project_at(store, folder, config.environ), bool(file), link.warn
        )
        self.capture = Capture(self._services, header, file)
        self._link = link
        self._files = Files(self._services)
        self._tools = {tool.name: tool for tool in extension.memory_tools(self._view)}
        self._limits = config.section("limits", Limits)
        self._briefing = config.section("briefing", BriefingSettings)
        self._remarks = Remarks()
        self._confined = is_confined(config)
        self._batch: AsyncExitStack | None = None
        """Open from the first call of a reply that may write."""
        self._jumping_from: str | None = None
        self._jumps = 0
        self._last_prompt: str | None = None
        if edition != extension.edition():
            link.warn("The extension is from another release of Playfilo. Run `playfilo install pi` again.")

    async def handle(self, event: str, arguments: JsonObject) -> Any:
        self.capture.commit()
        result = await getattr(self, f"on_{event}")(**arguments)
        await self._files.settled()  # Nothing runs while we wait for the next line.
        return result

    async def close(self) -> None:
        with self._services.store:
            self.capture.close()
            await self.on_turn_end()
            await self._files.close()

    async def on_sync(self) -> None:
        """The entries that came before it are committed by now."""

    async def on_arrive(self, previous_file: str | None = None, reloaded: bool = False) -> None:
        info = self.capture.session.info
        if previous_file:
            left = None
            with suppress(StoreError):
                known = sessions.recent(self._services.store, None, unused=True)
                left = next((each.head for each in known if each.file == previous_file), None)
            self.capture.log(SESSION_SWITCH, left, trigger="human", session=info.file)
        elif info.title is not None and not reloaded:
            self.capture.log(BOOT, None)
        await self._files.start()
        if self.capture.dormant:
            take_over(self._link, self.capture)

    async def on_rewind(self, left: str | None = None) -> None:
        self.capture.log(REWIND, self.capture.node_id(left), trigger="human")

    async def on_prompt(self, tools: list[str] | None = None) -> JsonObject | None:
        """Returns the briefing to add, if one is due. An older release's extension names no tools, and takes none."""
        self.capture.commit(insist=True)  # A short run could end before the next attempt on a failing store is due.
        await self.on_turn_end()  # Pi may have cut the last one short.
        self._jumps = 0
        self._services.redactor.keys.update(keys_in_reach(self._services.config))  # The user may have logged in since.
        if self.capture.dormant:
            take_over(self._link, self.capture)
        if tools is None or not self._briefing.enabled:
            return None
        path, services = self.capture.loaded().path, self._services
        return await briefing_due(path, services.cwd, services.config.environ, self._briefing_view(tools))

    async def on_remarks(self, model: JsonObject) -> JsonObject:
        """Before each request: what to add to its messages, and whether the model goes round in circles."""
        path, repeats = self.capture.loaded().path, self._limits.repeats
        stop = repeats and times_repeated(path) >= repeats
        return {"remarks": for_the_extension(path, self._remarks_on(path, model)), "stop": stop and in_circles(repeats)}

    async def on_request(self) -> None:
        """The model is being asked. If that is for a new message of the user's, it gets a snapshot."""
        head = self.capture.session.info.head
        line = next(reversed(self.capture.lines.values()), {})
        if head != self._last_prompt and role_of(line) == "user":
            self._last_prompt = head
            self._files.prompt_started(self.capture.loaded())

    async def on_before_tool(self, name: str, arguments: JsonObject) -> str | None:
        """Returns the reason if the call must not run."""
        if self._writes(name) and not self._batch:
            self._batch = AsyncExitStack()
            await self._batch.enter_async_context(self._files.batch(self.capture.session, writes=True))
        if name in ("write", "edit") and MASK in dumps(arguments) and not self._has_mask(str(arguments.get("path"))):
            return f"Nothing was written: {MASK} stands for a secret that a jump hid from you. Read it again."
        return None

    async def on_turn_end(self) -> None:
        batch, self._batch = self._batch, None
        if batch:
            await batch.aclose()

    async def on_tool(self, name: str, arguments: JsonObject) -> JsonObject:
        """Pi has checked the arguments against the tool's schema."""
        services = self._services
        if name == "tobe":
            self.capture.require_store()
        returned = await self._tools[name].run(
            arguments, ToolContext(services.cwd, services.cwd, services.config.environ)
        )
        if isinstance(returned, str):
            return {"text": returned}
        assert returned._jump
        await self._admit(jump := returned._jump)
        text = (
            f"Jumping to [{short(jump.target)}] once this reply's calls are done. If you are reading this, the jump "
            "was interrupted, or you have since come back here."
        )
        return {"text": text, "jump": asdict(jump)}

    async def on_jump(self, jump: JsonObject, model: JsonObject) -> None:
        await self.on_turn_end()
        self._jumps += 1
        await make_jump(
            self._link, self.capture, self._files, Jump(**jump), summariser(self._link, self._services.config, model)
        )

    async def on_history(self, entry_id: str, model: JsonObject | None = None) -> list[JsonObject]:
        path = load_path(self.capture.readable, self._node_id(entry_id))
        return messages_for_pi(path, self.capture.lines, self._remarks_on(path, model) if model else {})

    async def on_compact(
        self, carrier: str, model: JsonObject, reason: str = "manual", instructions: str = ""
    ) -> JsonObject | None:
        """`None` if Pi asks only because it counts the branch that was left."""
        path, writer = self.capture.loaded().path, summariser(self._link, self._services.config, model)
        if reason == "threshold" and not writer.budget().is_exceeded_by(context_tokens(path, writer.budget().overhead)):
            return None
        folded = await fold_past(path, self._node_id(carrier), writer, instructions, overflow=reason == "overflow")
        return {"firstKeptEntryId": folded.first_kept and folded.first_kept.entry_id, **folded.fields}

    async def _admit(self, jump: Jump) -> None:
        """Raises now for what would otherwise stop the jump only after its result is written."""
        reply = next(graph.ancestors(self._services.store, self.capture.stored_head, kind="assistant"))
        in_reply = int(reply.id == self._jumping_from)
        if reason := refusal(in_reply=in_reply, in_prompt=self._jumps, limit=self._limits.jumps):
            raise ToolError(reason)
        kept_lines(jump, Environment(self._services.cwd, self._services.config.environ))
        calls = reply.message.calls if isinstance(reply.message, AssistantMessage) else ()
        if jump.restore_files and not any(self._writes(call.name) for call in calls):  # Those may be running now.
            await self._files.prepare(self.capture.session, jump.target, restore=True, by_model=True)
        self._jumping_from = reply.id

    def _remarks_on(self, path: list[Node], model: JsonObject) -> dict[str, Remark]:
        budget, tools = budget_of(self._services.config, model), model["tools"]
        return self._remarks.on(
            path, self._briefing_view(tools), budget.window, budget.overhead, tagged="tobe" in tools
        )

    def _briefing_view(self, tools: list[str]) -> View | None:
        return self._view() if self._briefing.sessions and "recall" in tools else None

    def _view(self) -> View:
        services, capture = self._services, self.capture
        return View(services.store, services.project, capture.session.info.id, capture.stored_head, self._confined)

    def _node_id(self, entry_id: str) -> str:
        if node_id := self.capture.node_id(entry_id):
            return node_id
        raise StoreError(f"Entry {entry_id} of this session is not in the graph. Run `playfilo fsck`.")

    def _writes(self, tool: str) -> bool:
        return tool not in self._tools and tool not in _PI_READING_TOOLS

    def _has_mask(self, path: str) -> bool:
        with suppress(OSError, ValueError):
            return MASK.encode() in (self._services.cwd / path).read_bytes()
        return False
