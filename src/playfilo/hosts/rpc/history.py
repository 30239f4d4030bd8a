"""Commands that read the session, and move in it or to another."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial

from playfilo import Blocked
from playfilo.errors import PlayfiloError, UsageError
from playfilo.fs import private_opener, user_path
from playfilo.history.context import pi_context
from playfilo.history.describe import speaker
from playfilo.history.jsontext import JsonObject, dumps
from playfilo.history.messages import AssistantMessage, UserMessage
from playfilo.history.nodes import Node
from playfilo.hosts.rpc.host import Host
from playfilo.hosts.rpc.request import Encoded, Request
from playfilo.hosts.rpc.stream import present
from playfilo.text import one_line, well_formed
from playfilo.types import Record


def get_messages(host: Host, request: Request) -> JsonObject:
    return {"messages": pi_context(host.agent.path)}


def get_last_assistant_text(host: Host, request: Request) -> JsonObject:
    messages = reversed(host.agent.messages)
    return {"text": next((m.text for m in messages if isinstance(m, AssistantMessage) and m.text.strip()), None)}


def get_fork_messages(host: Host, request: Request) -> JsonObject:
    prompts = ((record.entry_id, _prompt_text(record.node)) for record in _records(host))
    return {"messages": [{"entryId": entry_id, "text": text} for entry_id, text in prompts if text]}


def get_entries(host: Host, request: Request) -> JsonObject:
    records, since = _records(host), request.text("since", "")
    start = _position(records, since) + 1 if since else 0
    return {"entries": [record.line for record in records[start:]], "leafId": _leaf_id(host, records)}


def get_tree(host: Host, request: Request) -> Encoded:
    """Written by hand: it nests two levels for each entry, far deeper than `json` can recurse."""
    records, labels = _records(host), host.agent.history.labels()
    held = {record.node.id for record in records}
    children: dict[str | None, list[Record]] = defaultdict(list)
    for record in records:
        children[record.node.parent_id if record.node.parent_id in held else None].append(record)
    pieces, stack = ["["], [enumerate(children[None])]
    while stack:
        number, child = next(stack[-1], (0, None))
        if child:
            fields = dumps(present(entry=child.line, label=labels.get(child.node.id)))
            pieces.append(f'{"," if number else ""}{fields[:-1]},"children":[')
            stack.append(enumerate(children[child.node.id]))
        else:
            stack.pop()
            pieces.append("]}" if stack else "]")
    return Encoded(f'{{"tree":{"".join(pieces)},"leafId":{dumps(_leaf_id(host, records))}}}')


def set_session_name(host: Host, request: Request) -> None:
    if not (name := request.text("name").strip()):
        raise UsageError("The name is empty.")
    host.agent.set_name(name)
    host.writer.send({"type": "session_info_changed", "name": host.agent.session.name})


def export_html(host: Host, request: Request) -> JsonObject:
    if not (head := host.agent.head):
        raise PlayfiloError("There is nothing to export yet.")
    page = host.agent.history.export("html")
    file = host.agent.cwd / user_path(request.text("outputPath", f"playfilo-{head[:8]}.html"))
    with open(file, "w", encoding="utf-8", opener=private_opener) as stream:
        stream.write(well_formed(page))
    return {"path": str(file)}


async def new_session(host: Host, request: Request) -> JsonObject:
    return await _switched(host, host.agent.new_session)


async def switch_session(host: Host, request: Request) -> JsonObject:
    return await _switched(host, partial(host.agent.switch, request.text("sessionPath")))


async def clone(host: Host, request: Request) -> JsonObject:
    return await _switched(host, host.agent.fork)


async def fork(host: Host, request: Request) -> JsonObject:
    """To just before a prompt, whose text goes back to the client's editor."""
    records = _records(host)
    node = records[_position(records, request.text("entryId"))].node
    if (text := _prompt_text(node)) is None:
        raise UsageError("That entry is no message of the user's. get_fork_messages lists those.")
    moved = await _switched(
        host, partial(host.agent.fork, node.parent_id) if node.parent_id else host.agent.new_session
    )
    return moved if moved["cancelled"] else moved | {"text": text}


async def rewind(host: Host, request: Request) -> JsonObject:
    files_only = request.flag("filesOnly", False)
    files = request.flag("files", False) or files_only
    _require_no_shell(host)
    move = await host.agent.rewind(request.text("node"), files=files, conversation=not files_only)
    return {
        "head": host.agent.head,
        "summary": move.summary,
        "restored": move.restored,
        "outsideEdits": move.outside_edits,
        "wayBack": move.way_back,
    }


async def diff(host: Host, request: Request) -> JsonObject:
    node, other, with_patch = request.text("node"), request.text("other", ""), request.flag("patch", True)
    return {"files": [each.to_json(patch=with_patch) for each in await host.agent.diff(node, other or None)]}


def label(host: Host, request: Request) -> None:
    host.agent.label(request.text("label", "") or None, request.text("node", "HEAD"))


async def _switched(host: Host, switch: Callable[[], Awaitable[list[UserMessage]]]) -> JsonObject:
    _require_no_shell(host)
    try:
        return {"cancelled": False, "queued": [message.text for message in await switch()]}
    except Blocked:
        return {"cancelled": True}


def _require_no_shell(host: Host) -> None:
    """A client would take its result for part of the conversation that it has moved to."""
    if host.shells:
        raise UsageError("A bash command is still running. Wait for its response, or send abort_bash.")


def _records(host: Host) -> list[Record]:
    return list(host.agent.history.records())


def _position(records: list[Record], entry_id: str) -> int:
    for position, record in enumerate(records):
        if record.entry_id == entry_id:
            return position
    raise UsageError(f"This session has no entry {one_line(entry_id, 80)!r}.")


def _leaf_id(host: Host, records: list[Record]) -> str | None:
    return next((record.entry_id for record in reversed(records) if record.node.id == host.agent.head), None)


def _prompt_text(node: Node) -> str | None:
    """A jump's note has the user's role too, but nobody typed it."""
    return node.message.text if node.message and speaker(node) == "user" else None
