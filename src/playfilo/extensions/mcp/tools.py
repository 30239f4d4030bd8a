"""A server's tools and results as ours. One that a provider would refuse must not get into a request."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256

from jsonschema import Draft202012Validator, SchemaError, validators
from mcp import types

from playfilo.agent.tool import Tool, ToolContext, ToolError, ToolResult
from playfilo.extensions.mcp.connection import Connection
from playfilo.history.entries import as_object
from playfilo.history.images import acceptable
from playfilo.history.jsontext import JsonObject, dumps
from playfilo.history.messages import Image, Text
from playfilo.text import clip_middle, count, one_line, well_formed
from playfilo.tools.output import Output

MAX_DESCRIPTION = 4000
MAX_SCHEMA = 50_000
MAX_IMAGES = 8

_MAX_NAME = 64
_NEW_TOOLS = "[This server has new tools. If you need them, say so and stop: they come with the user's next message.]"
_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
# Anthropic and OpenAI refuse these at the top of a schema. The server checks its arguments anyway.
_NOT_AT_THE_TOP = ("anyOf", "oneOf", "allOf", "not", "enum", "const")


def as_tool(connection: Connection, listed: types.Tool) -> Tool:
    """Raises `ToolError` for one that cannot be offered."""

    async def run(arguments: JsonObject, context: ToolContext) -> ToolResult:
        before = connection.listing
        result = await connection.call(listed.name, arguments, context.progress)
        blocks = [*result.content]
        if result.structured_content is not None and not any(isinstance(as_part(each), str) for each in blocks):
            blocks.append(types.TextContent(text=dumps(result.structured_content)))
        with suppress(ToolError):  # The next prompt tries again, and warns.
            await connection.refresh()
        if {tool.name for tool in connection.listing.tools} - {tool.name for tool in before.tools}:
            blocks.append(types.TextContent(text=_NEW_TOOLS))
        return replace(result_of(blocks, context), is_error=result.is_error)

    description = clip_middle(listed.description or listed.title or listed.name, MAX_DESCRIPTION)
    read_only = listed.annotations and listed.annotations.read_only_hint
    return Tool(tool_name(connection.name, listed.name), description, _schema(listed), run, writes=not read_only)


def tool_name(server: str, tool: str) -> str:
    """As in Claude Code. A name that had to be changed ends in a hash, so that no two become one."""
    name = f"mcp__{server}__{tool}"
    if (safe := re.sub(r"[^A-Za-z0-9_-]", "_", name)) == name and len(name) <= _MAX_NAME:
        return name
    return f"{safe[: _MAX_NAME - 7]}_{sha256(well_formed(name).encode()).hexdigest()[:6]}"


def _schema(listed: types.Tool) -> JsonObject:
    schema = {key: value for key, value in listed.input_schema.items() if key not in _NOT_AT_THE_TOP}
    if len(dumps(schema)) > MAX_SCHEMA:
        raise ToolError(f"its schema is longer than the limit of {MAX_SCHEMA:,} characters")
    try:
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except (SchemaError, RecursionError, TypeError, AttributeError) as error:
        raise ToolError(f"its schema is not valid: {one_line(getattr(error, 'message', str(error)), 200)}") from None
    if odd := [name for name in as_object(schema.get("properties")) if not _ARGUMENT_NAME.fullmatch(name)]:
        raise ToolError(f"some providers refuse an argument named {one_line(odd[0], 80)!r}")
    whole: JsonObject = json.loads(dumps(schema), object_hook=_with_items)
    return {"properties": {}} | whole | {"type": "object"}


def _with_items(schema: JsonObject) -> JsonObject:
    """OpenAI refuses an array that does not say what it holds."""
    return {"items": {}} | schema if schema.get("type") == "array" else schema


def result_of(blocks: Sequence[types.ContentBlock], context: ToolContext) -> ToolResult:
    parts = [*map(as_part, blocks)]
    texts, images = [part for part in parts if isinstance(part, str)], [p for p in parts if isinstance(p, Image)]
    if len(images) > MAX_IMAGES:
        texts.append(f"[Left out: {count(len(images) - MAX_IMAGES, 'more image')}]")
    output = Output(replace(context, progress=lambda text: None))
    output.add(well_formed("\n".join(texts)).encode(), final=True)
    text = f"{output.tail()}\n\n{output.notice()}" if output.truncated else output.tail()
    words = [Text(text or "[No output]")] if text or not images else []
    details = {"fullOutputPath": str(output.path)} if output.path else None
    return ToolResult((*words, *images[:MAX_IMAGES]), details)


def as_part(block: types.ContentBlock) -> str | Image:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent():
            return acceptable(Image(block.data, block.mime_type)) or "[Left out: an image that is damaged or too large]"
        case types.ResourceLink():
            return f"[Resource {block.name}: {block.uri}]"
        case types.EmbeddedResource(resource=types.TextResourceContents(uri=uri, text=text)):
            return f"[Resource {uri}]\n{text}"
        case types.EmbeddedResource(resource=types.BlobResourceContents(uri=uri, blob=blob)):
            return acceptable(Image(blob, "")) or f"[Left out: the binary resource {uri}]"
    return f"[Left out: {block.type}]"
