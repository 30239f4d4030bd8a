"""The model's side of `search`."""

import typing
from collections.abc import Callable

from playfilo.agent.tool import Tool
from playfilo.history.jsontext import JsonObject
from playfilo.memory.search import Scope, search, search_beyond_context
from playfilo.memory.search.wording import describe_hits
from playfilo.memory.view import View
from playfilo.tools.schemas import one_of, reading_tool, schema, text, whole_number

MAX_HITS = 50


def search_tool(view: Callable[[], View], *, head_is_context: bool = False) -> Tool:
    """With `head_is_context` the caller's own conversation ends at the view's head, so it needs no hits in that."""

    async def run(arguments: JsonObject) -> str:
        here, query = view(), arguments["query"]
        limit, scope = min(arguments.get("limit", 10), MAX_HITS), arguments.get("scope", "project")
        if head_is_context:
            return describe_hits(here, query, *search_beyond_context(here, query, limit=limit, scope=scope))
        return describe_hits(here, query, search(here, query, limit=limit, scope=scope))

    return reading_tool(
        "search",
        "Search what was said and done in every branch and session. It does not search files.",
        run,
        schema("query", query=text('Words, a path or an error. "Quotes" demand a phrase.')),
        {"limit": whole_number(1), "scope": one_of(*typing.get_args(Scope))},
    )
