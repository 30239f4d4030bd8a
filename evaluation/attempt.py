"""One run: one task in one arm, in a project and a home of its own."""

import asyncio
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from evaluation.arms import ARMS
from evaluation.checking import fault
from evaluation.results import Ending, Result, Settings, run_name
from evaluation.seeding import seed
from evaluation.task import Task, write_files
from playfilo import Agent, LimitReached, PlayfiloError, Text, events, hooks, open_agent
from playfilo.types import ModelError, Usage

_HERE = Path(__file__).resolve().parent
_BYTES_PER_TOKEN = 4
_NOT_INHERITED = ("PLAYFILO_", "GIT_", "XDG_", "PYTHON", "MAKE", "VIRTUAL_ENV", "PWD", "OLDPWD", "_")


@dataclass
class _Watcher:
    private: Sequence[Path]
    jumps: int = 0
    summaries: int = 0
    tool_output: int = 0
    withheld: int = 0
    task_steps: int = 0
    provider_is_failing: bool = False

    def hear(self, event: events.Event) -> None:
        match event:
            case events.Jumped():
                self.jumps += 1
            case events.CompactionEnd(node=node) if node:
                self.summaries += 1
            case events.ToolEnd(result=result):
                self.tool_output += len(result.text) // _BYTES_PER_TOKEN
            case events.TaskEnd(task):
                self.task_steps += task.steps
            case events.RetryEnd(error=error):
                self.provider_is_failing = error is not None

    def withhold(self, after: hooks.AfterTool) -> hooks.AfterTool | None:
        """Stops a search of the disk from turning up the checkers, or the history by a way around the memory tools."""
        seen = f"{after.call.arguments} {after.result.text}"
        if after.call.name not in ("bash", "read") or not any(str(path) in seen for path in self.private):
            return None
        self.withheld += 1
        refusal = Text("This output is withheld: it reaches into files that are no part of the project.")
        return replace(after, result=replace(after.result, content=(refusal,), is_error=True))


async def attempt(task: Task, arm: str, repeat: int, settings: Settings, out: Path, config: Path | None) -> Result:
    # Three unrelated folders, so that listing the project's parent or ~ does not lead to the history.
    with _scratch() as work, _scratch() as user, _scratch() as private:
        project, home = Path(work).resolve() / "project", Path(private).resolve()
        store, environ = home / "playfilo.db", _environment(user)
        _make_project(task, project, environ)
        if config:
            shutil.copy(config, home / "config.toml")
        if task.earlier:
            await seed(task, project, home, store, environ)
        watcher = _Watcher([_HERE, out.resolve() / "sessions", store, home / "sessions", home / "snapshots"])
        async with open_agent(
            settings.model,
            base_url=settings.base_url,
            context_window=min(filter(None, (task.window, settings.window)), default=None),
            thinking=settings.thinking,
            max_steps=settings.max_steps,
            max_cost=settings.max_cost,
            tools=ARMS[arm],
            cwd=project,
            home=home,
            store=store,
            environ=environ,
            discover=False,
            on_event=watcher.hear,
        ) as agent:
            agent.on("tool_result", watcher.withhold)
            began = time.monotonic()
            ending, why = await _work(agent, task.prompt, settings.max_seconds, watcher)
            seconds, stats, transcript = time.monotonic() - began, agent.stats(), agent.session_file
        if transcript and transcript.exists():
            (out / "sessions").mkdir(parents=True, exist_ok=True)
            shutil.copy(transcript, out / "sessions" / f"{run_name(task.name, arm, repeat)}.jsonl")
        problem = why if ending == "provider" else fault(task, project)
    usage = stats.session.usage or Usage()
    return Result(
        task=task.name,
        kind=task.kind,
        fingerprint=task.fingerprint,
        arm=arm,
        repeat=repeat,
        ending=ending,
        solved=problem is None,
        detail=why or problem or "",
        input_tokens=usage.input + usage.cache_read + usage.cache_write,
        cached_tokens=usage.cache_read,
        output_tokens=usage.output,
        cost=usage.cost.total if usage.cost and not stats.session.unpriced_replies else None,
        jumps=watcher.jumps,
        summaries=watcher.summaries,
        steps=stats.session.replies + watcher.task_steps,
        outgrew_window=bool(stats.context_window and watcher.tool_output > stats.context_window),
        withheld=watcher.withheld,
        seconds=round(seconds, 1),
    )


async def _work(agent: Agent, prompt: str, seconds: float, watcher: _Watcher) -> tuple[Ending, str]:
    try:
        async with asyncio.timeout(seconds):
            await agent.prompt(prompt)
    except TimeoutError:
        if watcher.provider_is_failing:
            return "provider", "The time ran out while a failed request was being retried."
        return "timeout", f"Stopped after {seconds:g} s."
    except LimitReached as error:
        return "limit", str(error)
    except ModelError as error:
        # Keeping within the window is the agent's job, and part of what is measured.
        cause = error.__cause__
        could_not_compact = isinstance(cause, PlayfiloError) and not isinstance(cause, ModelError)
        return "overflow" if error.kind == "overflow" or could_not_compact else "provider", str(error)
    return "finished", ""


def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(ignore_cleanup_errors=True)


def _environment(user_home: str) -> dict[str, str]:
    """The user's, for its keys, without what leads to this checkout or to their own history."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
    folders = [folder for folder in os.get_exec_path() if not Path(folder).is_relative_to(_HERE.parent)]
    return kept | {"HOME": user_home, "PATH": os.pathsep.join([f"{sys.base_prefix}/bin", *folders])}


def _make_project(task: Task, project: Path, environ: dict[str, str]) -> None:
    write_files(project, {".gitignore": "__pycache__/\n", **task.files})
    git = ["git", "-c", "user.name=Evaluation", "-c", "user.email=evaluation@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *arguments], cwd=project, env=environ, check=True, capture_output=True)
