"""What clearing old tool results saves: long sessions replayed through the real loop, with and without it.

`python -m bench.clearing` prints the table from which the defaults were chosen.
"""

import asyncio
import itertools
import json
import random
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.harness import Row, messages
from playfilo import Tool, ToolContext, ToolResult, open_agent
from playfilo.history.entries import pi_message, read_message
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage, Message, Text, ToolCall, ToolResultMessage, Usage, UserMessage
from playfilo.history.tokens import message_tokens, text_tokens
from playfilo.llm.model import Delta, ModelInfo, Request

WINDOW = 200_000
SUMMARY_TOKENS = 2000
# US dollars for a million tokens of Claude Sonnet, with the five-minute cache.
READ, WRITE, OUTPUT = 0.30, 3.75, 15.0

_PUBLIC = Path(__file__).resolve().parents[2] / "shared" / "data" / "public" / "pi" / "large-session.jsonl"
_STAYING = ("life", "recall", "search", "trace", "tobe", "plan")


@dataclass
class Replay:
    """Gives a session's replies again, and counts what it is sent as Anthropic would."""

    replies: Iterator[AssistantMessage]
    info: ModelInfo = field(default_factory=lambda: ModelInfo("replay", "replay", "anthropic-messages", WINDOW))
    secrets: tuple[str, ...] = ()
    input_tokens: int = 0
    cost: float = 0
    summaries: int = 0
    _previous: Sequence[Message] = ()
    _previous_tokens: int = 0

    async def complete(self, request: Request, on_delta: Callable[[Delta], None]) -> AssistantMessage:
        overhead = text_tokens(
            request.system_prompt
            + json.dumps([[*map(str, (t.name, t.description, t.parameters))] for t in request.tools])
        )
        extends = bool(self._previous) and list(request.messages[: len(self._previous)]) == list(self._previous)
        # Any change to the messages is taken to lose all of the cache but the system prompt and the tools.
        cached = self._previous_tokens if extends else overhead * bool(request.tools)
        new = request.messages[len(self._previous) :] if extends else request.messages
        tokens = (cached if extends else overhead) + sum(map(message_tokens, new))
        self._previous, self._previous_tokens = request.messages, tokens
        if "Write one summary" in request.messages[-1].text:
            self.summaries += 1
            reply = AssistantMessage((Text("word" * SUMMARY_TOKENS),))
        else:
            reply = next(self.replies)
        output = message_tokens(reply)
        self.input_tokens += tokens
        self.cost += (cached * READ + (tokens - cached) * WRITE + output * OUTPUT) / 1e6
        return replace(reply, usage=Usage(tokens, output))

    async def close(self) -> None:
        pass


async def replay(session: Sequence[Message], scratch: Path, settings: str) -> Replay:
    prompts, replies, results = _script(session)
    home = Path(tempfile.mkdtemp(dir=scratch))
    (home / "config.toml").write_text(f"[limits]\nrepeats = 0\n[compaction]\n{settings}")

    async def answer(arguments: JsonObject, context: ToolContext) -> ToolResult:
        result = next(results)
        return ToolResult(result.content, is_error=result.is_error)

    names = sorted({call.name for reply in replies for call in reply.calls})
    tools = [Tool(name, name, {"type": "object"}, answer, writes=False) for name in names]
    model = Replay(iter(replies))
    async with open_agent(model, cwd=home, home=home, persist=False, tools=[*tools, *_STAYING]) as agent:
        for prompt in prompts:
            await agent.prompt(prompt)
    return model


def _script(session: Sequence[Message]) -> tuple[list[str], list[AssistantMessage], Iterator[ToolResultMessage]]:
    """Where the user interrupted, a short reply ends the prompt."""
    by_call = {message.call_id: message for message in session if isinstance(message, ToolResultMessage)}
    prompts: list[str] = []
    replies: list[AssistantMessage] = []
    is_open = False
    for message in [*session, UserMessage(())]:
        if isinstance(message, UserMessage):
            replies += [AssistantMessage((Text("Stopped."),))] * is_open
            prompts += [f"> {message.text}"] * bool(message.content)
            is_open = True
        elif isinstance(message, AssistantMessage) and is_open and not message.failed:
            parts = tuple(
                p for p in message.content if (p.id in by_call if isinstance(p, ToolCall) else p.text.strip())
            )
            if parts:
                replies.append(reply := AssistantMessage(parts))
                is_open = bool(reply.calls)
    return prompts, replies, (by_call[call.id] for reply in replies for call in reply.calls)


def generated(prompts: int = 20, steps: int = 30) -> list[Message]:
    """An agent that reads more than it writes. Its results are of 1 to 16 KB, most of them small."""
    chance, texts, ids, session = random.Random(0), messages(), map(str, itertools.count()), list[Message]()
    for _ in range(prompts):
        session.append(UserMessage((Text(next(texts)[:300]),)))
        for call_id in itertools.islice(ids, steps):
            name = chance.choice(["read", "read", "bash", "edit"])
            call = ToolCall(call_id, name, {"text": next(texts)[: 1000 if name == "edit" else 80]})
            size = 0 if name == "edit" else chance.choice([1, 1, 2, 2, 4, 8, 16])
            result = ToolResultMessage(call_id, name, (Text("".join(itertools.islice(texts, size)) or "Made 1 edit."),))
            session += [AssistantMessage((Text(next(texts)[:200]), call)), result]
        session.append(AssistantMessage((Text(next(texts)),)))
    return session


def sessions() -> Iterator[tuple[str, list[Message]]]:
    if _PUBLIC.exists():
        found = (read_message(pi_message(json.loads(line))) for line in _PUBLIC.read_bytes().splitlines())
        yield "Pi's large session", [message for message in found if message]
    yield "a generated session", generated()


def rows(scratch: Path) -> Iterator[Row]:
    for name, session in sessions():
        ours, without = (asyncio.run(replay(session, scratch, settings)) for settings in ("", "clear_results = false"))
        yield Row(f"Input tokens of {name}", ours.input_tokens, without.input_tokens, "no clearing", 0.5, "tokens")
        yield Row(f"Cost of {name}", ours.cost, without.cost, "no clearing", 1, "$")
        yield Row(f"Summaries in {name}", ours.summaries, without.summaries, "no clearing", 0.5, "")


def _sweep(scratch: Path) -> None:
    print("| Session | Replies kept | Step | Input tokens | Cost | Summaries |\n|---|---|---|---|---|---|")
    for name, session in sessions():
        for kept, step in [(None, None), *itertools.product((5, 10), (10_000, 20_000, 40_000))]:
            settings = f"keep_replies = {kept}\nclear_step_tokens = {step}" if kept else "clear_results = false"
            run = asyncio.run(replay(session, scratch, settings))
            cells = [
                name,
                kept or "all",
                step or "",
                f"{run.input_tokens / 1e6:.1f} M",
                f"${run.cost:.2f}",
                run.summaries,
            ]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        _sweep(Path(folder))
