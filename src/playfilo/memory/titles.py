"""Titles that tell sessions apart. A fork begins as its parent did, and many sessions begin with the same command."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from playfilo.history.describe import preview
from playfilo.history.nodes import Node, short
from playfilo.history.notes import is_instruction
from playfilo.store import graph, review, sessions
from playfilo.store.base import Store
from playfilo.store.sessions import SessionInfo
from playfilo.text import one_line

_BARE_COMMAND = re.compile(r"/[\w:.-]+")
_SKILL_OPENING = '<skill name="'
_SKILL = re.compile(rf'{_SKILL_OPENING}([^"\n]*)".*?\n</skill>(.*)', re.DOTALL)
_LOOKED_AT = 5


def titles(store: Store, listed: Sequence[SessionInfo], limit: int) -> dict[str, str]:
    """By session id, of at most `limit` characters.

    Sessions that began alike, as with `/init` or a template, also say how they went on. Failing that they are numbered.
    """
    alike = defaultdict(list)
    for session in sorted(listed, key=lambda each: (each.created, each.id)):
        alike[title_of(store, session, limit)].append(session)
    found, seen = {}, Counter[str]()
    for shared, group in alike.items():
        sequels = [_sequel(store, each, limit) for each in group] if group[1:] else [""]
        for session, sequel in zip(group, sequels, strict=True):
            is_telling = sequel and len(set(sequels)) > 1 and not session.name
            title = one_line(f"{one_line(shared, limit // 2)} · {sequel}", limit) if is_telling else shared
            seen[title] += 1
            number = f" ({seen[title]})" * (seen[title] > 1)
            found[session.id] = one_line(title, limit - len(number)) + number
    return found


def title_of(store: Store, session: SessionInfo, limit: int) -> str:
    """The name that it was given, or else the first words that are its own."""
    if session.name and not _has_parents_name(store, session):
        return one_line(session.name, limit)
    first = session.title or "(no prompt)"
    if not (session.start or _BARE_COMMAND.fullmatch(first) or first.startswith(_SKILL_OPENING)):
        return one_line(first, limit)
    said = _prompts(store, session, limit)
    if telling := next((words for words in said if words and not _BARE_COMMAND.fullmatch(words)), None):
        return telling
    if not said:
        return one_line(f"Fork at {short(session.start)}: {session.name or first}" if session.start else first, limit)
    answer = _answer(store, session)
    return one_line(f"{said[0]}: {answer}" if answer else said[0], limit)


def _sequel(store: Store, session: SessionInfo, limit: int) -> str:
    """Its second prompt, or else its first answer."""
    said = _prompts(store, session, limit)
    return said[1] if said[1:] else one_line(_answer(store, session), limit)


def _prompts(store: Store, session: SessionInfo, limit: int) -> list[str]:
    nodes = graph.nodes(store, review.first_own(store, session.id, "user", _LOOKED_AT))
    return [_as_typed(node, limit) for node in nodes if is_instruction(node)]


def _as_typed(prompt: Node, limit: int) -> str:
    skill = _SKILL.match(prompt.message.text) if prompt.message else None
    return one_line(f"/skill:{skill[1]} {skill[2]}", limit) if skill else preview(prompt, limit)


def _answer(store: Store, session: SessionInfo) -> str:
    replies = graph.nodes(store, review.first_own(store, session.id, "assistant", _LOOKED_AT))
    return next((node.message.text for node in replies if node.message and node.message.text.strip()), "")


def _has_parents_name(store: Store, session: SessionInfo) -> bool:
    makers = sessions.holding(store, session.start)[:1] if session.start else []
    return any(maker.id != session.id and maker.name == session.name for maker in makers)
