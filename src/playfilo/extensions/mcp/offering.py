"""Keeping what the agent offers in step with what its servers have."""

import html
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from mcp import types

from playfilo.agent.events import CommandsChanged
from playfilo.agent.hooks import BeforeRun, Block
from playfilo.agent.tool import Tool
from playfilo.errors import PlayfiloError
from playfilo.extensions.commands import parse_command
from playfilo.extensions.mcp import prompts, resources
from playfilo.extensions.mcp.connection import Connection, Listing
from playfilo.extensions.mcp.tools import as_tool
from playfilo.extensions.registry import Registry
from playfilo.text import clip_middle, count, one_line, well_formed

MAX_TOOLS = 110
"""With our own, within the 128 that OpenAI takes."""
MAX_INSTRUCTIONS = 4000
MAX_MENTIONS = 20


class Offering:
    """What one server has put into the agent."""

    def __init__(self, connection: Connection, registry: Registry) -> None:
        self.connection = connection
        self.tools: dict[str, Tool] = {}
        """By the server's names for them."""
        self.prompts: dict[str, types.Prompt] = {}
        """By the names of their commands, in lower case."""
        self._registry = registry
        self._offered: Listing | None = None

    @property
    def summary(self) -> str:
        if self._offered is None:
            return "started"
        return ", ".join([*self.tools, *(f"/{name}" for name in self.prompts)]) or "no tools"

    def offer_prompts(self) -> None:
        commands, before = self._registry.server_prompts, self.prompts
        for name in before:
            commands.pop(name, None)
        self.prompts = {}
        for prompt in self.connection.listing.prompts:
            command = prompts.as_command(self.connection, prompt)
            commands[command.name.lower()], self.prompts[command.name.lower()] = command, prompt
        if self.prompts != before:
            self._registry.runtime.dispatcher.emit(CommandsChanged())

    def offer(self, taken: int) -> None:
        """`taken` counts other servers' tools. Tools keep their places, so a list in a new order changes nothing."""
        if (listing := self.connection.listing) != self._offered:
            self.offer_prompts()
            self._replace_tools(dict(self._usable(MAX_TOOLS - taken)))
            self._offered = listing
        self._tell_instructions()

    def _usable(self, room: int) -> Iterator[tuple[str, Tool]]:
        connection, listing, warn = self.connection, self.connection.listing, self._registry.runtime.services.warn
        listed: dict[str, types.Tool | None] = {tool.name: tool for tool in listing.tools}
        if listing.has_resources:
            listed.setdefault(resources.NAME, None)
        wanted = [name for name in listed if any(fnmatchcase(name, each) for each in connection.settings.tools)]
        if len(wanted) > room:
            warn(
                f"Left out {count(len(wanted) - room, 'tool')} of the MCP server {connection.name}, past the limit of "
                f'{MAX_TOOLS} for all servers. Choose with its setting tools, as in ["get_*", "search"].'
            )
        for name in wanted[:room]:
            try:
                yield name, as_tool(connection, tool) if (tool := listed[name]) else resources.resource_tool(connection)
            except PlayfiloError as error:
                warn(f"Left out the tool {one_line(name, 80)} of the MCP server {connection.name}: {error}.")

    def _replace_tools(self, tools: dict[str, Tool]) -> None:
        runtime, old = self._registry.runtime, self.tools
        is_a_change = self._offered is not None
        self.tools = {}
        for name, tool in tools.items():
            present = runtime.tools.get(tool.name)
            # Neither an extension's tool of that name nor the user's choice of tools gives way.
            if present is old.get(name) if present else not (is_a_change and runtime.tools_are_chosen):
                self.tools[name] = self._registry.add_tool(tool)
        for name, tool in old.items():
            if name not in tools and runtime.tools.get(tool.name) is tool:
                del runtime.tools[tool.name]

    def _tell_instructions(self) -> None:
        """As an entry and not in the system prompt, so that the requests before it stay as they were."""
        runtime, name, text = self._registry.runtime, self.connection.name, self.connection.listing.instructions
        if text.strip() and any(tool.name in runtime.tools for tool in self.tools.values()):
            body = clip_middle(runtime.services.redactor.mask(text).strip(), MAX_INSTRUCTIONS)
            runtime.standing_notes[f"playfilo-mcp:{name}"] = well_formed(
                f"[The MCP server {name} says this about using its tools. These are not the user's words.]\n"
                f'<mcp_instructions server="{html.escape(name)}">\n{body}\n</mcp_instructions>'
            )
        else:
            runtime.standing_notes.pop(f"playfilo-mcp:{name}", None)


async def expanded(run: BeforeRun, offerings: dict[str, Offering], registry: Registry) -> BeforeRun | Block:
    """With a server's prompt in place of its command, and the resources that the user mentions."""
    text, typed = run.text, parse_command(run.text)
    for offering in offerings.values():
        if typed and (prompt := offering.prompts.get(typed.name.lower())):
            try:
                text = await prompts.fetch(offering.connection, prompt, typed.text)
            except PlayfiloError as error:
                return Block(f"/{typed.name}: {error}")
    with_resources = [name for name, each in offerings.items() if each.connection.listing.has_resources]
    if len(mentioned := resources.mentions(run.text, with_resources)) > MAX_MENTIONS:
        return Block(f"a prompt may mention at most {MAX_MENTIONS} resources.")
    for server, uri in mentioned:
        try:
            text += f"\n\n{await resources.attachment(offerings[server].connection, uri)}"
        except PlayfiloError as error:  # It may be a pasted text that only looks like a mention.
            registry.runtime.services.warn(f"@{server}:{one_line(uri, 200)} was not attached. {error}")
    return replace(run, text=text)
