"""Running one shell command, and ending all that it started."""

import asyncio
import errno
import os
import signal
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from playfilo.agent.tool import ToolError
from playfilo.sandbox.environment import Environment
from playfilo.tools.files import MB

KILL_AFTER_SECONDS = 2.0

# For output that trails the shell's exit, as that of `> >(tee log)` does.
_LINGER_SECONDS = 0.25


class Command:
    """It starts at once. `receive` gets stdout and stderr in the order they were written."""

    def __init__(self, text: str, environment: Environment, receive: Callable[[bytes], None]) -> None:
        self._pipe = _Pipe(receive)
        try:
            with open(self._pipe.writing_end, "wb") as writing_end:  # noqa: PTH123 (a descriptor, not a path)
                self._shell = _start(text, environment, writing_end.fileno())
        except BaseException:
            self._pipe.close()
            raise
        self.leader = self._shell.pid

    async def wait(self) -> int:
        """The exit code. Cancelling ends every process of the command first."""
        # The waiting thread is its own, since long commands would use up the loop's few.
        waiter = ThreadPoolExecutor(1)
        exited = asyncio.wrap_future(waiter.submit(self._shell.wait))
        waiter.shutdown(wait=False)
        try:
            await asyncio.wait([exited])
            await asyncio.wait([self._pipe.ended], timeout=_LINGER_SECONDS)
        except asyncio.CancelledError:
            await _end_session(self.leader)
            raise
        finally:
            self._pipe.close()
        code = exited.result()
        return code if code >= 0 else 128 - code


def _start(command: str, environment: Environment, output: int) -> subprocess.Popen[bytes]:
    try:
        return environment.start(command, output)
    except (OSError, ValueError) as error:
        too_long = isinstance(error, OSError) and error.errno == errno.E2BIG
        cause = "it is too long. Write it to a file and run that" if too_long else error
        raise ToolError(f"The command could not start: {cause}.") from None


class _Pipe:
    def __init__(self, receive: Callable[[bytes], None]) -> None:
        self._receive = receive
        self._loop = asyncio.get_running_loop()
        self._reading_end, self.writing_end = os.pipe()
        self.ended: asyncio.Future[None] = self._loop.create_future()
        os.set_blocking(self._reading_end, False)
        self._loop.add_reader(self._reading_end, self._read)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            if data := os.read(self._reading_end, MB):
                self._receive(data)
            elif not self.ended.done():
                self._loop.remove_reader(self._reading_end)
                self.ended.set_result(None)

    def close(self) -> None:
        self._read()
        self._loop.remove_reader(self._reading_end)
        try:
            if not self.ended.done():
                self._leave_a_reader()
        finally:
            os.close(self._reading_end)

    def _leave_a_reader(self) -> None:
        """A background child would die of SIGPIPE at its next line. This `cat` outlives us and ends when it does."""
        os.set_blocking(self._reading_end, True)
        subprocess.run(
            ["/bin/sh", "-c", "exec 3<&0; command -p cat <&3 &"],
            cwd="/",
            env={},
            stdin=self._reading_end,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            check=False,
        )


async def _end_session(leader: int) -> None:
    _signal(leader, signal.SIGTERM)
    try:
        await _until_gone(leader)
    finally:  # A second abort cuts the wait short, not the kill.
        _signal(leader, signal.SIGKILL)
    await _until_gone(leader)


async def _until_gone(leader: int) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(KILL_AFTER_SECONDS):
            while _signal(leader, 0):
                await asyncio.sleep(0.02)


def _signal(leader: int, number: int) -> bool:
    """Whether any process was there to get it."""
    reached = False
    for group in _groups(leader):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)
            reached = True
    return reached


def _groups(leader: int) -> set[int]:
    """The live process groups of a session: `timeout` and job control make their own. Only Linux lists them."""
    if not Path("/proc/self/stat").exists():
        return {leader}
    groups = set()
    for process in Path("/proc").iterdir():
        with suppress(OSError):
            if process.name.isdigit() and os.getsid(int(process.name)) == leader:
                state = (process / "stat").read_bytes().rpartition(b") ")[2]
                if not state.startswith(b"Z"):
                    groups.add(os.getpgid(int(process.name)))
    return groups
