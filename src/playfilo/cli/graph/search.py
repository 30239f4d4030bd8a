"""`search`."""

import re
import typing
from dataclasses import asdict
from datetime import datetime, timedelta
from pathlib import Path

import click

from playfilo.cli.options import json_option, open_view, store_option
from playfilo.cli.output import show_json, show_wrapped, tell, warn
from playfilo.config import load_config
from playfilo.history.entries import iso_time
from playfilo.history.jsontext import JsonObject
from playfilo.memory.search import Hit, Scope, search
from playfilo.memory.search.wording import describe_hits
from playfilo.transfer.finding import find_session

_KINDS = {"user": "user", "assistant": "assistant", "toolResult": "toolResult", "tool": "toolResult"}
_KINDS |= {"shell": "bashExecution", "compaction": "compaction"}
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _moment(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    try:
        if ago := re.fullmatch(r"(\d+)([mhdw])", text.strip().lower()):
            moment = datetime.now().astimezone() - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        else:
            moment = datetime.fromisoformat(text.strip().upper())
            if option.name == "until" and len(text.strip()) <= len("2026-03-14"):  # That day too.
                moment += timedelta(days=1)
        return int(moment.timestamp() * 1000)
    except (ValueError, OverflowError):
        raise click.BadParameter(f"{text!r} is no time. Write 2026-03-14, 2026-03-14T09:30, 12h, 3d or 2w.") from None


@click.command("search")
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 5000), default=10, show_default=True, metavar="N")
@click.option(
    "--scope", type=click.Choice(typing.get_args(Scope), case_sensitive=False), default="project", show_default=True
)
@click.option("--role", type=click.Choice(list(_KINDS), case_sensitive=False))
@click.option("--session", metavar="SESSION", help="Only this session, of any project: an id or a file.")
@click.option("--since", callback=_moment, metavar="WHEN", help="A date, a time, or an age such as 12h, 3d or 2w.")
@click.option("--until", callback=_moment, metavar="WHEN", help="The same. A date includes its day.")
@json_option
@store_option
def search_command(
    words: tuple[str, ...],
    limit: int,
    scope: Scope,
    role: str | None,
    session: str | None,
    since: int | None,
    until: int | None,
    as_json: bool,
    store: str | None,
) -> None:
    """Search every branch of this project's sessions. QUERY is plain words or code; '"…"' demands a phrase."""
    query, kind = " ".join(words), _KINDS.get(role or "")
    with open_view(store) as view:
        if session is not None:
            session = find_session(view.store, session, load_config(), Path.cwd(), warn).id
        hits = search(view, query, limit=limit, scope=scope, role=kind, session=session, since=since, until=until)
    if as_json:
        show_json([_hit_json(hit) for hit in hits])
    elif hits:
        show_wrapped(describe_hits(view, query, hits))
    else:
        tell("Nothing was found." + " --scope all searches every project." * (scope != "all" and not session))


def _hit_json(hit: Hit) -> JsonObject:
    node = hit.node
    fields = {"node": node.id, "entry_id": node.entry_id, "session": hit.session, "role": node.role}
    return fields | {
        "time": iso_time(node.timestamp),
        "snippet": hit.snippet,
        "target": hit.target,
        "direct": hit.direct,
        "left": hit.left and asdict(hit.left),
        "call": hit.call and {"name": hit.call.name, "arguments": hit.call.arguments},
        "results": [result.id for result in hit.results],
    }
