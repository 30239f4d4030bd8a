"""The model's side of memory: `life`, `recall`, `trace` and `tobe`."""

import typing
from collections.abc import Callable

from playfilo.agent.tool import Jump, Tool, ToolContext, ToolResult
from playfilo.history.describe import FilterMode
from playfilo.history.jsontext import JsonObject
from playfilo.memory.life import MAX_NODES, life
from playfilo.memory.recall import MAX_BUDGET, recall
from playfilo.memory.trace import MAX_ACTIONS, TraceMode, trace
from playfilo.memory.view import View, resolve_target

MAX_NOTE = 20_000

_NODE = "A node: its id or the start of it, a label, pi:<entry id>, or HEAD."
_FILTER = {
    "type": "string",
    "enum": list(typing.get_args(FilterMode)),
    "description": "default hides internal entries; no-tools also hides tool calls and results.",
}


def reading_tools(view: Callable[[], View]) -> list[Tool]:
    """`view` is asked at each call, so the tools keep nothing from a branch that was left."""

    async def run_life(arguments: JsonObject, context: ToolContext) -> str:
        options = _among(arguments, "ancestors", "children", "max_depth", "filter_mode")
        return life(view(), arguments.get("focus_hash") or "HEAD", **options).text

    async def run_recall(arguments: JsonObject, context: ToolContext) -> str:
        budget = min(arguments.get("budget", 5000), MAX_BUDGET)
        options = _among(arguments, "context_budget", "filter_mode", "offset")
        return recall(view(), arguments["hash"], budget=budget, **options)

    async def run_trace(arguments: JsonObject, context: ToolContext) -> str:
        return trace(view(), limit=min(arguments.get("limit", 15), MAX_ACTIONS), **_among(arguments, "filter_mode"))

    return [
        Tool(
            "life",
            "Draw your history around a node, one line a node, with other branches folded and this project's other "
            "recent sessions. Use it to find the id for `tobe` or `recall`. A line with no id is in the middle of a "
            "tool batch and cannot be jumped to.",
            schema(
                focus_hash={"type": "string", "description": f"{_NODE} Default HEAD."},
                ancestors=whole_number(
                    0, f"Nodes before it. Default 3, at most {MAX_NODES}; ask for 30 or more to see a task."
                ),
                children={"type": "boolean", "description": "Also draw what came after it. Default true."},
                max_depth=whole_number(0, "Nodes after it. Default 10."),
                filter_mode=_FILTER,
            ),
            run_life,
            writes=False,
        ),
        Tool(
            "recall",
            "Read one node in full, from any branch or session, also one that a summary has replaced. It changes "
            "nothing, so prefer it to a jump when you need only a fact.",
            schema(
                "hash",
                hash={"type": "string", "description": _NODE},
                budget=whole_number(1, f"Characters to return. Default 5000, at most {MAX_BUDGET}."),
                context_budget=whole_number(0, "Characters of each of the few nodes before it. Default 200."),
                filter_mode=_FILTER,
                offset=whole_number(0, "The character to go on from."),
            ),
            run_recall,
            writes=False,
        ),
        Tool(
            "trace",
            "List the jumps, with their notes, and the resumes that led here, newest first. Check it before you try "
            "again something that an earlier branch may have tried.",
            schema(
                limit=whole_number(1, "Default 15."),
                filter_mode={
                    "type": "string",
                    "enum": list(typing.get_args(TraceMode)),
                    "description": "switches adds the user's changes of session.",
                },
            ),
            run_trace,
            writes=False,
        ),
    ]


def tobe_tool(view: Callable[[], View]) -> Tool:
    async def run(arguments: JsonObject, context: ToolContext) -> ToolResult:
        target = resolve_target(view(), arguments["target_node_hash"])
        restore, quote = arguments.get("files") == "restore", arguments.get("keep_user_messages", True)
        return ToolResult((), _jump=Jump(target.id, arguments["carryover_message"], restore, quote))

    return Tool(
        "tobe",
        "Jump to a node of any branch or session, and go on from there with a note. Your context becomes that node's "
        "past plus the note; the branch you leave stays in the graph. Use it to back out of a dead end, to fold a long "
        "exploration into its conclusion, or to take up another session's work. One jump a reply; other calls in the "
        "reply finish first, and you will not see their results.",
        schema(
            "target_node_hash",
            "carryover_message",
            target_node_hash={"type": "string", "description": f"The last node to remember. {_NODE}"},
            carryover_message={
                "type": "string",
                "minLength": 1,
                "maxLength": MAX_NOTE,
                "description": "All that you will know of what came after the target: what was tried and why it "
                "failed, exact findings, the state of the files, and the next step.",
            },
            files={
                "type": "string",
                "enum": ["keep", "restore"],
                "description": "keep (default) leaves the project's files as they are now. restore puts them back as "
                "they were at the target, shell changes included. It does not undo commits, databases, installed "
                "packages, ignored files or anything outside the project, and refuses to revert other people's edits.",
            },
            keep_user_messages={
                "type": "boolean",
                "description": "Quote in the note what the user said on the branch you leave. Default true.",
            },
        ),
        run,
        writes=False,
    )


def schema(*required: str, **properties: JsonObject) -> JsonObject:
    return {"type": "object", "properties": properties, "required": list(required)}


def whole_number(minimum: int, description: str) -> JsonObject:
    return {"type": "integer", "minimum": minimum, "description": description}


def _among(arguments: JsonObject, *names: str) -> JsonObject:
    return {name: arguments[name] for name in names if name in arguments}
