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
from playfilo.memory.calls import exchanges
from playfilo.memory.life import MAX_NODES, life
from playfilo.memory.recall import recall
from playfilo.memory.titles import titles
from playfilo.memory.trace import Move, TraceMode, TraceScope, moves_of, project_jumps, trace, traced_actions
from playfilo.memory.view import resolve
from playfilo.store import sessions
from playfilo.store.sessions import OURS, SessionInfo
from playfilo.store.tasks import is_task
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
        named = {} if as_json else titles(view.store, found, 60)
    if as_json:
        show_json([_session_json(session) for session in found])
    elif found:
        show("\n".join(_session_line(session, named[session.id]) for session in found))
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
            extras = (
                {"preview": preview(each, 200), "target": each.id in drawn.tokens, "tokens": drawn.tokens.get(each.id)}
                for each in drawn.nodes
            )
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
            results = [_node_json(result) | {"text": full_text(result)} for _, result in exchanges(view, found)]
            text = full_text(found)[offset : offset + budget]
            show_json(_node_json(found) | {"text": text, "entry": found.entry, "results": results})
        else:
            show(recall(view, node, budget=budget, offset=offset, filter_mode=filter_mode))


@click.command("trace")
@click.argument("node", required=False)
@click.option("--limit", type=click.IntRange(1, 2**31), default=15, show_default=True, metavar="N")
@click.option(
    "--filter", "mode", type=click.Choice(typing.get_args(TraceMode), case_sensitive=False), default="default"
)
@click.option(
    "--scope",
    type=click.Choice(typing.get_args(TraceScope), case_sensitive=False),
    default="session",
    help="project lists the dead ends of every session.",
)
@json_option
@store_option
def trace_command(
    node: str | None, limit: int, mode: TraceMode, scope: TraceScope, as_json: bool, store: str | None
) -> None:
    """List the resumes and jumps that led to HEAD or NODE, newest first."""
    if node and scope == "project":
        raise click.UsageError("--scope project covers every session. Leave out NODE, or the option.")
    with open_view(store) as view:
        view = replace(view, head=resolve(view, node).id) if node else view
        if not as_json:
            show(trace(view, limit=limit, filter_mode=mode, scope=scope))
        elif scope == "project":
            show_json([_move_json(jump) for jump in project_jumps(view)[:limit]])
        else:
            show_json([_move_json(move) for move in moves_of(view.store, traced_actions(view, limit, mode))])


def _move_json(move: Move) -> JsonObject:
    action = move.action
    fields = {"type": action.type, "time": iso_time(action.timestamp), "from_node": action.from_node}
    fields |= {"to_node": action.to_node, "target": move.target}
    return {**fields, "restored": move.restored, "details": action.details}


def _session_line(session: SessionInfo, title: str) -> str:
    tags = [session.origin] * (session.origin != OURS) + [*filter(None, (session.folder, session.branch))]
    tags += ["task"] * is_task(session)
    title += f"  ({', '.join(tags)})" * bool(tags)
    start = [session.author and f"by {session.author}", session.base_commit and f"from {session.base_commit[:7]}"]
    begun = one_line(" ".join(filter(None, start)), 100)
    return f"{session.id}  [{short(session.head)}] {age(session.updated):>4}  {title}  {begun}".rstrip()


def _session_json(session: SessionInfo) -> JsonObject:
    fields = {key: getattr(session, key) for key in ("id", "head", "cwd", "file", "project", "name", "title", "origin")}
    fields |= {"folder": session.folder, "branch": session.branch}
    fields |= {"author": session.author, "base_commit": session.base_commit}
    return fields | {"created": iso_time(session.created), "updated": iso_time(session.updated)}


def _node_json(node: Node) -> JsonObject:
    fields = {"node": node.id, "parent": node.parent_id, "entry_id": node.entry_id, "role": node.role}
    return fields | {"time": iso_time(node.timestamp)}
