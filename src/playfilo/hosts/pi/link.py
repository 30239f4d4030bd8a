"""The pipes to the extension: a JSON object a line, and one request at a time."""

import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from playfilo.errors import PlayfiloError
from playfilo.history.jsontext import JsonObject, dumps, loads

_PULSE = 1
_LONGEST_REQUEST = 900
"""Seconds after which the pulse stops, so that the extension gives up on us."""


class Link:
    def __init__(self, incoming: BinaryIO, outgoing: int) -> None:
        self._incoming = incoming
        self._outgoing = outgoing
        self._waiting: deque[JsonObject] = deque()
        self._writing = threading.Lock()
        self._busy_until = 0.0
        threading.Thread(target=self._pulse, daemon=True).start()

    def __iter__(self) -> Iterator[JsonObject]:
        """Ends when Pi does."""
        while message := self._waiting.popleft() if self._waiting else self._read():
            yield message

    def send(self, **message: Any) -> None:
        rest = memoryview(dumps(message).encode() + b"\n")
        with self._writing, suppress(ConnectionError):  # Pi may be gone, and what it sent is still to be stored.
            while rest:
                rest = rest[os.write(self._outgoing, rest) :]

    def warn(self, text: str) -> None:
        self.send(warning=text)

    def ask(self, favour: str, **arguments: Any) -> Any:
        """Have the extension do what only Pi can. What else it sends meanwhile waits its turn."""
        self.send(favour=favour, **arguments)
        while message := self._read():
            if "event" in message:
                self._waiting.append(message)
            elif "error" in message:
                raise PlayfiloError(message["error"])
            else:
                return message.get("result")
        raise PlayfiloError("Pi has exited.")

    def take_entries(self) -> list[JsonObject]:
        """Those that came during an `ask`."""
        entries = [message["entry"] for message in self._waiting if message["event"] == "entry"]
        self._waiting = deque(message for message in self._waiting if message["event"] != "entry")
        return entries

    @contextmanager
    def busy(self) -> Iterator[None]:
        """A first snapshot or a long session takes a while, which the extension must not take for a hang."""
        self._busy_until = time.monotonic() + _LONGEST_REQUEST
        try:
            yield
        finally:
            self._busy_until = 0

    def _read(self) -> JsonObject | None:
        while (line := self._incoming.readline()).endswith(b"\n"):  # Pi's exit may cut the last one short.
            try:
                return dict(loads(line.decode()))
            except ValueError as error:
                self.warn(f"An entry was not recorded: {error}.")
        return None

    def _pulse(self) -> None:
        while True:
            time.sleep(_PULSE)
            if time.monotonic() < self._busy_until:
                self.send()
