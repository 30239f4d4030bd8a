"""What a compaction folds, and the part of its summary that we write ourselves rather than trust a model with."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from playfilo.history.branch_facts import answered_calls
from playfilo.history.context import Shown
from playfilo.history.entries import as_list, as_object
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage, UserMessage
from playfilo.history.nodes import Node, short
from playfilo.history.notes import (
    MAX_LISTED,
    Quote,
    carried_quotes,
    carryover,
    is_instruction,
    is_note,
    quote_of,
    render_quotes,
    within,
)
from playfilo.history.plan import Plan, plan_text
from playfilo.history.tokens import message_tokens

RECORD = "\n\n## Record\n"

_FILE_KEYS = {"read": "readFiles", "write": "modifiedFiles", "edit": "modifiedFiles"}


@dataclass(frozen=True)
class Ledger:
    text: str
    details: JsonObject
    """What the next compaction carries on from."""


def first_kept(shown: Sequence[Shown], keep: int, last_turn: int) -> int:
    """The index at which the kept tail starts, never between a call and its result.

    The tail has up to `keep` tokens, or is the last turn alone if that has up to `last_turn`. Else nothing is kept.
    """
    cut, tokens = len(shown), 0
    for index in range(len(shown) - 1, int(shown[0].node.kind == "compaction"), -1):
        tokens += message_tokens(shown[index].message)
        if tokens > (last_turn if cut == len(shown) else keep):
            break
        message = shown[index].message
        if isinstance(message, UserMessage) or (isinstance(message, AssistantMessage) and not message.failed):
            cut = index
    return cut


def ledger(shown: Sequence[Shown], cut: int, budget: int, plan: Plan = ()) -> Ledger:
    """The user's words, the plan, files and node ids of what is folded, in about `budget` characters."""
    folded = shown[:cut]
    nodes = [node for node, _ in reversed(folded)]
    earlier = as_object(nodes[-1].entry.get("details")) if nodes[-1].kind == "compaction" else {}
    notes = [*(Quote(short(node.id), carryover(node)) for node in nodes if is_note(node)), *quoted_notes(nodes[-1])]
    # Only a note that nothing has followed is still where the work stands. The summary has the gist of the others.
    is_current = _note_is_the_last_word(shown, cut)
    notes = within(notes[:1], budget // 2 * is_current) + within(notes[1:], 0)
    budget -= sum(len(note.text) for note in notes)
    said = list(
        {quote.node: quote for quote in [*_instructions(nodes), *_quotes(earlier.get("instructions"))]}.values()
    )
    task = within(said[-1:], budget // 3 if said[:-1] else budget)  # The oldest is most often the task itself.
    said = within(said[:-1], budget - sum(len(quote.text) for quote in task)) + task
    listed = min(MAX_LISTED, max(budget // 100, 10))
    said, notes, files = _bounded(said, listed), _bounded(notes, listed), _files(folded, earlier, listed)
    sections = {
        "The user's messages, newest first. They still hold:": render_quotes(said, "user_message"),
        "Notes from jumps that are done, newest first:": render_quotes(notes, "jump_note"),
        "Your plan:": plan_text(plan),
        "Files changed:": "\n".join(files["modifiedFiles"]),
        "Files read:": "\n".join(name for name in files["readFiles"] if name not in files["modifiedFiles"]),
    }
    span = f"Nodes [{short(nodes[-1].id)}] to [{short(nodes[0].id)}] were folded. Your memory tools still read them."
    if cut == len(shown) and not isinstance(folded[-1].message, AssistantMessage):
        span += " The last of them were too large for your window, and you never saw them whole. Read less at a time."
    text = "\n\n".join([span, *(f"{heading}\n{body}" for heading, body in sections.items() if body)])
    return Ledger(RECORD + text, files | {"instructions": [*map(list, said)], "notes": [*map(list, notes)]})


def quoted_notes(node: Node) -> list[Quote]:
    """Those in a compaction's record."""
    return _quotes(as_object(node.entry.get("details")).get("notes")) if node.kind == "compaction" else []


def _note_is_the_last_word(shown: Sequence[Shown], cut: int) -> bool:
    last = max((index for index, (node, _) in enumerate(shown) if node.kind == "user"), default=None)
    return last is None or (last < cut and is_note(shown[last].node))


def _instructions(newest_first: Sequence[Node]) -> Iterator[Quote]:
    for node in newest_first:
        yield from [quote_of(node)] if is_instruction(node) else carried_quotes(node)


def _bounded(quotes: list[Quote], listed: int) -> list[Quote]:
    dropped = set([quote for quote in quotes if not quote.text][listed:])
    return [quote for quote in quotes if quote not in dropped]


def _quotes(stored: object) -> list[Quote]:
    return [Quote(str(pair[0]), str(pair[1])) for pair in as_list(stored) if len(as_list(pair)) == 2]


def _files(folded: Sequence[Shown], earlier: JsonObject, listed: int) -> dict[str, list[str]]:
    found = {key: [str(name) for name in as_list(earlier.get(key))] for key in _FILE_KEYS.values()}
    for call, _, failed in answered_calls(node for node, _ in folded):
        if call.name in _FILE_KEYS and not failed and isinstance(path := call.arguments.get("path"), str):
            found[_FILE_KEYS[call.name]].append(path[:300])
    return {key: list(dict.fromkeys(reversed(names)))[:listed][::-1] for key, names in found.items()}
