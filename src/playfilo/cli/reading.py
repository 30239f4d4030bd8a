"""`sessions`, `life`, `recall` and `trace`."""

import shutil
import typing
from dataclasses import replace

import click

from playfilo.cli.options import json_option, open_view, store_option
from playfilo.cli.output import show, show_json, tell
from playfilo.history.describe import FilterMode, age, full_text, preview
from playfilo.history.entries import iso_time
from playfilo.history.jsontext import JsonObject
from playfilo.history.nodes import Node, short
from playfilo.memory.life import MAX_NODES, life
from playfilo.memory.recall import recall
from playfilo.memory.trace import TraceMode, trace, traced_actions
from playfilo.memory.view import is_target, resolve
from playfilo.store import sessions
from playfilo.store.sessions import OURS, SessionInfo
from playfilo.text import one_line

_COUNT = click.IntRange(0)
_filter_option = click.option(
    "--filter", "filter_mode", type=click.Choice(typing.get_args(FilterMode), case_sensitive=False), default="default"
)


@click.command("sessions")
@click.option("--all", "everywhere", is_flag=True, help="Those of every project.")
@click.option("--limit", type=click.IntRange(1, 2**31), default=2**31, metavar="N", help="Only the newest N.")
@json_option
@store_option
def sessions_command(everywhere: bool, limit: int, as_json: bool, store: str | None) -> None:
    """List this project's sessions, newest first."""
    with open_view(store) as view:
        found = sessions.recent(view.store, None if everywhere else view.project, limit)
    if as_json:
        show_json([_session_json(session) for session in found])
    elif found:
        show("\n".join(_session_line(session) for session in found))
    else:
        tell("No sessions yet." if everywhere else "This project has no sessions. --all lists those of every project.")


@click.command("life")
@click.argument("node", default="HEAD")
@click.option("--ancestors", type=click.IntRange(0, MAX_NODES), default=20, show_default=True, help="Nodes before it.")
@click.option("--max-depth", type=click.IntRange(0, MAX_NODES), default=10, show_default=True, help="Nodes after it.")
@_filter_option
@json_option
@store_option
def life_command(
    node: str, ancestors: int, max_depth: int, filter_mode: FilterMode, as_json: bool, store: str | None
) -> None:
    """Draw the graph around NODE: an id or its start, a label, pi:<entry id>, or HEAD."""
    width = shutil.get_terminal_size((140, 0)).columns - 1
    with open_view(store) as view:
        drawn = life(view, node, ancestors=ancestors, max_depth=max_depth, filter_mode=filter_mode, width=width)
        if as_json:
            extras = ({"preview": preview(each, 200), "target": is_target(view.store, each.id)} for each in drawn.nodes)
            show_json([_node_json(each) | extra for each, extra in zip(drawn.nodes, extras, strict=True)])
        else:
            show(drawn.text)


@click.command("recall")
@click.argument("node")
@click.option("--budget", type=click.IntRange(1), default=2**31, metavar="N", help="Show only N characters.")
@click.option("--offset", type=_COUNT, default=0, metavar="N", help="Begin at character N.")
@_filter_option
@json_option
@store_option
def recall_command(
    node: str, budget: int, offset: int, filter_mode: FilterMode, as_json: bool, store: str | None
) -> None:
    """Show NODE in full, after a line for each of the few before it."""
    with open_view(store) as view:
        if as_json:
            found = resolve(view, node)
            show_json(_node_json(found) | {"text": full_text(found)[offset : offset + budget], "entry": found.entry})
        else:
            show(recall(view, node, budget=budget, offset=offset, filter_mode=filter_mode))


@click.command("trace")
@click.argument("node", required=False)
@click.option("--limit", type=click.IntRange(1, 2**31), default=15, show_default=True, metavar="N")
@click.option(
    "--filter", "mode", type=click.Choice(typing.get_args(TraceMode), case_sensitive=False), default="default"
)
@json_option
@store_option
def trace_command(node: str | None, limit: int, mode: TraceMode, as_json: bool, store: str | None) -> None:
    """List the resumes and jumps that led to HEAD or NODE, newest first."""
    with open_view(store) as view:
        view = replace(view, head=resolve(view, node).id) if node else view
        if as_json:
            show_json(
                [
                    {"type": action.type, "time": iso_time(action.timestamp), "from_node": action.from_node}
                    | {"to_node": action.to_node, "details": action.details}
                    for action in traced_actions(view, limit, mode)
                ]
            )
        else:
            show(trace(view, limit=limit, filter_mode=mode))


def _session_line(session: SessionInfo) -> str:
    tags = [session.origin] * (session.origin != OURS) + [*filter(None, (session.folder, session.branch))]
    title = one_line(session.name or session.title or "(no prompt)", 60) + f"  ({', '.join(tags)})" * bool(tags)
    return f"{session.id}  [{short(session.head)}] {age(session.updated):>4}  {title}"


def _session_json(session: SessionInfo) -> JsonObject:
    fields = {key: getattr(session, key) for key in ("id", "head", "cwd", "file", "project", "name", "title", "origin")}
    fields |= {"folder": session.folder, "branch": session.branch}
    return fields | {"created": iso_time(session.created), "updated": iso_time(session.updated)}


def _node_json(node: Node) -> JsonObject:
    fields = {"node": node.id, "parent": node.parent_id, "entry_id": node.entry_id, "role": node.role}
    return fields | {"time": iso_time(node.timestamp)}
