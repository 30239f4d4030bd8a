"""`recall`: one node in full, and a reply with the results of its calls."""

from itertools import islice

from playfilo.errors import PlayfiloError
from playfilo.history.describe import FilterMode, archive, full_text, is_shown, preview, speaker
from playfilo.history.entries import iso_time
from playfilo.history.messages import ToolResultMessage
from playfilo.history.nodes import Node, short
from playfilo.memory.calls import exchanges
from playfilo.memory.view import View, resolve
from playfilo.store import graph

MAX_BUDGET = 60_000
"""More than `read` or `bash` returns, so that one call brings back a cleared result."""

_BUDGET = 5000
_ANCESTORS = 5
_MAX_HIDDEN = 2000
_MAX_CONTEXT_BUDGET = 2000


def recall(
    view: View,
    name: str,
    *,
    budget: int | None = None,
    context_budget: int = 200,
    filter_mode: FilterMode = "default",
    offset: int = 0,
) -> str:
    node = resolve(view, name)
    budget = budget or (MAX_BUDGET if isinstance(node.message, ToolResultMessage) else _BUDGET)
    results = [f"[{short(found.id)}] {speaker(found)}:\n{full_text(found)}" for _, found in exchanges(view, node)]
    text = "\n\n".join([full_text(node), *results])
    if offset and offset >= len(text):
        raise PlayfiloError(f"Offset {offset:,} is past the end: this node has {len(text):,} characters.")
    before = _earlier(view, node, filter_mode) if context_budget and not offset else []
    limit, end = min(context_budget, _MAX_CONTEXT_BUDGET), offset + budget
    lines = [f"[{short(earlier.id)}] {speaker(earlier)}: {preview(earlier, limit)}" for earlier in before]
    lines += [""] * bool(lines) + [f"[{short(node.id)}] {speaker(node)}, {iso_time(node.timestamp)}:", text[offset:end]]
    if end < len(text):
        rest = min(len(text) - end, MAX_BUDGET)
        lines.append(f"[Characters {offset:,} to {end:,} of {len(text):,}. Go on with offset={end}, budget={rest}.]")
    return archive(f"node {short(node.id)}", lines)


def _earlier(view: View, node: Node, mode: FilterMode) -> list[Node]:
    earlier = islice(graph.ancestors(view.store, node.id), 1, _MAX_HIDDEN)
    return list(islice((found for found in earlier if is_shown(found, mode)), _ANCESTORS))[::-1]
