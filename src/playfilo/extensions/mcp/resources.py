"""A server's resources: a tool for the model, and `@server:uri` for the user."""

import html
import re
from collections.abc import Collection

from mcp import types

from playfilo.agent.tool import Tool, ToolContext, ToolError, ToolResult
from playfilo.extensions.mcp.connection import Connection, pages
from playfilo.extensions.mcp.tools import result_of, tool_name
from playfilo.history.jsontext import JsonObject
from playfilo.text import one_line

NAME = "resources"
MAX_MENTIONED = 1_000_000
"""Characters in one resource."""

# Quoted, or up to white space but for the punctuation that ends a sentence.
_MENTION = re.compile(r'(?<![^\s(])@(?:"([^":\n]+):([^"\n]+)"|([^\s":(]+):(\S*[^\s.,;:!?)]))')
_PARAMETERS = {"type": "object", "properties": {"uri": {"type": "string", "description": "Leave out to list them."}}}


def resource_tool(connection: Connection) -> Tool:
    """One for each server, so that a rule about a server's tools covers its resources."""

    async def run(arguments: JsonObject, context: ToolContext) -> ToolResult:
        if uri := arguments.get("uri"):
            return result_of([types.EmbeddedResource(resource=each) for each in await _read(connection, uri)], context)
        return result_of([types.TextContent(text=await listing(connection))], context)

    description = f"List the resources of the MCP server {connection.name}, or read one by its URI."
    return Tool(tool_name(connection.name, NAME), description, _PARAMETERS, run, writes=False)


async def listing(connection: Connection, prefix: str = "") -> str:
    async with connection.asking() as client:
        found = [(each.uri, each.name, each.description) for each in await pages(client.list_resources, "resources")]
        templates = await pages(client.list_resource_templates, "resource_templates", optional=True)
    found += [(each.uri_template, each.name, each.description) for each in templates]
    lines = [f"{prefix}{uri}  {one_line(': '.join(filter(None, about)), 200)}" for uri, *about in found]
    return "\n".join(lines) or "It lists no resources."


def mentions(text: str, servers: Collection[str]) -> list[tuple[str, str]]:
    """The server and the URI of each. What an attached file says is not the user's word."""
    typed = text.partition('<file name="')[0]
    found = ((match[1] or match[3], match[2] or match[4]) for match in _MENTION.finditer(typed))
    return list(dict.fromkeys((server, uri) for server, uri in found if server in servers))


async def attachment(connection: Connection, uri: str) -> str:
    body = "\n".join(
        each.text
        if isinstance(each, types.TextResourceContents)
        else f"[Not text. {tool_name(connection.name, NAME)} shows it if it is an image.]"
        for each in await _read(connection, uri)
    )
    if len(body) > MAX_MENTIONED:
        raise ToolError(f"It is longer than the limit of {MAX_MENTIONED:,} characters. Name it without the @.")
    return f'<resource server="{html.escape(connection.name)}" uri="{html.escape(uri)}">\n{body}\n</resource>'


async def _read(connection: Connection, uri: str) -> list[types.TextResourceContents | types.BlobResourceContents]:
    async with connection.asking() as client:
        return (await client.read_resource(uri)).contents
