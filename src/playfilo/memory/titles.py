"""Titles that tell sessions apart. A fork begins as its parent did, and many sessions begin with the same command."""

import re
from collections import Counter
from collections.abc import Sequence

from playfilo.history.describe import preview
from playfilo.history.nodes import short
from playfilo.history.notes import is_instruction
from playfilo.store import graph, review, sessions
from playfilo.store.base import Store
from playfilo.store.sessions import SessionInfo
from playfilo.text import one_line

_BARE_COMMAND = re.compile(r"/[\w:.-]+")
_LOOKED_AT = 5


def titles(store: Store, listed: Sequence[SessionInfo], limit: int) -> dict[str, str]:
    """By session id, of at most `limit` characters. Those that would still be the same are numbered, oldest first."""
    found, seen = {}, Counter[str]()
    for session in sorted(listed, key=lambda each: (each.created, each.id)):
        title = title_of(store, session, limit)
        seen[title] += 1
        number = f" ({seen[title]})" * (seen[title] > 1)
        found[session.id] = one_line(title, limit - len(number)) + number
    return found


def title_of(store: Store, session: SessionInfo, limit: int) -> str:
    """The name that it was given, or else the first words that are its own."""
    if session.name and not _has_parents_name(store, session):
        return one_line(session.name, limit)
    first = session.title or "(no prompt)"
    if not (session.start or _BARE_COMMAND.fullmatch(first)):
        return one_line(first, limit)
    prompts = graph.nodes(store, review.first_own(store, session.id, "user", _LOOKED_AT))
    said = [preview(node, limit) for node in prompts if is_instruction(node)]
    if telling := next((words for words in said if words and not _BARE_COMMAND.fullmatch(words)), None):
        return telling
    if not said:
        return one_line(f"Fork at {short(session.start)}: {session.name or first}" if session.start else first, limit)
    replies = graph.nodes(store, review.first_own(store, session.id, "assistant", _LOOKED_AT))
    answer = next((node.message.text for node in replies if node.message and node.message.text.strip()), None)
    return one_line(f"{said[0]}: {answer}" if answer else said[0], limit)


def _has_parents_name(store: Store, session: SessionInfo) -> bool:
    makers = sessions.holding(store, session.start)[:1] if session.start else []
    return any(maker.id != session.id and maker.name == session.name for maker in makers)
