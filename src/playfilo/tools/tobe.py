"""The `tobe` tool. It only returns a value, and the loop makes the jump."""

from collections.abc import Callable

from playfilo.agent.tool import Tool, ToolError, ToolResult
from playfilo.history.jsontext import JsonObject
from playfilo.memory.contexts import ContextSizes
from playfilo.memory.view import View, resolve_target
from playfilo.sandbox.effects import Calling, Restoring
from playfilo.store import graph
from playfilo.text import one_line
from playfilo.tools.schemas import one_of, reading_tool, schema, text
from playfilo.travel.excerpts import MAX_EXCERPTS
from playfilo.travel.jump import Jump

MAX_NOTE = 20_000
MAX_LABEL = 80

_KEEP = "To copy into the note: lines (a.py:10-80), a block by its first line (a.py:def f), or a file."


def tobe_tool(view: Callable[[], View]) -> Tool:
    async def run(arguments: JsonObject) -> ToolResult:
        here, name, restore = view(), arguments.get("target_node_hash", "").strip(), arguments.get("files") == "restore"
        jump = Jump(
            target=resolve_target(here, name.removeprefix("node ")).id if name else _default_target(here, restore),
            note=arguments["carryover_message"],
            restore_files=restore,
            keep_user_messages=arguments.get("keep_user_messages", True),
            keep=tuple(arguments.get("keep", ())),
            label=one_line(arguments.get("label", ""), MAX_LABEL),
        )
        return ToolResult((), _jump=jump)

    return reading_tool(
        "tobe",
        "Jump to a node: your context becomes its past plus your note. The branch you leave stays readable. Other "
        "calls in the reply finish first, unseen.",
        run,
        schema(
            "carryover_message",
            carryover_message=text(
                "Your note: what you found or why it failed, with exact names, and the next step. Files read and "
                "changed and failed commands are added for you."
            ),
            target_node_hash=text("The last node to remember. Default: the latest user message or note."),
            files=one_of("keep", "restore", description="restore puts the project's files back as they were there."),
            keep={"type": "array", "items": text(), "description": _KEEP},
            label=text("A name for the branch you leave."),
        ),
        {
            "carryover_message": {"minLength": 1, "maxLength": MAX_NOTE},
            "keep": {"maxItems": MAX_EXCERPTS},
            "keep_user_messages": {"type": "boolean"},
        },
        lambda arguments, context: Restoring() if arguments.get("files") == "restore" else Calling(writes=False),
    )


def _default_target(view: View, restore: bool) -> str:
    """A fold stops at a later summary if the context was larger at the message, since it is meant to make room."""
    if not (latest := next(graph.ancestors(view.store, view.head, kind="user"), None)):
        raise ToolError("There is no user message or note to go back to. Give target_node_hash.")
    since = graph.ancestors(view.store, view.head, below=graph.place(view.store, latest.id).depth, kind="compaction")
    if restore or not (summary := next(since, None)):
        return latest.id
    sizes = ContextSizes(view.store)
    return summary.id if (sizes.at(summary.id) or 0) < (sizes.at(latest.id) or 0) else latest.id
