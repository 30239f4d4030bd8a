"""Moving the head of a session that Pi writes. The move is made once Pi has appended its carrier."""

from dataclasses import replace
from functools import reduce

from playfilo.agent.compaction.folding import fold
from playfilo.agent.compaction.summary import Summariser
from playfilo.errors import PlayfiloError
from playfilo.history.blobs import role_of
from playfilo.history.entries import HEAD_MARKER
from playfilo.history.jsontext import JsonObject
from playfilo.history.settings import Settings
from playfilo.history.tokens import context_tokens
from playfilo.hosts.pi.capture import Capture
from playfilo.hosts.pi.link import Link
from playfilo.sandbox.environment import Environment
from playfilo.session.update import SessionUpdate
from playfilo.transfer.pi_jumps import carrier_data
from playfilo.travel.files import Files
from playfilo.travel.jump import Jump, arrive, kept_lines


async def make_jump(link: Link, capture: Capture, files: Files, jump: Jump, model: Summariser) -> None:
    """The head is the last result of the batch that asked for it."""
    capture.require_store()
    session = capture.loaded()
    left, update = session.path[-1], session.begin_update()
    kept = kept_lines(jump, Environment(capture.services.cwd, capture.services.config.environ))
    move = await files.prepare(session, jump.target, restore=jump.restore_files, by_model=True)
    arrive(update, capture.services.store, jump, [move.summary, *kept], stored_head=left.id)
    update.settle(left.settings)
    tokens = context_tokens(update.path, model.budget().overhead)
    if model.budget().is_exceeded_by(tokens):  # Pi sees only its own, short branch, and would not compact in time.
        try:
            (await fold(update.path, model, tokens)).append_to(update)
        except PlayfiloError as error:
            link.warn(f"The target of this jump nearly fills the window, and could not be compacted. {error}")
    # `Files` knows a jump by the node before its last result, since our own loop writes that result with the note.
    session.info = replace(session.info, head=left.parent_id)
    try:
        await files.carry_out(session, move, lambda: _append(link, capture, update))
    finally:
        capture.commit()


def take_over(link: Link, capture: Capture) -> None:
    """Go on with a session of the first Playfilo's from its last recorded node: there, the graph is right."""
    branch = _branch(capture)
    recorded = max((index for index, line in enumerate(branch) if capture.node_id(line["id"])), default=-1)
    update = capture.loaded().begin_update()
    update.go_to(capture.node_id(branch[recorded]["id"]) if recorded >= 0 else None)
    update.append("custom", customType=HEAD_MARKER)
    # What follows at once are results that a jump left behind. From a prompt on, it was said without the patch.
    later = [line for line in branch[recorded + 1 :] if line["type"] == "message"]
    for line in later[next((index for index, line in enumerate(later) if role_of(line) == "user"), len(later)) :]:
        update.append("message", message=line["message"])
    update.settle(reduce(Settings.after, branch, update.path[-1].settings))
    _append(link, capture, update)


def _branch(capture: Capture) -> list[JsonObject]:
    unvisited, branch = dict(capture.lines), []
    entry_id = next(reversed(unvisited), None)
    while line := unvisited.pop(entry_id or "", None):
        branch.append(line)
        entry_id = line.get("parentId")
    return branch[::-1]


def _append(link: Link, capture: Capture, update: SessionUpdate) -> None:
    link.ask("append", session=capture.session.info.id, data=carrier_data(update.records))
    for line in link.take_entries():
        capture.add(line)
    capture.commit()
