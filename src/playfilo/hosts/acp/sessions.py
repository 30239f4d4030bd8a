"""The sessions that an editor has open, each with an agent of its own, and those in the store."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from acp import RequestError, schema

from playfilo import Agent, History
from playfilo.history.jsontext import JsonObject
from playfilo.hosts.acp.editor import Editor
from playfilo.hosts.acp.session import Session
from playfilo.hosts.acp.transcript import Transcript
from playfilo.hosts.acp.wire import NOT_FOUND
from playfilo.text import one_line, well_formed
from playfilo.types import SessionInfo, UsageError

PAGE = 100

McpServer = schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio


@dataclass(frozen=True)
class Openers:
    agent: Callable[..., AbstractAsyncContextManager[Agent]]
    """`open_agent` with the user's flags. It also takes the editor's `mcp_servers`, as `mcp.json` has them."""
    history: Callable[..., AbstractContextManager[History]]


class Sessions:
    def __init__(self, openers: Openers, new_editor: Callable[[], Editor]) -> None:
        self._openers, self._new_editor = openers, new_editor
        self._open: dict[str, tuple[Session, AsyncExitStack]] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def __getitem__(self, session_id: str) -> Session:
        if session_id not in self._open:
            raise RequestError(NOT_FOUND, f"The session {one_line(session_id, 80)} is not open. Load it first.")
        return self._open[session_id][0]

    async def start(self, cwd: str, servers: Sequence[McpServer] | None, *, from_node: str | None = None) -> Session:
        return await self._add(None, cwd, servers, replay=False, from_node=from_node)

    async def load(self, session_id: str, cwd: str, servers: Sequence[McpServer] | None, *, replay: bool) -> Session:
        """One that is open is opened anew, since its folder and its servers may differ now."""
        stored_id = session_id
        if session_id in self._open:
            self[session_id].require_idle()
            stored_id = self[session_id].agent.session_id if self[session_id].agent.head else ""
            await self.close(session_id)
        else:
            self._stored(session_id, cwd)
        return await self._add(session_id, cwd, servers, replay=replay, session=stored_id)

    def end_of(self, session_id: str, cwd: str) -> str | None:
        """The last node that a fork of the session can go on from."""
        if session_id in self._open:
            agent = self[session_id].agent
            return agent.head and agent.history.nearest_target(agent.head)
        head = self._stored(session_id, cwd).head
        with self._openers.history(cwd=cwd) as history:
            return head and history.nearest_target(head)

    def listed(self, cwd: str | None, cursor: str | None) -> schema.ListSessionsResponse:
        if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 10):
            raise UsageError("The cursor is none that session/list gave.")
        start, folder = int(cursor or 0), cwd and str(_folder(cwd).resolve())
        with self._openers.history(cwd=cwd or ".") as history:
            found = [each for each in history.sessions(all_projects=not cwd) if each.cwd and folder in (None, each.cwd)]
        # A task is a step of its parent, and a session without a title has had no prompt.
        found = [each for each in found if "parentSessionId" not in each.header and each.title is not None]
        return schema.ListSessionsResponse(
            sessions=[_described(each, cwd) for each in found[start : start + PAGE]],
            next_cursor=str(start + PAGE) if len(found) > start + PAGE else None,
        )

    async def close(self, session_id: str) -> None:
        await asyncio.shield(self._begin_closing(session_id))

    async def close_all(self) -> None:
        for session_id in list(self._open):
            self._begin_closing(session_id)
        await asyncio.gather(*self._closing)

    def _begin_closing(self, session_id: str) -> asyncio.Task[None]:
        """In a task of its own, so that its processes end even if the request is cancelled."""
        session, stack = self[session_id], self._open.pop(session_id)[1]

        async def close() -> None:
            async with stack:
                await session.cancel()

        self._closing.add(task := asyncio.create_task(close()))
        task.add_done_callback(self._closing.discard)
        return task

    async def _add(
        self, known_as: str | None, cwd: str, servers: Sequence[McpServer] | None, *, replay: bool, **place: Any
    ) -> Session:
        editor = self._new_editor()
        transcript = Transcript(editor, _folder(cwd))
        async with AsyncExitStack() as stack:
            agent = await stack.enter_async_context(
                self._openers.agent(
                    cwd=cwd,
                    mcp_servers={server.name: _as_json(server) for server in servers or ()},
                    on_event=transcript.on_event,
                    ask=editor.ask,
                    approve=transcript.approve,
                    **place,
                )
            )
            # The editor's id stays, though a session of another program's, or one in use, goes on under a new one.
            editor.name(known_as or agent.session_id)
            models = [each.info.name for each in await asyncio.to_thread(agent.list_models) if each.usable]
            session = Session(agent, editor, models)
            if known_as:
                editor.begin()
                await transcript.replay(agent.path if replay else ())
            if editor.session_id in self._open:
                raise UsageError("This session was loaded twice at once.")
            session.tell_changes()
            self._open[editor.session_id] = session, stack.pop_all()
        return session

    def _stored(self, session_id: str, cwd: str) -> SessionInfo:
        """By its whole id alone: `open_agent` would take another word for a new session's file."""
        with self._openers.history(cwd=_folder(cwd)) as history:
            for everywhere in (False, True):
                for info in history.sessions(all_projects=everywhere):
                    if info.id == session_id:
                        return info
        raise RequestError(NOT_FOUND, f"There is no session {one_line(session_id, 80)}.")


def _folder(cwd: str) -> Path:
    if not Path(cwd).is_absolute() or "\0" in cwd:
        raise UsageError(f"cwd must be an absolute path, not {one_line(cwd, 200)!r}.")
    return Path(cwd)


def _as_json(server: McpServer) -> JsonObject:
    if isinstance(server, schema.McpServerStdio):
        return {"command": server.command, "args": server.args, "env": {each.name: each.value for each in server.env}}
    if isinstance(server, schema.HttpMcpServer):
        return {"url": server.url, "headers": {each.name: each.value for each in server.headers}}
    return {"type": server.type}


def _described(info: SessionInfo, cwd: str | None) -> schema.SessionInfo:
    title = info.name or info.title
    return schema.SessionInfo(
        session_id=info.id,
        cwd=well_formed(cwd or info.cwd or ""),
        title=title and well_formed(title),
        updated_at=datetime.fromtimestamp(info.updated // 1000, UTC).isoformat(),
    )
