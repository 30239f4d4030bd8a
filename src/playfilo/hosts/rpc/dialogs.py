"""Questions and notices for the client's user, in Pi's extension UI protocol."""

import asyncio
import uuid
from collections.abc import Sequence

from playfilo.history.entries import as_text
from playfilo.history.jsontext import JsonObject
from playfilo.hosts.rpc.lines import Writer


class Dialogs:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._open: dict[str | None, asyncio.Future[str | None]] = {}
        self._closed = False

    def notify(self, text: str, level: str) -> None:
        self._send("notify", message=text, notifyType=level)

    async def ask(self, question: str, choices: Sequence[str]) -> str | None:
        if self._closed:
            return None
        key = (
            self._send("select", title=question, options=[*choices]) if choices else self._send("input", title=question)
        )
        self._open[key] = asyncio.get_running_loop().create_future()
        try:
            answer = await self._open[key]
        finally:
            del self._open[key]
        return answer if not choices or answer in choices else None

    def answer(self, response: JsonObject) -> None:
        """An abort withdraws a question without telling the client, so an unknown id is no error."""
        if (waiting := self._open.get(as_text(response.get("id")))) and not waiting.done():
            waiting.set_result(None if response.get("cancelled") else as_text(response.get("value")))

    def close(self) -> None:
        """Nobody is left to answer."""
        self._closed = True
        for key in self._open:
            self.answer({"id": key})

    def _send(self, method: str, **fields: object) -> str:
        key = str(uuid.uuid4())
        self._writer.send({"type": "extension_ui_request", "id": key, "method": method, **fields})
        return key
