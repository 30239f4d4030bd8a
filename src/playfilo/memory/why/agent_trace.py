"""A file's blame as a trace record of Agent Trace (https://agent-trace.dev)."""

import time
import uuid
from collections import defaultdict
from itertools import groupby
from urllib.parse import quote

from playfilo.history.entries import iso_time
from playfilo.history.jsontext import JsonObject
from playfilo.memory.why.answers import Blame, Credit
from playfilo.version import VERSION

SPECIFICATION = "0.1.0"

_TYPES = {"model": "ai", "user": "human", "unknown": "unknown"}
_LONGEST_MODEL_ID = 250


def trace_record(blame: Blame, commit: str | None) -> JsonObject:
    """`commit` is one that has the file as it is, since readers take line numbers to be those of that revision."""
    ranges: dict[Credit, list[JsonObject]] = defaultdict(list)
    start = 1
    for credit, run in groupby(credit if credit.node else _anyone(credit) for _, credit in blame.lines):
        end = start + len(list(run)) - 1
        ranges[credit].append({"start_line": start, "end_line": end})
        start = end + 1
    matched = [_urn("node", credit.node) for credit in ranges if credit.node and credit.basis == "match"]
    return {
        "version": SPECIFICATION,
        "id": str(uuid.uuid4()),
        "timestamp": iso_time(time.time_ns() // 1_000_000),
        **({"vcs": {"type": "git", "revision": commit}} if commit else {}),
        "tool": {"name": "playfilo", "version": VERSION},
        "files": [{"path": blame.path, "conversations": [_conversation(*each) for each in ranges.items()]}],
        **({"metadata": {"playfilo": {"matched": matched}}} if matched else {}),
    }


def _anyone(credit: Credit) -> Credit:
    """The format has no place for what tells such credits apart."""
    return Credit(author=credit.author, basis="record")


def _conversation(credit: Credit, ranges: list[JsonObject]) -> JsonObject:
    model = {"model_id": credit.model[:_LONGEST_MODEL_ID]} if credit.model else {}
    found: JsonObject = {"contributor": {"type": _TYPES[credit.author], **model}, "ranges": ranges}
    if not credit.node:
        return found
    links = (("session", "session", credit.session), ("prompt", "node", credit.prompt_node))
    related = [{"type": type_, "url": _urn(kind, name)} for type_, kind, name in links if name]
    return {"url": _urn("node", credit.node), **found, "related": related}


def _urn(kind: str, name: str) -> str:
    return f"urn:playfilo:{kind}:{quote(name, safe='', errors='replace')}"
