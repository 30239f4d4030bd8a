"""Giving a project its earlier sessions, by playing them through a real agent with a scripted model."""

from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from uuid import uuid4

from evaluation.task import Task, Turn, write_files
from playfilo import AssistantMessage, Text, open_agent
from playfilo.types import Delta, ModelInfo, Request, ToolCall

# So that the session that matters is neither the only one nor the latest.
_UNRELATED = (
    Turn("Should we pin our dependencies?", "There are none yet. Pin them once there are."),
    Turn("Suggest a name for the next release.", "How about Larch?"),
)


class _Script:
    info = ModelInfo("scripted", "earlier", "openai-completions")
    secrets = ()

    def __init__(self) -> None:
        self._replies: deque[AssistantMessage] = deque()

    def expect(self, turn: Turn) -> None:
        calls = (ToolCall(f"call_{uuid4().hex[:12]}", **call) for call in turn.calls)
        self._replies += (AssistantMessage((call,), "toolUse") for call in calls)
        self._replies.append(AssistantMessage((Text(turn.reply),)))

    async def complete(self, request: Request, on_delta: Callable[[Delta], None]) -> AssistantMessage:
        return self._replies.popleft()

    async def close(self) -> None:
        pass


async def seed(task: Task, project: Path, home: Path, store: Path, environ: Mapping[str, str]) -> None:
    write_files(project, task.then)
    script = _Script()
    async with open_agent(script, cwd=project, home=home, store=store, environ=environ, discover=False) as agent:
        for session in (*task.earlier, *([turn] for turn in _UNRELATED)):
            for turn in session:
                before = agent.head
                script.expect(turn)
                await agent.prompt(turn.user)
                if turn.undone and before:
                    await agent.rewind(before)
            await agent.new_session()
    for name in task.then:
        (project / name).unlink(missing_ok=True)
