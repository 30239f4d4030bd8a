"""Lines in and out. Each direction has a thread, which serves pipes, files and terminals alike."""

import asyncio
import os
import queue
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, BinaryIO

from playfilo.history.jsontext import JsonObject, dumps

MAX_LINE = 32 * 1024 * 1024
MAX_BACKLOG = 8 * 1024 * 1024

_PARTING_SECONDS = 1


def claim_stdout() -> int:
    """The real stdout, for us alone: what an extension or a child process prints now goes to stderr."""
    sys.stdout.flush()
    ours = os.dup(1)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return ours


def claim_stdin() -> int:
    """The real stdin, for us alone: nothing else in the process can swallow a command."""
    ours = os.dup(0)
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    return ours


async def read_lines(descriptor: int) -> AsyncIterator[bytes | None]:
    """`None` stands for a line over the limit, which is skipped without being held."""
    loop, wanted = asyncio.get_running_loop(), threading.Semaphore(0)
    arrived: asyncio.Queue[bytes | None] = asyncio.Queue()

    def pump() -> None:
        with open(descriptor, "rb") as stream:
            line: bytes | None = None
            while line != b"" and wanted.acquire():
                line = _next_line(stream)
                _tell(loop, arrived.put_nowait, line)

    threading.Thread(target=pump, daemon=True).start()
    while True:
        wanted.release()
        if (line := await arrived.get()) == b"":
            return
        yield line


def _next_line(stream: BinaryIO) -> bytes | None:
    try:
        line = stream.readline(MAX_LINE + 1)
        if len(line) <= MAX_LINE or line.endswith(b"\n"):
            return line
        while line and not line.endswith(b"\n"):
            line = stream.readline(1 << 20)
        return None
    except OSError:  # A terminal that has hung up, or a socket that was reset.
        return b""


class Writer:
    """`send` never waits, so signals and commands are heard while the reader is slow. `room` is the brake."""

    def __init__(self, descriptor: int, on_failure: Callable[[OSError], object]) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_failure = on_failure
        self._waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._backlog = 0
        self._progress = asyncio.Event()
        threading.Thread(target=self._pump, args=(descriptor,), daemon=True).start()

    @property
    def is_behind(self) -> bool:
        return self._backlog > MAX_BACKLOG

    def send(self, record: JsonObject) -> None:
        self.send_text(dumps(record))

    def send_text(self, json_text: str) -> None:
        # Python's splitlines and Node's readline break lines at these too.
        for separator in "\x85\u2028\u2029":
            json_text = json_text.replace(separator, f"\\u{ord(separator):04x}")
        self._waiting.put(data := json_text.encode() + b"\n")
        self._backlog += len(data)

    async def room(self, backlog: int | None = None) -> None:
        while self._backlog > (MAX_BACKLOG if backlog is None else backlog):
            self._progress.clear()
            await self._progress.wait()

    def close(self) -> None:
        self._waiting.put(b"")

    def _pump(self, descriptor: int) -> None:
        failed = False
        while data := self._waiting.get():
            rest = memoryview(data)
            try:
                while rest and not failed:
                    rest = rest[os.write(descriptor, rest) :]
            except OSError as error:
                failed = True
                _tell(self._loop, self._on_failure, error)
            _tell(self._loop, self._written, len(data))
        os.close(descriptor)

    def _written(self, size: int) -> None:
        self._backlog -= size
        self._progress.set()


@asynccontextmanager
async def writing_to(descriptor: int) -> AsyncIterator[Writer]:
    """Leaving waits until all is written. If the reader goes away, the block is stopped and raises the `OSError`."""
    task, failures = asyncio.current_task(), list[OSError]()
    assert task

    def on_failure(error: OSError) -> None:
        if inside and not task.cancelling():
            failures.append(error)
            task.cancel()

    writer, inside = Writer(descriptor, on_failure), True
    try:
        try:
            yield writer
        finally:
            # After a signal, a reader that has stalled must not keep the process alive.
            with suppress(TimeoutError):
                async with asyncio.timeout(_PARTING_SECONDS if task.cancelling() else None):
                    await writer.room(0)
    except asyncio.CancelledError:
        if failures and not task.uncancel():
            raise failures[0] from None
        raise
    finally:
        inside = False
        writer.close()


def _tell(loop: asyncio.AbstractEventLoop, callback: Callable[[Any], object], value: object) -> None:
    with suppress(RuntimeError):  # The loop has closed.
        loop.call_soon_threadsafe(callback, value)
