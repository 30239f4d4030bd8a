"""The commands of one environment that are under way, and those among them that run in the background."""

import asyncio
import subprocess
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from playfilo.errors import PlayfiloError
from playfilo.text import clip_middle, one_line

MAX_RUNNING = 32
MARK = "PLAYFILO_AGENT_ID"

_NEWS_LENGTH = 2000


class Log(Protocol):
    path: Path | None

    def unread(self) -> str: ...


@dataclass(frozen=True)
class JobInfo:
    id: int
    command: str
    running: bool
    exit_code: int | None
    """`None` while it runs, and if it was stopped."""
    seconds: float
    output_path: Path | None

    @property
    def state(self) -> str:
        if self.running:
            return "is running"
        return "was stopped" if self.exit_code is None else f"ended with exit code {self.exit_code}"


@dataclass
class Job:
    id: int
    command: str
    log: Log
    task: asyncio.Task[tuple[int, str]]
    """Gives the exit code, and what the environment has to say about it. Cancelling it ends the command."""
    began: float
    ended: float | None = None
    end_is_told: bool = False

    @property
    def info(self) -> JobInfo:
        done = self.task.done()
        code = self.task.result()[0] if done and not self.task.cancelled() else None
        seconds = (self.ended or time.monotonic()) - self.began
        return JobInfo(self.id, self.command, not done, code, seconds, self.log.path)

    def report(self) -> tuple[str, str]:
        """For the model: the output that it has not seen, and how the job stands."""
        info = self.info
        self.end_is_told = not info.running
        where = f" All its output: {info.output_path}" if info.output_path else ""
        remark = "" if info.exit_code is None else self.task.result()[1]
        status = f"[Job {self.id} ({one_line(self.command, 60)}) {info.state}.{where}]\n{remark}"
        return self.log.unread().rstrip("\n"), status.rstrip()

    async def stop(self) -> None:
        if not self.task.cancelling():  # A second cancel would cut short the ending of its processes.
            self.task.cancel()
        await asyncio.wait([self.task])


@dataclass
class Jobs:
    on_end: Callable[[JobInfo], object] = lambda job: None
    all: dict[int, Job] = field(default_factory=dict)
    foreground: set[asyncio.Future[None]] = field(default_factory=set)
    """One for each command that a call waits for. Setting it makes the command a job."""
    _mark: str | None = None

    def mark(self) -> dict[str, str]:
        """A variable for each command, by which even a daemon can be told to be ours."""
        self._mark = self._mark or uuid.uuid4().hex
        return {MARK: self._mark}

    def running(self) -> list[JobInfo]:
        return [job.info for job in self.all.values() if not job.task.done()]

    def check_room(self) -> None:
        if len(self.running()) >= MAX_RUNNING:
            raise PlayfiloError(f"{MAX_RUNNING} jobs are running, which is the limit. Stop one first.")

    def add(self, command: str, log: Log, task: asyncio.Task[tuple[int, str]], leader: int, began: float) -> Job:
        job = self.all[len(self.all) + 1] = Job(len(self.all) + 1, command, log, task, began)
        # If we are killed, its stdin ends without the line that calls it off.
        watchdog = subprocess.Popen(
            ["/bin/sh", "-c", f"read _ || kill -s TERM -- -{leader}"],
            cwd="/",
            env={},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

        def ended(_: object) -> None:
            job.ended = time.monotonic()
            watchdog.communicate(b"\n")
            self.on_end(job.info)

        task.add_done_callback(ended)
        return job

    def get(self, number: int) -> Job:
        if number not in self.all:
            known = "; ".join(f"{job.id} ({one_line(job.command, 60)})" for job in list(self.all.values())[-10:])
            raise PlayfiloError(
                f"There is no job {number}. {f'The jobs are {known}.' if known else 'Jobs end with Playfilo.'}"
            )
        return self.all[number]

    def take_news(self) -> list[str]:
        """Of each job whose end the model has not heard of."""
        reports = [job.report() for job in self.all.values() if job.task.done() and not job.end_is_told]
        return [f"{status}\n{clip_middle(output, _NEWS_LENGTH)}".rstrip() for output, status in reports]

    def send_to_background(self) -> bool:
        """Whether a command was running."""
        waiting = [future for future in self.foreground if not future.done()]
        for future in waiting:
            future.set_result(None)
        return bool(waiting)

    async def close(self) -> None:
        self.on_end = lambda job: None
        await asyncio.gather(*(job.stop() for job in self.all.values()))

    def left_running(self) -> list[tuple[int, str]]:
        """The id and command line of each process that a command left behind."""
        if not self._mark:
            return []
        import psutil

        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get(MARK) == self._mark:
                    found.append((process.pid, " ".join(process.cmdline())))
        return found
