"""Forgetting a session. Its files go first and its rows last, so an interrupted run is completed by the next."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from playfilo.config import Config
from playfilo.errors import PlayfiloError
from playfilo.store import forgotten, session_files, sessions, snapshots
from playfilo.store.base import Store
from playfilo.store.locks import lock_name, lock_session
from playfilo.store.sessions import OURS, SessionInfo
from playfilo.store.tasks import tasks_of
from playfilo.store.upkeep import dropping, space
from playfilo.transfer.finding import find_session
from playfilo.upkeep import home, prompt_history, pushed_files
from playfilo.upkeep.tool_outputs import output_names, unnamed_outputs
from playfilo.workspace import upkeep as snapshot_stores


@dataclass(frozen=True)
class SessionPlan:
    id: str
    session: SessionInfo | None = None
    """`None` if its rows are gone already."""
    nodes: int = 0
    shared: int = 0
    """Its nodes that stay, as they lie on another session's branches."""
    prompts: frozenset[str] = frozenset()
    files: tuple[Path, ...] = ()
    source: Path | None = None
    """The file that it was imported from, which is not ours to delete."""
    tasks: tuple[str, ...] = ()
    """The sessions of its tasks, which go with it."""


def session_id_for(config: Config, store: Store, name: str) -> str:
    """Also of one that was dropped before. Naming a file does not import it."""
    if Path(name).is_file() and (source := home.session_in(Path(name))):
        name = source.header["id"]
    if not name or "/" in name or name.lower().endswith(".jsonl"):
        raise PlayfiloError(f"{name!r} is neither a session's id nor its file. `playfilo sessions --all` lists them.")
    if not sessions.with_prefix(store, name, 1) and len(dropped := forgotten.dropped_with_prefix(store, name)) == 1:
        return dropped[0]
    return find_session(store, name, config, config.home / "sessions", lambda problem: None).id


def hold_session(config: Config, store: Store, session_id: str) -> ExitStack:
    if lock := lock_session(config.home, store, session_id):
        return lock
    raise PlayfiloError(f"Session {session_id} is open in another process. Quit that, and try again.")


def plan_session(config: Config, store: Store, session_id: str) -> SessionPlan:
    session = sessions.get(store, session_id)
    tasks = tuple(task.id for task in tasks_of(store, session)) if session else ()
    places = dropping.own_places(store, session_id, *tasks)
    prompts, outputs, blobs = set(), set(), set()
    for nodes in dropping.node_pages(store, places):
        prompts |= {text for node in nodes if (text := prompt_history.text_of(node))}
        naming = [blob for node in nodes for blob in node.blobs if output_names([blob.content])]
        outputs |= output_names(blob.content for blob in naming)
        blobs |= {blob.id for blob in naming}
    ours = bool(session and home.is_our_file(config.home, store, session))
    file = Path(session.file) if session and session.file else None
    named = [file] if file and (ours or (session and session.origin == OURS and not file.exists())) else []
    in_home = (path for path in home.files_below(config.home / "sessions") if home.is_named_for(path, session_id))
    named += [path for path in in_home if home.is_for(store, path, session_id)]
    waiting = (session_files.in_home(config.home, link.resolve()) for link in _pending_links(config, store, session_id))
    named += [path for path in waiting if home.session_in(path, session_id)]
    if store.files and store.files.usual_store_has(session_id):
        prompts.clear()  # What was typed belongs to the home, whose own store keeps the session.
    files = {copy for path in named for copy in home.with_copies(path)}
    return SessionPlan(
        id=session_id,
        session=session,
        nodes=len(places),
        shared=len(set(sessions.node_ids(store, session_id).values()) - {place.id for place in places}),
        prompts=frozenset(prompts),
        files=(*sorted(files), *unnamed_outputs(config.home, store, outputs, {*files, *blobs})),
        source=file if file and not ours and file.exists() else None,
        tasks=tasks,
    )


def forget_session(config: Config, store: Store, plan: SessionPlan) -> None:
    """Hold the session from before the plan is made."""
    for file in (*_pending_links(config, store, plan.id), *plan.files):
        file.unlink(missing_ok=True)
    prompt_history.remove(config.home, plan.prompts)
    if not forgotten.is_dropped(store, plan.id):
        dropping.drop(store, plan.id, *plan.tasks)
    if unused := dropping.orphaned_snapshots(store):
        snapshot_stores.collect(config, snapshots.live(store), store.location, at_once=unused)
        pushed_files.collect(store)
        dropping.delete_orphaned_marks(store)
    home.delete_backups(store)
    space.vacuum(store)


def _pending_links(config: Config, store: Store, session_id: str) -> list[Path]:
    return [
        link for link in session_files.pending_links(config.home, store.location) if link.name == lock_name(session_id)
    ]
