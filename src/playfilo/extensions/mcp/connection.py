"""One server, held by a task of its own: the SDK's contexts must be left by the task that entered them."""

import asyncio
import logging
import math
import os
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import Any

import anyio
import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import DEFAULT_INHERITED_ENV_VARS, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from playfilo.agent.tool import ToolError
from playfilo.errors import describe_failure
from playfilo.extensions.mcp.settings import ServerSettings
from playfilo.history.jsontext import JsonObject
from playfilo.session.services import SessionServices
from playfilo.text import one_line
from playfilo.version import VERSION

MAX_EVENT = 64 * 1024 * 1024

_MAX_PAGES = 100
_STDERR_KEPT = 8192

# With no handler, the SDK's tracebacks would land on the terminal. A program's own logging still gets them.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class Connection:
    def __init__(self, name: str, settings: ServerSettings, services: SessionServices) -> None:
        self.name = name
        self.settings = settings
        self.tools: list[types.Tool] = []
        self._services = services
        self._client: Client | None = None
        self._task: asyncio.Task[None] | None = None
        self._scope = anyio.CancelScope()
        self._settled = asyncio.Event()
        self._failure = self._stderr = ""
        self._refusal = 0

    async def open(self) -> Client:
        """Starts the server, unless it is running or on its way. Raises `ToolError`."""
        if self._task and self._scope.cancel_called:
            await asyncio.wait([self._task])
        if not self._task or self._task.done():
            self._scope = anyio.CancelScope(deadline=anyio.current_time() + self.settings.start_timeout)
            self._settled = asyncio.Event()
            self._task = asyncio.create_task(self._hold())
        await self._settled.wait()
        if not self._client:
            raise self._error("did not start", self._failure)
        return self._client

    async def close(self) -> None:
        self._scope.cancel()
        if self._task:
            await asyncio.wait([self._task])

    async def call(self, tool: str, arguments: JsonObject, show: Callable[[str], object]) -> types.CallToolResult:
        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            if message and waiting:
                show(f"{self._services.redactor.mask(message)[:1000]}\n")

        client, waiting = await self.open(), True
        scope = self._scope
        try:
            async with asyncio.timeout(self.settings.timeout):
                return await client.call_tool(tool, arguments, progress_callback=on_progress)
        except TimeoutError:
            cause = f"The call may or may not have had its effect. The setting is timeout = {self.settings.timeout:g}."
            raise self._error("gave no answer in time", cause) from None
        except (ConnectionClosedError, SessionNotFoundError) as error:
            scope.cancel()
            raise self._error("was lost, and the next call connects again", self._explain(error)) from None
        except MCPError as error:
            raise ToolError(f"The MCP server {self.name} refused the call. {self._explain(error)}") from None
        finally:
            waiting = False

    async def _hold(self) -> None:
        self._stderr, self._refusal = "", 0
        self._failure = f"It gave no answer within start_timeout = {self.settings.start_timeout:g} s."
        try:
            with self._scope:
                async with AsyncExitStack() as stack:
                    transport = await self._http(stack) if self.settings.url else self._stdio(stack)
                    us = types.Implementation(name="playfilo", version=VERSION)
                    client = await stack.enter_async_context(
                        Client(transport, client_info=us, validate_tool_results=False)
                    )
                    self.tools = await _list_tools(client)
                    self._client, self._scope.deadline = client, math.inf
                    self._settled.set()
                    await anyio.sleep_forever()
        except Exception as error:
            self._failure = self._explain(error)
        finally:
            self._client = None
            self._settled.set()

    async def _http(self, stack: AsyncExitStack) -> Any:
        async def note_refusal(response: httpx2.Response) -> None:  # The SDK's error does not tell the status.
            if response.request.method == "POST":
                self._refusal = response.status_code if response.is_error else 0

        client = httpx2.AsyncClient(
            headers=self.settings.headers, timeout=None, event_hooks={"response": [note_refusal]}
        )
        return streamable_http_client(
            self.settings.url,
            http_client=await stack.enter_async_context(client),
            max_sse_event_size=MAX_EVENT,
            keep_open_on_network_error=True,
        )

    def _stdio(self, stack: AsyncExitStack) -> Any:
        """The end of its stderr is kept for error messages, and none of it reaches the terminal."""
        settings, environ, loop = self.settings, self._services.config.environ, asyncio.get_running_loop()
        ours, theirs = os.pipe()
        os.set_blocking(ours, False)

        def keep() -> None:
            with suppress(BlockingIOError):
                self._stderr = (self._stderr + os.read(ours, 1 << 16).decode(errors="replace"))[-_STDERR_KEPT:]

        stack.callback(os.close, ours)
        stderr = stack.enter_context(open(theirs, "w"))  # noqa: PTH123, SIM115
        stack.callback(keep)
        loop.add_reader(ours, keep)
        stack.callback(loop.remove_reader, ours)
        env = {name: environ[name] for name in DEFAULT_INHERITED_ENV_VARS if name in environ} | dict(settings.env)
        launch = StdioServerParameters(command=settings.command, args=[*settings.args], env=env, cwd=settings.cwd)
        return stdio_client(launch, stderr)

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, OSError) and error.filename:
            return f"{error.filename}: {error.strerror}. Check its command and cwd."
        if self._refusal in (401, 403):
            return (
                f"HTTP {self._refusal}: it wants a valid token in its headers. Signing in with OAuth is not supported."
            )
        cause = error.message if isinstance(error, MCPError) else describe_failure(error)
        status = f"HTTP {self._refusal}: " if self._refusal else ""
        return f"{status}{one_line(self._services.redactor.mask(cause), 2000).rstrip('.')}."

    def _error(self, what: str, cause: str) -> ToolError:
        last_words = "\n".join(self._services.redactor.mask(self._stderr).strip().splitlines()[-8:])[-800:]
        text = f"The MCP server {self.name} {what}. {cause}"
        return ToolError(f"{text} Its stderr ends with:\n{last_words}" if last_words else text)


async def _list_tools(client: Client) -> list[types.Tool]:
    tools: list[types.Tool] = []
    cursor = None
    for _ in range(_MAX_PAGES if client.server_capabilities.tools else 0):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            break
    return tools
