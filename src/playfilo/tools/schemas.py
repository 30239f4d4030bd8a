"""Tools with short schemas, since every request pays for each word of them."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from playfilo.agent.arguments import checked
from playfilo.agent.tool import Tool, ToolContext, ToolResult
from playfilo.history.jsontext import JsonObject
from playfilo.sandbox.effects import Effect


def reading_tool(
    name: str,
    description: str,
    run: Callable[[JsonObject], Awaitable[ToolResult | str]],
    parameters: JsonObject,
    unadvertised: JsonObject,
    effect: Callable[[JsonObject, ToolContext], Effect] | None = None,
) -> Tool:
    """`unadvertised` are more properties, and limits on those in `parameters`. They work, and are checked."""
    shown = parameters["properties"]
    whole = parameters | {
        "properties": {key: shown.get(key, {}) | unadvertised.get(key, {}) for key in shown | unadvertised}
    }

    async def run_checked(arguments: JsonObject, context: ToolContext) -> ToolResult | str:
        # The host has checked the rest, and the Pi bridge is spared the checker's import.
        needs_check = not unadvertised.keys().isdisjoint(arguments)
        return await run(checked(replace(tool, parameters=whole), arguments) if needs_check else arguments)

    tool = Tool(name, description, parameters, run_checked, writes=False, _effect=effect)
    return tool


def schema(*required: str, **properties: JsonObject) -> JsonObject:
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def text(description: str = "") -> JsonObject:
    return {"type": "string"} | _described(description)


def one_of(*choices: str, description: str = "") -> JsonObject:
    return {"type": "string", "enum": list(choices)} | _described(description)


def whole_number(minimum: int | None = None, description: str = "") -> JsonObject:
    return {"type": "integer"} | ({} if minimum is None else {"minimum": minimum}) | _described(description)


def _described(description: str) -> JsonObject:
    return {"description": description} if description else {}
