"""The editor as one session sees it: where updates go, and who answers questions."""

import asyncio
import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from acp import RequestError, schema
from acp.agent.connection import AgentSideConnection
from pydantic import BaseModel, ValidationError

from playfilo import Text
from playfilo.hosts.acp.content import block, verbatim
from playfilo.hosts.acp.wire import Wire
from playfilo.text import one_line, well_formed

_NO_ANSWER = (RequestError, ValidationError, ConnectionError)
_REFUSAL = re.compile(r"(?i)(no|not|never|don't|deny|cancel|keep)\b")
_OPENING_SECONDS = 2


class Editor:
    def __init__(self, client: AgentSideConnection, wire: Wire, able: schema.ClientCapabilities) -> None:
        self.session_id = ""
        self.has_buffers = bool(able.fs and able.fs.read_text_file)
        self.can_save = bool(able.fs and able.fs.write_text_file)
        self._client, self._wire, self._able = client, wire, able
        self._held: list[BaseModel] = []
        self._has_id, self._is_known = asyncio.Event(), asyncio.Event()

    def name(self, session_id: str) -> None:
        self.session_id = session_id
        self._has_id.set()

    def begin(self) -> None:
        """The editor knows the session's id from now on. Before, it would drop or refuse what we send."""
        self._is_known.set()
        for update in self._held:
            self.update(update)
        self._held.clear()

    def update(self, update: BaseModel) -> None:
        if not self._is_known.is_set():
            return self._held.append(update)
        fields = update.model_dump(by_alias=True, exclude_none=True)
        return self._wire.post({"method": "session/update", "params": {"sessionId": self.session_id, "update": fields}})

    def say(self, text: str) -> None:
        """A message of its own, which is not the model's."""
        self.update(schema.AgentMessageChunk(content=block(Text(f"{text}\n\n")), message_id=str(uuid.uuid4())))

    def warn(self, text: str) -> None:
        if self._able.session and self._able.session.notices is not None:
            title = one_line(text, 120)
            more = None if title == text else text
            self.update(schema.SessionUpdateNotice(severity="warning", title=title, description=more))
        else:
            self.say("\n\n> " + text.replace("\n", "\n> "))

    @property
    def is_behind(self) -> bool:
        return self._wire.writer.is_behind

    async def caught_up(self, _: object = None) -> None:
        await self._wire.writer.room()

    async def choose(self, step: schema.ToolCallUpdate, options: list[schema.PermissionOption]) -> str | None:
        """The id of the option, or `None` without a clear answer."""
        with suppress(*_NO_ANSWER):
            outcome = (await self._client.request_permission(self.session_id, step, options)).outcome
            if isinstance(outcome, schema.AllowedOutcome) and outcome.option_id in (each.option_id for each in options):
                return outcome.option_id
        return None

    async def ask(self, question: str, choices: Sequence[str]) -> str | None:
        try:  # An extension that asks while it is set up holds back the very response that names the session.
            await asyncio.wait_for(self._has_id.wait(), _OPENING_SECONDS)
        except TimeoutError:
            return None
        await self._is_known.wait()
        question = well_formed(question)
        return await (self._pick(question, choices) if choices else self._typed_answer(question))

    async def buffer(self, file: Path) -> str | None:
        """The file as the editor has it, or `None` if it will not say."""
        with suppress(*_NO_ANSWER, ValueError):
            return (await self._client.read_text_file(session_id=self.session_id, path=str(file))).content
        return None

    async def save(self, file: Path, text: str) -> None:
        await self._client.write_text_file(session_id=self.session_id, path=str(file), content=text)

    async def _pick(self, question: str, choices: Sequence[str]) -> str | None:
        """As a step that needs permission, which is the one kind of question that every editor shows."""
        step_id, title = f"question-{uuid.uuid4().hex[:12]}", one_line(question.partition("\n")[0], 200)
        content = [verbatim(question)] if question != title else []
        options = [
            schema.PermissionOption(
                option_id=str(index),
                name=well_formed(choice),
                kind="reject_once" if _REFUSAL.match(choice) else "allow_once",
            )
            for index, choice in enumerate(choices)
        ]
        self.update(schema.ToolCallStart(tool_call_id=step_id, title=title, kind="other", content=[*content]))
        chosen = None
        try:
            step = schema.ToolCallUpdate(tool_call_id=step_id, title=title, kind="other", content=[*content])
            chosen = await self.choose(step, options)
        finally:
            self.update(schema.ToolCallProgress(tool_call_id=step_id, status="completed" if chosen else "failed"))
        return None if chosen is None else choices[int(chosen)]

    async def _typed_answer(self, question: str) -> str | None:
        if not (self._able.elicitation and self._able.elicitation.form is not None):
            return None
        form = schema.ElicitationSchema.model_validate({"type": "object", "properties": {"answer": {"type": "string"}}})
        mode = schema.ElicitationFormSessionMode(session_id=self.session_id, requested_schema=form)
        with suppress(*_NO_ANSWER):
            response = await self._client.create_elicitation(question, mode)
            if isinstance(response, schema.AcceptElicitationResponse):
                return str((response.content or {}).get("answer", "")) or None
        return None
