"""The model's side of `search`."""

import typing
from collections.abc import Callable

from playfilo.agent.tool import Tool
from playfilo.history.jsontext import JsonObject
from playfilo.memory.search import Scope, describe_hits, search
from playfilo.memory.view import View
from playfilo.tools.schemas import one_of, reading_tool, schema, text, whole_number

MAX_HITS = 50


def search_tool(view: Callable[[], View]) -> Tool:
    async def run(arguments: JsonObject) -> str:
        here, query, limit = view(), arguments["query"], min(arguments.get("limit", 10), MAX_HITS)
        return describe_hits(here, query, search(here, query, limit=limit, scope=arguments.get("scope", "project")))

    return reading_tool(
        "search",
        "Search what was said and done in every branch and session. It does not search files.",
        run,
        schema("query", query=text('Words, a path or an error. "Quotes" demand a phrase.')),
        {"limit": whole_number(1), "scope": one_of(*typing.get_args(Scope))},
    )
