"""`python -m bench.search_quality` prints how often search finds the turn that answers a question.

Ranking was tuned on the odd conversations, so the even ones are the test.
"""

import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bench.harness import messages
from playfilo.formats.source import Source
from playfilo.history.entries import message_json
from playfilo.history.messages import AssistantMessage, Text, ToolResultMessage, UserMessage
from playfilo.memory.search import search
from playfilo.memory.search.query import STOP_WORDS
from playfilo.memory.view import View
from playfilo.store.opening import memory_store
from playfilo.transfer.ingest import ingest

Ranker = Callable[[str], list[int]]
"""The numbers of the ten best turns for a question."""

_OTHER_SESSIONS, _OTHER_TURNS = 40, 25
_NEIGHBOURS = {-2: 0.25, -1: 0.5, 1: 0.5, 2: 0.25}


class Turn(NamedTuple):
    session: int
    speaker: str
    text: str
    questions: list[str]


def read_turns() -> list[Turn]:
    """The conversations, then a thousand turns of Python's manual and library to get lost in."""
    turns: list[Turn] = []
    session = 0
    for line in (Path(__file__).parent / "data" / "conversations.txt").read_text("utf-8").splitlines():
        mark, _, text = line.partition(" ")
        if mark == "=":
            session += 1
        elif mark == "?":
            turns[-1].questions.append(text)
        elif mark in ("U", "A", "T"):
            turns.append(Turn(session, mark, text, []))
    for number, text in enumerate(islice(messages(), _OTHER_SESSIONS * _OTHER_TURNS)):
        speaker, length = (("U", 100), ("T", 1024), ("A", 250))[number % 3]
        turns.append(Turn(session + 1 + number // _OTHER_TURNS, speaker, text[:length], []))
    return turns


def playfilo(turns: Sequence[Turn]) -> Ranker:
    store = memory_store()
    for session in dict.fromkeys(turn.session for turn in turns):
        header = {"type": "session", "version": 3, "id": str(session), "cwd": "/bench"}
        ingest(store, Source(Path("/bench.jsonl"), "pi", header, _entries(turns, session)))
    view = View(store, "/bench", None, None)
    return lambda question: [int(hit.node.entry_id) for hit in search(view, question)]


def bm25(turns: Sequence[Turn], *, stem: bool = False, stop: bool = False, neighbours: bool = False) -> Ranker:
    """SQLite's own ranking of any of the question's words."""
    index = sqlite3.connect(":memory:")
    index.execute(f"CREATE VIRTUAL TABLE turns USING fts5(text, tokenize='{'porter ' * stem}unicode61')")
    index.executemany("INSERT INTO turns (rowid, text) VALUES (?, ?)", enumerate(turn.text for turn in turns))

    def best(question: str) -> list[int]:
        words = [f'"{word}"' for word in re.findall(r"\w+", question.lower()) if not (stop and word in STOP_WORDS)]
        scores: Counter[int] = Counter()
        for number, score in index.execute("SELECT rowid, -rank FROM turns(?)", [" OR ".join(words)]):
            for offset, part in ({0: 1.0} | (_NEIGHBOURS if neighbours else {})).items():
                if 0 <= number + offset < len(turns) and turns[number + offset].session == turns[number].session:
                    scores[number + offset] += part * score
        return [number for number, _ in scores.most_common(10)]

    return best


def measure(ranker: Ranker, turns: Sequence[Turn], half: int) -> tuple[int, float, float, float]:
    """How many questions, the parts answered first and in the top ten, and the mean reciprocal rank."""
    asked = [(n, ranker(q)) for n, turn in enumerate(turns) if turn.session % 2 == half for q in turn.questions]
    ranks = [found.index(number) + 1 for number, found in asked if number in found]
    return len(asked), ranks.count(1) / len(asked), len(ranks) / len(asked), sum(1 / r for r in ranks) / len(asked)


def _entries(turns: Sequence[Turn], session: int) -> Iterator[dict[str, object]]:
    parent = None
    for number, turn in enumerate(turns):
        if turn.session == session:
            text = (Text(turn.text),)
            said = {"U": UserMessage(text), "A": AssistantMessage(text), "T": ToolResultMessage("call", "bash", text)}
            message = message_json(said[turn.speaker], 0)
            yield {"type": "message", "id": str(number), "parentId": parent, "message": message}
            parent = str(number)


def main() -> None:
    turns = read_turns()
    ladder = {
        "Plain BM25": bm25(turns),
        "with stemming": bm25(turns, stem=True),
        "and without stop words": bm25(turns, stem=True, stop=True),
        "and with neighbours": bm25(turns, stem=True, stop=True, neighbours=True),
        "Playfilo": playfilo(turns),
    }
    print("| Ranking | Half | Questions | First | In the top ten | MRR |\n|---|---|---|---|---|---|")
    for half, purpose in ((1, "tuning"), (0, "test")):
        for name, ranker in ladder.items():
            asked, first, top_ten, reciprocal = measure(ranker, turns, half)
            print(f"| {name} | {purpose} | {asked} | {first:.0%} | {top_ten:.0%} | {reciprocal:.2f} |")


if __name__ == "__main__":
    main()
