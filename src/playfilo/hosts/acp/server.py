"""The protocol's methods, until the editor goes away."""

import asyncio
from contextlib import suppress
from typing import Any, cast

import acp
from acp import RequestError, schema
from acp.agent.connection import AgentSideConnection
from acp.connection import Connection
from pydantic import ValidationError

from playfilo import PlayfiloError, __version__
from playfilo.hosts.acp import choices
from playfilo.hosts.acp.editor import Editor
from playfilo.hosts.acp.prompts import Block
from playfilo.hosts.acp.session import Session
from playfilo.hosts.acp.sessions import McpServer, Openers, Sessions
from playfilo.hosts.acp.wire import AUTH_REQUIRED, INTERNAL_ERROR, INVALID_PARAMS, Wire
from playfilo.hosts.rpc.lines import claim_stdin, claim_stdout, writing_to
from playfilo.text import one_line
from playfilo.types import UsageError

Servers = list[McpServer] | None

_WE_CAN = {
    "loadSession": True,
    "promptCapabilities": {"image": True, "embeddedContext": True},
    "mcpCapabilities": {"http": True},
    "sessionCapabilities": {"list": {}, "fork": {}, "resume": {}, "close": {}},
}
_LOGIN = {"id": "login", "name": "Save an API key", "type": "terminal", "args": ["--login"]}


async def serve_acp(openers: Openers) -> None:
    await serve(openers, claim_stdin(), claim_stdout())


async def serve(openers: Openers, source: int, sink: int) -> None:
    async with writing_to(sink) as writer:
        await Server(openers, Wire(source, writer)).run()


class Server:
    """The SDK finds the methods by their names, and calls each in a task of its own."""

    def __init__(self, openers: Openers, wire: Wire) -> None:
        self._wire = wire
        self._able = schema.ClientCapabilities()
        self._connection = Connection(self._handle, wire, listening=False)
        client, self._route = AgentSideConnection.attach(
            cast(acp.Agent, self),
            self._connection,
            use_unstable_protocol=True,  # For session/fork.
        )
        self._sessions = Sessions(openers, lambda: Editor(client, wire, self._able))

    async def run(self) -> None:
        reading = asyncio.create_task(self._connection.main_loop())
        try:
            await asyncio.shield(reading)  # The SDK's loop would swallow a signal's cancel.
        finally:
            reading.cancel()
            try:
                await self._connection.close()
            finally:
                await self._sessions.close_all()

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._able = able = client_capabilities or self._able
        return schema.InitializeResponse.model_validate(
            {
                "protocolVersion": acp.PROTOCOL_VERSION,
                "agentInfo": {"name": "playfilo", "title": "Playfilo", "version": __version__},
                "agentCapabilities": _WE_CAN,
                "authMethods": [_LOGIN] if able.auth and able.auth.terminal else [],
            }
        )

    async def new_session(self, cwd: str, mcp_servers: Servers = None, **_: Any) -> schema.NewSessionResponse:
        session = await self._sessions.start(cwd, mcp_servers)
        try:
            session.agent.warm_up()
        except PlayfiloError as error:
            await self._sessions.close(session.editor.session_id)
            raise RequestError(AUTH_REQUIRED, str(error)) from None
        return schema.NewSessionResponse(session_id=self._named(session), **session.menus)

    async def fork_session(
        self, session_id: str, cwd: str, mcp_servers: Servers = None, **_: Any
    ) -> schema.ForkSessionResponse:
        session = await self._sessions.start(cwd, mcp_servers, from_node=self._sessions.end_of(session_id, cwd))
        return schema.ForkSessionResponse(session_id=self._named(_warmed_up(session)), **session.menus)

    async def load_session(
        self, session_id: str, cwd: str, mcp_servers: Servers = None, **_: Any
    ) -> schema.LoadSessionResponse:
        session = await self._sessions.load(session_id, cwd, mcp_servers, replay=True)
        return schema.LoadSessionResponse(**_warmed_up(session).menus)

    async def resume_session(
        self, session_id: str, cwd: str, mcp_servers: Servers = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        session = await self._sessions.load(session_id, cwd, mcp_servers, replay=False)
        return schema.ResumeSessionResponse(**_warmed_up(session).menus)

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        return self._sessions.listed(cwd or None, cursor)

    async def close_session(self, session_id: str, **_: Any) -> None:
        await self._sessions.close(session_id)

    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        return await self._sessions[session_id].prompt(prompt)

    async def cancel(self, session_id: str, **_: Any) -> None:
        await self._sessions[session_id].cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await self.set_config_option(session_id, "mode", mode_id)

    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        session = self._sessions[session_id]
        choices.choose(session.agent, config_id, str(value))
        session.tell_changes()
        return schema.SetSessionConfigOptionResponse(config_options=session.menus["config_options"])

    def _named(self, session: Session) -> str:
        self._wire.once_named[session.editor.session_id] = session.editor.begin
        return session.editor.session_id

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Any:
        """An editor shows an error's message, so the cause goes there and not into its data."""
        if isinstance(params, dict):  # The SDK would pass the client's own notes as arguments, over the real ones.
            params.pop("_meta", None)
        with suppress(*[RequestError] if is_notification else []):
            try:
                return await self._route(method, {} if params is None else params, is_notification)
            except ValidationError as error:
                first = error.errors()[0]
                cause = f"{'.'.join(map(str, first['loc'])) or 'params'}: {first['msg']}"
                raise RequestError(INVALID_PARAMS, one_line(cause, 300)) from None
            except (PlayfiloError, OSError) as error:
                code = INVALID_PARAMS if isinstance(error, UsageError) else INTERNAL_ERROR
                raise RequestError(code, str(error)) from None
        return None


def _warmed_up(session: Session) -> Session:
    with suppress(PlayfiloError):  # Its history can be read without a model, and a prompt says what is missing.
        session.agent.warm_up()
    return session
