"""The commands that move the head inside the graph."""

from collections.abc import Sequence

from playfilo.errors import PlayfiloError
from playfilo.history.messages import UserMessage
from playfilo.history.nodes import Node, short
from playfilo.history.notes import is_instruction
from playfilo.text import count, one_line
from playfilo.tui.actions.browsing import search_picker, tree_picker
from playfilo.tui.app import App
from playfilo.tui.drawing.diffs import file_names
from playfilo.types import FileMove, SnapshotError

_RECAP = 4
_BOTH, _CONVERSATION, _FILES = (
    "Go there, and restore the files",
    "Go there, and keep the files",
    "Stay, and only restore the files",
)


async def tree(app: App, query: str) -> None:
    if node := await _pick_node(app, "Tree", query):
        await _go(app, node)


async def search(app: App, query: str) -> None:
    if hit := await app.window.pick(search_picker(app.agent, app.screen, query)):
        await _go(app, hit.node)


async def fork(app: App, name: str) -> None:
    if node := app.agent.history.node(name) if name else await _pick_node(app, "Fork from", ""):
        if (target := _place_for(app, node)) is None:
            app.hand_back(await app.agent.new_session())
        else:
            app.hand_back(await app.agent.fork(target))
        app.spawn(app.footer.count_session())
        app.arrive(f"Forked at {short(target)} into a new session", _RECAP)
        app.spawn(offer_restore(app))
        _offer_again(app, node)


async def undo(app: App, _: str) -> None:
    await app.stop()
    if undone := await app.agent.undo(app.may_revert):
        prompt, move = undone
        app.arrive(f"Took back: {one_line(prompt.message.text if prompt.message else '', 50)}", 0)
        app.screen.say(
            f"{_outcome(move)} The prompt is back in the editor (ctrl+c clears it), and /redo reverses this."
        )
        _offer_again(app, prompt)


async def redo(app: App, _: str) -> None:
    await app.stop()
    if move := await app.agent.redo(app.may_revert):
        app.arrive("Redone", _RECAP)
        app.screen.say(_outcome(move))


async def offer_restore(app: App) -> None:
    """A line and no question, which would take the keys of someone who has begun to type."""
    if differing := await app.agent.differing_files():
        app.screen.say(
            f"{count(len(differing), 'file')} changed since this conversation's last message: {file_names(differing)}. "
            "/restore undoes that.",
            "yellow",
        )


async def restore(app: App, _: str) -> None:
    await app.stop()
    if not (last := next((node for node in reversed(app.agent.path) if node.message), None)):
        raise PlayfiloError("Nothing has been said yet, so there is nothing to restore.")
    app.screen.say((await app.agent.rewind(last.id, files=True, conversation=False)).summary)


async def _pick_node(app: App, title: str, query: str) -> Node | None:
    picker = tree_picker(app.agent, app.screen, title, query)
    if not (picker.items or query):
        raise PlayfiloError("Nothing has been said in this session yet. /resume and /search reach the others.")
    twig = await app.window.pick(picker)
    return app.agent.history.node(twig.id) if twig else None


def _place_for(app: App, node: Node) -> str | None:
    """Picking a prompt leads to just before it, so that it can be put another way."""
    node_id = node.parent_id if is_instruction(node) else node.id
    return node_id and app.agent.history.nearest_target(node_id)


def _offer_again(app: App, node: Node) -> None:
    if is_instruction(node) and isinstance(node.message, UserMessage):
        app.hand_back([node.message])


async def _go(app: App, node: Node) -> None:
    await app.stop()
    target = _place_for(app, node)
    # A prompt has its own files, since the user may have edited some after the reply before it.
    files_of = node.id if is_instruction(node) else target
    differing = await _differing(app, files_of)
    choice: str | None = _CONVERSATION
    if differing:
        question = f"{count(len(differing), 'file')} changed since then: {file_names(differing)}."
        choice = await app.window.ask(question, [_CONVERSATION, _BOTH, _FILES])
    if choice is None:
        return
    if choice == _CONVERSATION and target == app.agent.head:
        app.screen.say("You are there already.")
        return
    move = await app.agent.rewind(
        target, files=choice != _CONVERSATION, conversation=choice != _FILES, files_from=files_of
    )
    if choice != _FILES:
        app.arrive(f"Now at {short(target)}", _RECAP)
        _offer_again(app, node)
    if differing:
        app.screen.say(move.summary)


async def _differing(app: App, node_id: str | None) -> Sequence[str]:
    try:
        return [each.change.path for each in await app.agent.diff(node_id)] if node_id else []
    except SnapshotError as error:
        if app.agent.session_file:
            app.screen.say(f"The files stay as they are. {error}")
        return []


def _outcome(move: FileMove) -> str:
    """Without the shell command that would bring the files back, since /undo and /redo do that."""
    return " ".join(line for line in move.summary.splitlines() if not (move.way_back and short(move.way_back) in line))
