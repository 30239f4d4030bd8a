"""A session as a file: Pi's JSONL with every branch, or Markdown of the branch that its head is on."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from playfilo.history.describe import full_text, is_shown, speaker
from playfilo.history.entries import HEAD_MARKER, as_text, iso_time
from playfilo.history.jsontext import dumps
from playfilo.history.messages import AssistantMessage, Text, Thinking, ToolCall, ToolResultMessage
from playfilo.history.nodes import Node, short
from playfilo.store import graph, sessions
from playfilo.store.base import Store
from playfilo.store.sessions import Record, SessionInfo
from playfilo.store.tasks import is_task
from playfilo.text import one_line, printable
from playfilo.transfer.path_copies import missing_records
from playfilo.transfer.pi_jumps import file_lines

_PAGE = 500
_FENCE = re.compile(r"(?m)^ {0,3}(`{3,}+(?!.*`)|~{3,})(.*)$")
_MARKUP = re.compile(r"[\\`*\[\]<>]")


def jsonl(store: Store, session: SessionInfo) -> Iterator[str]:
    """Lines, each with its newline."""
    yield dumps(session.header) + "\n"
    line = None
    for line in file_lines(_records(store, session)):
        yield dumps(line) + "\n"
    parent_id = sessions.entry_id_of(store, session.id, session.head or "")
    if line and parent_id and line["id"] != parent_id:  # Pi takes the last line as the leaf.
        marker = {"type": "custom", "id": f"head-{short(session.head)}", "parentId": parent_id}
        yield dumps(marker | {"timestamp": iso_time(session.updated), "customType": HEAD_MARKER}) + "\n"


def markdown(store: Store, session: SessionInfo) -> Iterator[str]:
    """Pieces to write one after another. What a compaction folded away is included."""
    facts = {"Session": session.id, "Folder": session.cwd, "Started": iso_time(session.created)}
    listing = "".join(f"- {name}: {_plain(value)}\n" for name, value in facts.items() if value)
    yield f"# {_plain(session.name or session.title or 'Session')}\n\n{listing}"
    path = [place.id for place in graph.ancestor_places(store, session.head)][::-1]
    for start in range(0, len(path), _PAGE):
        for node in graph.nodes(store, path[start : start + _PAGE]):
            if is_shown(node, "default"):
                yield printable("".join(f"\n{block}\n" for block in _blocks(node) if block))


def _records(store: Store, session: SessionInfo) -> Iterator[Record]:
    """A task holds only its own nodes, so the path to them comes first."""
    own = sessions.records(store, session.id)
    if session.start and is_task(session):
        yield from (path := missing_records(store, session.id, session.start))
        for first in islice(own, 1):
            yield replace(first, links=first.links | {"parentId": path[-1].entry_id})
    yield from own


def _blocks(node: Node) -> list[str]:
    message, mark = node.message, f"`{short(node.id)}`"
    match message:
        case ToolResultMessage():
            return [f"**{_plain(speaker(node))}** {mark}", _fenced(full_text(node))]
        case AssistantMessage():
            model = f" ({_plain(message.model)})" if message.model else ""
            failure = f"*{_plain(message.error or message.stop_reason)}*" if message.failed else ""
            return [f"## Assistant{model} {mark}", *map(_reply_part, message.content), failure]
    heading = f"## {_plain(speaker(node).replace('_', ' ').capitalize())} {mark}"
    return [heading, _fenced(full_text(node)) if node.kind == "bashExecution" else _quoted(full_text(node))]


def _reply_part(part: Text | Thinking | ToolCall) -> str:
    match part:
        case Thinking():
            return _quoted(f"*Thinking*\n\n{part.text}") if part.text.strip() else ""
        case ToolCall():
            arguments = "\n".join(f"{key}: {as_text(value) or dumps(value)}" for key, value in part.arguments.items())
            return f"**→ {_plain(part.name)}**\n\n{_fenced(part.malformed or arguments)}"
    return _with_fence_closed(part.text.strip("\n"))


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(one_line(text, 300)))


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in text.strip("\n").split("\n"))


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"


def _with_fence_closed(text: str) -> str:
    """A reply that was cut off inside a code block would otherwise swallow the rest of the page."""
    opened = ""
    for fence, rest in _FENCE.findall(text):
        if not opened:
            opened = fence
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return f"{text}\n{opened}" if opened else text
