"""Commands that read the session, and move in it or to another."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial

from playfilo.agent.dispatch import Blocked
from playfilo.errors import PlayfiloError, UsageError
from playfilo.fs import private_opener, user_path
from playfilo.history.context import context, pi_context
from playfilo.history.describe import speaker
from playfilo.history.jsontext import JsonObject, dumps
from playfilo.history.messages import AssistantMessage, UserMessage
from playfilo.history.nodes import Node
from playfilo.hosts.rpc.host import Host
from playfilo.hosts.rpc.request import Encoded, Request
from playfilo.hosts.rpc.stream import present
from playfilo.store import graph, sessions
from playfilo.store.base import Store
from playfilo.store.sessions import Record
from playfilo.text import one_line, well_formed


def get_messages(host: Host, request: Request) -> JsonObject:
    return {"messages": pi_context(host.runtime.session.path)}


def get_last_assistant_text(host: Host, request: Request) -> JsonObject:
    messages = (message for _, message in reversed(context(host.runtime.session.path)))
    return {"text": next((m.text for m in messages if isinstance(m, AssistantMessage) and m.text.strip()), None)}


def get_fork_messages(host: Host, request: Request) -> JsonObject:
    prompts = ((record.entry_id, _prompt_text(record.node)) for record in _records(host))
    return {"messages": [{"entryId": entry_id, "text": text} for entry_id, text in prompts if text]}


def get_entries(host: Host, request: Request) -> JsonObject:
    records = _records(host)
    if since := request.text("since", ""):
        del records[: [record.node.id for record in records].index(_node_id(host, since)) + 1]
    return {"entries": [record.line for record in records], "leafId": _leaf_id(host)}


def get_tree(host: Host, request: Request) -> Encoded:
    """Written by hand: it nests two levels for each entry, far deeper than `json` can recurse."""
    records, labels = _records(host), sessions.labels(_store(host), host.agent.session_id)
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
    return Encoded(f'{{"tree":{"".join(pieces)},"leafId":{dumps(_leaf_id(host))}}}')


def set_session_name(host: Host, request: Request) -> None:
    if not (name := request.text("name").strip()):
        raise UsageError("The name is empty.")
    host.agent.set_name(name)
    host.writer.send({"type": "session_info_changed", "name": host.runtime.session.info.name})


def export_html(host: Host, request: Request) -> JsonObject:
    services, info = host.runtime.services, host.runtime.session.info
    if not info.head:
        raise PlayfiloError("There is nothing to export yet.")
    page = host.make_page(_store(host), info, services.config)
    file = services.cwd / user_path(request.text("outputPath", f"playfilo-{info.head[:8]}.html"))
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
    node = graph.node(_store(host), _node_id(host, request.text("entryId")))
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
    """Its result would land in a conversation that it was not run for."""
    if host.shells:
        raise UsageError("A bash command is still running. Wait for its response, or send abort_bash.")


def _store(host: Host) -> Store:
    host.runtime.session.require_store()
    return host.runtime.services.store


def _records(host: Host) -> list[Record]:
    return list(sessions.records(_store(host), host.agent.session_id))


def _node_id(host: Host, entry_id: str) -> str:
    if node_id := sessions.node_id_of(_store(host), host.agent.session_id, entry_id):
        return node_id
    raise UsageError(f"This session has no entry {one_line(entry_id, 80)!r}.")


def _leaf_id(host: Host) -> str | None:
    return host.runtime.session.begin_update().head_entry_id


def _prompt_text(node: Node) -> str | None:
    """A jump's note has the user's role too, but nobody typed it."""
    return node.message.text if node.message and speaker(node) == "user" else None
