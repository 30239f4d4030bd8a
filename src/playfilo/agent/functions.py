"""Making a tool of a plain function."""

import asyncio
import inspect
import typing
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from playfilo.agent.dispatch import settled
from playfilo.agent.tool import Tool, ToolContext, ToolResult
from playfilo.history.jsontext import JsonObject


def tool_of(function: Callable[..., Any]) -> Tool:
    """Its name, docstring and annotations describe it. A parameter annotated `ToolContext` is filled in by us."""
    import pydantic
    import pydantic_core

    hints = typing.get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters.values()
    contexts = [parameter.name for parameter in parameters if hints.get(parameter.name) is ToolContext]
    fields: dict[str, Any] = {
        parameter.name: (
            hints.get(parameter.name, Any),
            ... if parameter.default is parameter.empty else parameter.default,
        )
        for parameter in parameters
        if parameter.name not in contexts and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    model = pydantic.create_model(function.__name__, **fields)

    async def run(arguments: JsonObject, context: ToolContext) -> ToolResult | str:
        values = dict(model.model_validate(arguments))
        if inspect.iscoroutinefunction(function):
            returned = await function(**values, **dict.fromkeys(contexts, context))
        else:
            loop = asyncio.get_running_loop()
            from_thread = replace(context, progress=lambda text: loop.call_soon_threadsafe(context.progress, text))
            returned = await settled(
                await asyncio.to_thread(function, **values, **dict.fromkeys(contexts, from_thread))
            )
        if isinstance(returned, (ToolResult, str)):
            return returned
        return "Done." if returned is None else pydantic_core.to_json(returned, fallback=str).decode()

    run.__module__ = function.__module__  # By which a reload knows an extension's tools.
    return Tool(function.__name__, inspect.getdoc(function) or function.__name__, model.model_json_schema(), run)
