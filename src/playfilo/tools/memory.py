"""The model's side of `life`, `recall` and `trace`."""

import typing
from collections.abc import Callable

from playfilo.agent.tool import Tool, ToolResult
from playfilo.history.describe import FilterMode
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import Image, Text
from playfilo.memory.life import life
from playfilo.memory.recall import MAX_BUDGET, recall
from playfilo.memory.trace import MAX_ACTIONS, TraceMode, TraceScope, trace
from playfilo.memory.view import View, resolve
from playfilo.tools.schemas import one_of, reading_tool, schema, text, whole_number

_FILTER = one_of(*typing.get_args(FilterMode))


def reading_tools(view: Callable[[], View], *, with_images: bool = False) -> list[Tool]:
    """`view` is asked at each call, so the tools keep nothing from a branch that was left."""

    async def run_life(arguments: JsonObject) -> str:
        options = _among(arguments, "ancestors", "children", "max_depth", "filter_mode")
        return life(view(), arguments.get("focus_hash") or "HEAD", **options).text

    async def run_recall(arguments: JsonObject) -> ToolResult | str:
        here, name, budget = view(), arguments["hash"], min(arguments.get("budget", 0), MAX_BUDGET)
        text = recall(here, name, budget=budget, **_among(arguments, "context_budget", "filter_mode", "offset"))
        message = resolve(here, name).message if with_images and not arguments.get("offset") else None
        images = [part for part in message.content if isinstance(part, Image)] if message else []
        return ToolResult((Text(text), *images)) if images else text

    async def run_trace(arguments: JsonObject) -> str:
        limit = min(arguments.get("limit", 15), MAX_ACTIONS)
        return trace(view(), limit=limit, **_among(arguments, "filter_mode", "scope"))

    return [
        reading_tool(
            "life",
            "Draw the history around a node, a line each, with other branches and sessions.",
            run_life,
            schema(focus_hash=text("Default HEAD."), ancestors=whole_number(description="Default 3.")),
            {
                "ancestors": whole_number(0),
                "children": {"type": "boolean"},
                "max_depth": whole_number(0),
                "filter_mode": _FILTER,
            },
        ),
        reading_tool(
            "recall",
            "Read one node in full, from any branch or session, also a cleared result.",
            run_recall,
            schema(
                "hash",
                hash=text("An id or label."),
                offset=whole_number(),
                budget=whole_number(description="Characters."),
            ),
            {
                "offset": whole_number(0),
                "budget": whole_number(1),
                "context_budget": whole_number(0),
                "filter_mode": _FILTER,
            },
        ),
        reading_tool(
            "trace",
            "List the jumps that led here, with their notes. Check it before you try something again.",
            run_trace,
            schema(scope=one_of(*typing.get_args(TraceScope), description="project: every session's dead ends.")),
            {"limit": whole_number(1), "filter_mode": one_of(*typing.get_args(TraceMode))},
        ),
    ]


def _among(arguments: JsonObject, *names: str) -> JsonObject:
    return {name: arguments[name] for name in names if name in arguments}
