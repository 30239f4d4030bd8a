"""The line to the plugin: a JSON object a line, each way. We ask and tell; it only answers."""

import asyncio
import itertools
from collections.abc import AsyncIterator
from typing import Any

from playfilo import PlayfiloError
from playfilo.history.jsontext import JsonObject, loads
from playfilo.hosts.rpc.lines import MAX_LINE, Writer


class Link:
    def __init__(self, lines: AsyncIterator[bytes | None], writer: Writer) -> None:
        self._lines = lines
        self._writer = writer
        self._numbers = itertools.count()
        self._waiting: dict[object, asyncio.Future[JsonObject]] = {}

    def tell(self, kind: str, **fields: Any) -> None:
        self._writer.send({"type": kind, **fields})

    async def ask(self, kind: str, **fields: Any) -> JsonObject:
        number = next(self._numbers)
        answered = self._waiting[number] = asyncio.Future[JsonObject]()
        self.tell(kind, question=number, **fields)
        try:
            answer = await answered
        finally:
            del self._waiting[number]
        if "error" in answer:
            raise PlayfiloError(str(answer["error"]))
        return answer

    async def receive(self) -> JsonObject | None:
        """`None` once the plugin has gone, or wants the turn stopped."""
        if (line := await anext(self._lines, b"")) is None:
            raise PlayfiloError(f"OpenClaw sent a message larger than Playfilo's limit of {MAX_LINE >> 20} MB.")
        if not line:
            return None
        try:
            if not isinstance(record := loads(line.decode()), dict):
                raise ValueError("it is no JSON object")
        except ValueError as error:
            raise PlayfiloError(f"Playfilo cannot read a message from its OpenClaw plugin: {error}.") from None
        return record

    async def take_answers(self) -> None:
        while (record := await self.receive()) is not None:
            if (answered := self._waiting.get(record.get("question"))) and not answered.done():
                answered.set_result(record)
