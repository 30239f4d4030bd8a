"""The changes that an export holds: those of its own steps and restores, without what anyone else wrote."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from playfilo.history.jsontext import JsonObject
from playfilo.store import review, sessions, why
from playfilo.store.base import Store
from playfilo.store.sessions import SessionInfo
from playfilo.store.tasks import tasks_of
from playfilo.text import count
from playfilo.travel import ledger
from playfilo.travel.ledger import Work
from playfilo.travel.timeline import Span
from playfilo.web.changes import Changes, is_for_prompt
from playfilo.web.withheld import withheld_lines, without_lines


def own_changes(
    changes: Changes, session: SessionInfo, node_ids: Collection[str], transcript: Iterable[str]
) -> Iterator[tuple[str, JsonObject]]:
    """Keys are `step:NODE`, `prompt:FIRST NODE` and `session`."""
    config, store = changes.config, changes.store
    takers = review.snapshot_takers(store, list(node_ids))
    own = [each for each in changes.intervals(takers) if each.node in node_ids and each.cause != "others"]
    here = sorted(ledger.on_this_machine(config, own), key=lambda each: each.span.first.seq)
    missing = {each.node for each in own} - {each.node for each in here}
    works = [work for work in ledger.read_work(config, store, here) if work.cause != "others"]

    tasks = [task.id for task in tasks_of(store, session)]
    by_tasks = ledger.read_work(config, store, ledger.on_this_machine(config, changes.intervals(tasks)))
    paths = {change.path for work in (*works, *by_tasks) if work.cause == "tools" for change in work.changes}
    starts = [mark for mark in why.marks(store, takers) if mark.node in node_ids]
    spans = [each.span for each in here]
    others = [*ledger.gaps(spans, starts), *_steps_of_others(store, session.project, spans, tasks)]
    withheld = withheld_lines(config, works, others, transcript)
    changes = replace(changes, redact=partial(without_lines, withheld=withheld))

    at = defaultdict(list)
    for work in works:
        at[work.node].append(work)
    groups = [("step", [node]) for node in (*at, *missing)]
    groups += [("prompt", turn) for turn in changes.turns(takers) if turn[0] in node_ids]
    groups.append(("session", [node for node, _ in review.own_kinds(store, session.id)] if own else []))
    for scope, nodes in groups:
        done = [work for node in nodes for work in at.get(node, ()) if scope != "prompt" or is_for_prompt(work)]
        if done or missing.intersection(nodes):
            key = scope if scope == "session" else f"{scope}:{nodes[0]}"
            yield key, _sections(changes, done, paths, scope, is_whole=missing.isdisjoint(nodes))


def _steps_of_others(store: Store, project: str | None, own: Sequence[Span], tasks: Collection[str]) -> list[Span]:
    """In any work tree of the project, from its first session until the last of `own`."""
    end = max(((span.last or span.first).seq for span in own), default=0)
    marks = [span.first for span in own]
    earlier = review.begun_by(store, end).difference(tasks) & {each.id for each in sessions.recent(store, project)}
    spans = (span for session_id in earlier for span in ledger.tool_spans(store, session_id, marks))
    ours = set(marks)
    return [span for span in spans if span.first.seq < end and span.first not in ours]


def _sections(changes: Changes, works: Sequence[Work], paths: set[str], scope: str, *, is_whole: bool) -> JsonObject:
    """A restore may put back or delete files that are not among the session's `paths`. They are not even named."""
    kept = [replace(work, changes=[each for each in work.changes if each.path in paths]) for work in works]
    found = changes.sections(kept, scope, is_whole=is_whole)
    if left_out := {change.path for work in works for change in work.changes} - paths:
        words = f"This export leaves out {count(len(left_out), 'restored file')} that only others had changed."
        found["problem"] = f"{found['problem']} {words}".strip()
    return found
