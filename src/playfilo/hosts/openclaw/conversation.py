"""Which of our sessions an OpenClaw conversation goes on in."""

import tempfile
import time
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path

from playfilo import Agent, PlayfiloError
from playfilo.config import convert, load_config
from playfilo.fs import private_folder, replacing
from playfilo.history.entries import as_list, iso_time
from playfilo.history.jsontext import JsonObject, dumps, loads
from playfilo.hosts.openclaw.link import Link
from playfilo.hosts.openclaw.turn import Turn

Opener = Callable[..., AbstractAsyncContextManager[Agent]]


@dataclass(frozen=True)
class Bookmark:
    """It is a file, so that a conversation goes on while the store is failing."""

    epoch: str
    session_id: str
    session_file: str


@asynccontextmanager
async def agent_for(turn: Turn, link: Link, opener: Opener) -> AsyncIterator[Agent]:
    """A session that is new to us starts from what OpenClaw's own transcript holds."""
    file = load_config().home / "openclaw" / f"{sha256(dumps(turn.conversation).encode()).hexdigest()[:32]}.json"
    bookmark = _read(file) if turn.recorded else None
    async with AsyncExitStack() as stack:
        if bookmark and bookmark.epoch == turn.epoch:
            agent = await _resume(stack, opener, bookmark)
        else:
            async with _transcript(turn, link) as transcript:
                if bookmark:
                    agent = await _resume(stack, opener, bookmark)
                    await (agent.switch(transcript) if transcript else agent.new_session())
                    agent.set_model(turn.model.name)  # A switch takes on the session's settings.
                    agent.set_thinking(turn.thinking)
                else:
                    agent = await stack.enter_async_context(opener(session=transcript))
        if turn.recorded and (now := Bookmark(turn.epoch, agent.session_id, str(agent.session_file))) != bookmark:
            private_folder(file.parent)
            with replacing(file, file.with_suffix(".partial")) as stream:
                stream.write(dumps(asdict(now)).encode())
        yield agent


def _read(file: Path) -> Bookmark | None:
    with suppress(FileNotFoundError, ValueError):
        bookmark: Bookmark = convert(loads(file.read_text("utf-8-sig")), Bookmark, "bookmark")
        return bookmark
    return None


async def _resume(stack: AsyncExitStack, opener: Opener, bookmark: Bookmark) -> Agent:
    if Path(bookmark.session_file).exists():
        return await stack.enter_async_context(opener(session=bookmark.session_file))
    try:
        return await stack.enter_async_context(opener(session=bookmark.session_id))
    except PlayfiloError:  # It was forgotten. Any other cause comes up again here.
        return await stack.enter_async_context(opener())


@asynccontextmanager
async def _transcript(turn: Turn, link: Link) -> AsyncIterator[Path | None]:
    """As a session file in Pi's format, which is that of OpenClaw's messages. `None` if there are none."""
    if not (messages := as_list((await link.ask("transcript")).get("messages"))):
        yield None
        return
    now = iso_time(time.time_ns() // 1_000_000)
    lines: list[JsonObject] = [
        {"type": "session", "version": 3, "id": str(uuid.uuid4()), "timestamp": now, "cwd": turn.cwd}
    ]
    for number, message in enumerate(messages):
        links = {"id": f"{number:08x}", "parentId": lines[-1]["id"] if number else None}
        lines.append({"type": "message", **links, "timestamp": now, "message": message})
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "transcript.jsonl"
        file.write_text("".join(dumps(line) + "\n" for line in lines), "utf-8")
        yield file
