"""Forgetting a session. Its files go first and its rows last, so an interrupted run is completed by the next."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from playfilo.config import Config
from playfilo.errors import PlayfiloError
from playfilo.store import forgotten, sessions, snapshots
from playfilo.store.base import Store, sql_text
from playfilo.store.locks import lock_name, lock_session
from playfilo.store.sessions import OURS, SessionInfo
from playfilo.store.upkeep import dropping, space
from playfilo.transfer.finding import find_session
from playfilo.upkeep import home, prompt_history
from playfilo.upkeep.tool_outputs import output_names, unnamed_outputs
from playfilo.workspace import upkeep as snapshot_stores

_UNUSED_MARK = """NOT EXISTS (SELECT 1 FROM nodes n WHERE n.id = pf_snapshots.node)
    AND NOT EXISTS (SELECT 1 FROM pf_sessions s WHERE s.id = pf_snapshots.session)"""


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


def session_id_for(config: Config, store: Store, name: str) -> str:
    """Also of one that was dropped before. Naming a file does not import it."""
    if Path(name).is_file() and (source := home.session_in(Path(name))):
        name = source.header["id"]
    if not name or "/" in name or name.lower().endswith(".jsonl"):
        raise PlayfiloError(f"{name!r} is neither a session's id nor its file. `playfilo sessions --all` lists them.")
    if not sessions.with_prefix(store, name, 1):
        dropped = store.query("SELECT id FROM pf_dropped WHERE SUBSTR(id, 1, ?) = ?", len(name), sql_text(name))
        if len(dropped) == 1:
            return str(dropped[0][0])
    return find_session(store, name, config, config.home / "sessions", lambda problem: None).id


def hold_session(config: Config, store: Store, session_id: str) -> ExitStack:
    if lock := lock_session(config.home, store, session_id):
        return lock
    raise PlayfiloError(f"Session {session_id} is open in another process. Quit that, and try again.")


def plan_session(config: Config, store: Store, session_id: str) -> SessionPlan:
    session, places = sessions.get(store, session_id), dropping.own_places(store, session_id)
    prompts, outputs, blobs = set(), set(), set()
    for nodes in dropping.node_pages(store, places):
        prompts |= {text for node in nodes if (text := prompt_history.text_of(node))}
        naming = [blob for node in nodes for blob in node.blobs if output_names([blob.content])]
        outputs |= output_names(blob.content for blob in naming)
        blobs |= {blob.id for blob in naming}
    ours = bool(session and home.is_our_file(config.home, session))
    file = Path(session.file) if session and session.file else None
    named = [file] if file and (ours or (session and session.origin == OURS and not file.exists())) else []
    named += [path for path in home.files_below(config.home / "sessions") if home.is_named_for(path, session_id)]
    named += [link for link in _pending_links(config, session_id) if home.session_in(link, session_id)]
    files = {copy for path in named for copy in home.with_copies(path)}
    return SessionPlan(
        id=session_id,
        session=session,
        nodes=len(places),
        shared=len(set(sessions.node_ids(store, session_id).values()) - {place.id for place in places}),
        prompts=frozenset(prompts),
        files=(*sorted(files), *unnamed_outputs(config.home, store, outputs, {*files, *blobs})),
        source=file if file and not ours and file.exists() else None,
    )


def forget_session(config: Config, store: Store, plan: SessionPlan) -> None:
    """Hold the session from before the plan is made."""
    for file in (*_pending_links(config, plan.id), *plan.files):
        file.unlink(missing_ok=True)
    prompt_history.remove(config.home, plan.prompts)
    if not forgotten.is_dropped(store, plan.id):
        dropping.drop(store, plan.id)
    unused = {snapshot for (snapshot,) in store.query(f"SELECT snapshot FROM pf_snapshots WHERE {_UNUSED_MARK}")}
    if unused:
        snapshot_stores.collect(config, snapshots.live(store), store.location, at_once=unused)
        with store.transaction():
            store.query(f"DELETE FROM pf_snapshots WHERE {_UNUSED_MARK}")
    home.delete_backups(store)
    space.vacuum(store)


def _pending_links(config: Config, session_id: str) -> list[Path]:
    return [link for folder in config.home.glob("pending/*") if (link := folder / lock_name(session_id)).is_symlink()]
