"""Hits as the model and the user read them."""

from collections.abc import Iterator

from playfilo.history.describe import archive, call_summary, full_text, speaker
from playfilo.history.entries import iso_time
from playfilo.history.nodes import Node, short
from playfilo.memory.departures import Departure
from playfilo.memory.search import Hit
from playfilo.memory.view import View
from playfilo.text import count, one_line

_CALL_LENGTH = 120
_NOTE_LENGTH = 240
_RESULT_END = 80


def describe_hits(view: View, query: str, hits: list[Hit], left_out: int = 0) -> str:
    """`left_out` counts the hits that the reader has in its context."""
    lines = list(_lines(view, hits))
    if left_out:
        lines.append(f"Left out: {count(left_out, 'hit')} that you have in your context already.")
    if not hits:
        lines.append("Nothing else was found." if left_out else "Nothing was found.")
    return archive(f"hits for {one_line(query, 80)!r}, best first", lines)


def _lines(view: View, hits: list[Hit]) -> Iterator[str]:
    """Nothing is told twice: a result that stands under its call, or a note."""
    snippets = {hit.node.id: hit.snippet for hit in hits}
    told: set[str] = set()
    for hit in hits:
        if hit.node.id in told and hit.call:
            continue
        yield _heading(view, hit)
        if hit.call:
            yield f"    → {call_summary(hit.call, _CALL_LENGTH)}"
            told.add(hit.node.id)
        yield f"    {hit.snippet}"
        for result in hit.results:
            text = "above" if result.id in told else snippets.get(result.id) or _both_ends(result)
            yield f"    ← [{short(result.id)}] {speaker(result)}: {text}"
            told.add(result.id)
        if hit.left and (note := hit.left.note_node):
            yield f"    Note [{short(note)}]: {'above' if note in told else one_line(hit.left.note, _NOTE_LENGTH)}"
            told.add(note)


def _heading(view: View, hit: Hit) -> str:
    facts = [f"[{short(hit.node.id)}] {iso_time(hit.node.timestamp)[:10]} {speaker(hit.node)}"]
    if hit.session:
        facts.append("this session" if hit.session == view.session_id else f"session {one_line(hit.session, 80)}")
    if hit.left:
        facts.append(_fate(hit.left))
    if not hit.direct:
        facts.append("beside a match")
    if hit.target and hit.target != hit.node.id:
        facts.append(f"to go on from here use [{short(hit.target)}]")
    return ", ".join(facts)


def _fate(left: Departure) -> str:
    if left.by == "jump":
        return "undone by a jump that restored the files" if left.restored else "jumped away from"
    return "undone by the user" if left.by == "rewind" else "on a branch that was left"


def _both_ends(result: Node) -> str:
    """A command's verdict is mostly at its end."""
    text = full_text(result).strip()
    if len(text) > 2 * _RESULT_END:
        text = f"{text[:_RESULT_END]} … {text[-_RESULT_END:]}"
    return one_line(text, 3 * _RESULT_END) or "(nothing)"
