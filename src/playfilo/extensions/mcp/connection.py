"""One server, held by a task of its own: the SDK's contexts must be left by the task that entered them."""

import asyncio
import logging
import math
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import anyio
import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.oauth import AuthorizationRequiredError, Challenge, OAuthError
from mcp.client.stdio import DEFAULT_INHERITED_ENV_VARS, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from playfilo.agent.tool import ToolError
from playfilo.errors import describe_failure
from playfilo.extensions.mcp.oauth import auth_for
from playfilo.extensions.mcp.settings import OAuthClient, ServerSettings
from playfilo.history.jsontext import JsonObject
from playfilo.session.services import SessionServices
from playfilo.text import one_line
from playfilo.version import VERSION

MAX_EVENT = 64 * 1024 * 1024

_MAX_PAGES = 100
_STDERR_KEPT = 8192
_LONGEST_PAUSE = 300

# With no handler, the SDK's tracebacks would land on the terminal. A program's own logging still gets them.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Listing:
    """What a server has."""

    tools: tuple[types.Tool, ...] = ()
    prompts: tuple[types.Prompt, ...] = ()
    has_resources: bool = False
    instructions: str = ""


class Connection:
    def __init__(
        self, name: str, settings: ServerSettings, registered: OAuthClient | None, services: SessionServices
    ) -> None:
        self.name = name
        self.settings = settings
        self.listing = Listing()
        self.auth = auth_for(settings, registered, services)
        self.challenge: Challenge | None = None
        """What the server last asked of a sign-in, such as more scopes."""
        self._is_stale = False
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

        waiting = True
        try:
            async with self.asking() as client:
                return await client.call_tool(tool, arguments, progress_callback=on_progress)
        finally:
            waiting = False

    async def refresh(self) -> None:
        """Lists anew, if the server has said that something changed."""
        if self._is_stale and self._client:
            self._is_stale = False
            try:
                async with self.asking() as client:
                    self.listing = await _listing(client)
            except BaseException:
                self._is_stale = True
                raise

    @asynccontextmanager
    async def asking(self) -> AsyncIterator[Client]:
        """Whatever goes wrong with a request in the block is a `ToolError`."""
        client = await self.open()
        scope = self._scope
        try:
            async with asyncio.timeout(self.settings.timeout):
                yield client
        except TimeoutError:
            cause = f"The call may or may not have had its effect. The setting is timeout = {self.settings.timeout:g}."
            raise self._error("gave no answer in time", cause) from None
        except (ConnectionClosedError, SessionNotFoundError) as error:
            scope.cancel()
            raise self._error("was lost, and the next call connects again", self._explain(error)) from None
        except (MCPError, OAuthError) as error:
            raise ToolError(f"The MCP server {self.name} refused the call. {self._explain(error)}") from None
        except ValueError as error:
            raise self._error("gave an answer that is not the protocol's", self._explain(error)) from None

    async def _hold(self) -> None:
        self._stderr, self._refusal = "", 0
        self._failure = f"It gave no answer within start_timeout = {self.settings.start_timeout:g} s."
        try:
            with self._scope:
                async with AsyncExitStack() as stack:
                    transport = await self._http(stack) if self.settings.url else self._stdio(stack)
                    us = types.Implementation(name="playfilo", version=VERSION)
                    client = await stack.enter_async_context(
                        Client(
                            transport,
                            client_info=us,
                            validate_tool_results=False,
                            cache=None,
                            message_handler=self._on_message,
                        )
                    )
                    self._is_stale = False
                    self.listing = await _listing(client)
                    self._client, self._scope.deadline = client, math.inf
                    self._settled.set()
                    await self._listen(client)
                    await anyio.sleep_forever()
        except Exception as error:
            self._failure = self._explain(error)
        finally:
            self._client = None
            self._settled.set()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification | types.PromptListChangedNotification):
            self._is_stale = True

    async def _listen(self, client: Client) -> None:
        """Since the protocol's version 2026-07-28, a server tells of changes only when it is asked to."""
        able, pause = client.server_capabilities, 1
        while any(each and each.list_changed for each in (able.tools, able.prompts)):
            with suppress(Exception):  # Calls go on without it, and report what is wrong with the server.
                try:
                    async with client.listen(tools_list_changed=True, prompts_list_changed=True) as changes:
                        self._is_stale = True  # Those that came before are not told.
                        async for _ in changes:
                            self._is_stale, pause = True, 1
                except ListenNotSupportedError:
                    return
            await anyio.sleep(pause := min(2 * pause, _LONGEST_PAUSE))

    async def _http(self, stack: AsyncExitStack) -> Any:
        async def note_refusal(response: httpx2.Response) -> None:  # The SDK's error does not tell the status.
            if response.request.method == "POST":
                self._refusal = response.status_code if response.is_error else 0

        client = httpx2.AsyncClient(
            headers=self.settings.headers, auth=self.auth, timeout=None, event_hooks={"response": [note_refusal]}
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
        status = f"HTTP {self._refusal}: " if self._refusal else ""
        if isinstance(error, AuthorizationRequiredError):
            self.challenge = error.challenge
            return f"{status}Sign in with `/mcp login {self.name}`, or put a valid token in its headers."
        if self._refusal in (401, 403) and not isinstance(error, OAuthError):
            return f"{status}it wants a valid token in its headers."
        cause = error.message if isinstance(error, MCPError) else describe_failure(error)
        return f"{status}{one_line(self._services.redactor.mask(cause), 2000).rstrip('.')}."

    def _error(self, what: str, cause: str) -> ToolError:
        last_words = "\n".join(self._services.redactor.mask(self._stderr).strip().splitlines()[-8:])[-800:]
        text = f"The MCP server {self.name} {what}. {cause}"
        return ToolError(f"{text} Its stderr ends with:\n{last_words}" if last_words else text)


async def _listing(client: Client) -> Listing:
    able = client.server_capabilities
    tools = await pages(client.list_tools, "tools") if able.tools else []
    prompts = await pages(client.list_prompts, "prompts", optional=True) if able.prompts else []
    return Listing(tuple(tools), tuple(prompts), able.resources is not None, client.instructions or "")


async def pages(ask: Callable[..., Awaitable[Any]], field: str, *, optional: bool = False) -> list[Any]:
    """The items on all pages of a list. Servers declare some that they do not have, hence `optional`."""
    items: list[Any] = []
    cursor = None
    with suppress(*[MCPError, ValueError] if optional else []):
        for _ in range(_MAX_PAGES):
            page = await ask(cursor=cursor)
            items += getattr(page, field)
            if not (cursor := page.next_cursor):
                break
    return items
