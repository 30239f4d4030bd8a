"""Guessing who wrote a line where no snapshots tell: from the text of the calls that edited its file."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from playfilo.formats.edits import Written, written_by
from playfilo.history.messages import AssistantMessage, ToolCall, ToolResultMessage
from playfilo.history.nodes import Node
from playfilo.memory.why.steps import StepReader
from playfilo.memory.why.texts import common_runs, weight
from playfilo.store import graph, sessions
from playfilo.store.base import Store
from playfilo.store.fulltext import matching
from playfilo.store.fulltext.words import tokens, words
from playfilo.store.sessions import SessionInfo
from playfilo.text import well_formed
from playfilo.workspace.blame import lines_of

_MOST_REPLIES = 10_000
"""Of one session."""
_NAMES_AT_ONCE = 100
_LEAST_FRAGMENT = 3
"""Letters and digits."""


class EditCall(NamedTuple):
    session: SessionInfo
    reply: Node
    call: ToolCall
    written: Written


class Match(NamedTuple):
    edit: EditCall
    result: Node
    is_fragment: bool
    """Whether the call wrote only a part of the line."""


def edit_calls(
    store: Store, session_ids: Sequence[str], paths: Collection[str], but: Collection[str]
) -> list[EditCall]:
    """The calls that may have edited these files, oldest first. `but` are replies to leave out."""
    names = {posixpath.basename(path) for path in paths}
    clauses = [clause for name in names if (clause := tuple(word for each in tokens(name) for word in words(each)))]
    seen, found = {place.seq for place in graph.places(store, list(but)).values()}, []
    index = matching.Index(store)
    for session_id in session_ids:
        for start in range(0, len(clauses), _NAMES_AT_ONCE):
            within = matching.Filter(session=session_id, kind="assistant")
            hits = index.matches([], clauses[start : start + _NAMES_AT_ONCE], within, _MOST_REPLIES)
            replies = matching.nodes(store, [hit for hit in hits if hit.seq not in seen])
            seen.update(replies)
            for reply in replies.values():
                calls = reply.message.calls if isinstance(reply.message, AssistantMessage) else ()
                edits = [(call, written) for call in calls for written in written_by(call)]
                if edits and (made_in := sessions.holding(store, reply.id)):
                    found += [EditCall(made_in[0], reply, *edit) for edit in edits]
    return sorted(found, key=lambda edit: edit.reply.timestamp)


def is_for(edit: EditCall, root: Path, path: str) -> bool:
    """The session may have run in another copy of the project, and in any of its folders."""
    cwd = PurePosixPath(edit.session.cwd or root)
    file = posixpath.normpath(cwd / edit.written.path)
    return any(file == str(top / path) for top in (root, cwd, *cwd.parents))


def matches(steps: StepReader, edits: Sequence[EditCall], texts: Sequence[bytes]) -> dict[int, list[Match]]:
    """For each position in a file, the calls that could have written the line there, the likeliest last."""
    found: dict[int, list[Match]] = defaultdict(list)
    for edit in edits:
        if (positions := list(_positions(edit.written, texts))) and (result := _success(steps, edit)):
            for position, is_fragment in positions:
                # Whoever writes a whole file again repeats most of it.
                rank = 0 if edit.written.replaced is None else len(found[position])
                found[position].insert(rank, Match(edit, result, is_fragment))
    return found


def encoded(text: str | None) -> list[bytes]:
    return lines_of(well_formed(text or "").encode())


def _positions(written: Written, texts: Sequence[bytes]) -> Iterator[tuple[int, bool]]:
    new, old = encoded(written.text), set(encoded(written.replaced))
    whole = {own: position for run in common_runs(new, texts) for own, position in run}
    yield from ((position, False) for own, position in whole.items() if new[own] not in old)
    # A passage may begin or end in the middle of a line.
    for own in {0, len(new) - 1} - whole.keys() if new and written.replaced else ():
        if new[own] not in old and weight(fragment := new[own].strip()) >= _LEAST_FRAGMENT:
            pattern = re.compile(rb"(?<!\w)%b(?!\w)" % re.escape(fragment))
            holders = [position for position, text in enumerate(texts) if fragment in text and pattern.search(text)]
            if len(holders) == 1:
                yield holders[0], texts[holders[0]].strip() != fragment


def _success(steps: StepReader, edit: EditCall) -> Node | None:
    for node in steps.results(edit.reply.id):
        if isinstance(result := node.message, ToolResultMessage) and result.call_id == edit.call.id:
            return None if result.is_error else node
    return None
