"""The model's side of `search`."""

import typing
from collections.abc import Callable

from playfilo.agent.tool import Tool, ToolContext
from playfilo.history.jsontext import JsonObject
from playfilo.memory.search import Scope, describe_hits, search
from playfilo.memory.view import View
from playfilo.tools.memory import schema, whole_number

MAX_HITS = 50


def search_tool(view: Callable[[], View]) -> Tool:
    async def run(arguments: JsonObject, context: ToolContext) -> str:
        here, query, limit = view(), arguments["query"], min(arguments.get("limit", 10), MAX_HITS)
        return describe_hits(here, query, search(here, query, limit=limit, scope=arguments.get("scope", "project")))

    return Tool(
        "search",
        "Search what was said and done before: every branch and session, and what summaries have replaced. It does "
        "not search files. Use it when the user refers to earlier work, or before you redo something. Each hit has an "
        "id for `recall`, which `tobe` takes too unless the hit names another.",
        schema(
            "query",
            query={
                "type": "string",
                "description": 'A question, words, a name, a path or an error. "Double quotes" demand a phrase.',
            },
            limit=whole_number(1, f"Default 10, at most {MAX_HITS}."),
            scope={
                "type": "string",
                "enum": list(typing.get_args(Scope)),
                "description": "Default project. all works only if the user has allowed it.",
            },
        ),
        run,
        writes=False,
    )
