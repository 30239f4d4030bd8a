"""The lines that an export keeps out of its diffs: those that someone else wrote and its transcript lacks.

Lines are compared by their text without the space around it, so one is still known when it has been indented, copied or
moved to another file.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

from playfilo.config import Config
from playfilo.history.jsontext import JsonObject
from playfilo.text import count
from playfilo.travel.ledger import Work
from playfilo.travel.timeline import Span
from playfilo.workspace.blame import commits_of, is_binary
from playfilo.workspace.snapshot_store import SnapshotStore

_MARK = "⋯"
_WORD = re.compile(r"\w+")
_ADDED_LINE = re.compile(r"(?m)^\+(.*)")
_HUNK_TITLE = re.compile(r"(?m)^(@@ .*? @@).*")  # It quotes a line from further up.
_SPANS_AT_ONCE = 200


def withheld_lines(config: Config, own: Sequence[Work], others: Sequence[Span], transcript: Iterable[str]) -> set[str]:
    """`own` is in the order of time."""
    if not (own and others):
        return set()
    snapshot_store = SnapshotStore.of_snapshot(config, own[0].ends[0])
    lines, edits = set[str](), []
    for before, after in _lines_around(snapshot_store, own):
        lines |= before | after
        edits.append((before - after, after - before))
    if not (withheld := lines.intersection(_added_lines(snapshot_store, others))):
        return withheld
    unseen = _missing_from(transcript, lines)
    withheld &= unseen
    for removed, added in edits:  # What `sed` or a formatter makes of such a line is still that line.
        words = {word for line in removed & withheld for word in _WORD.findall(line)}
        withheld |= {line for line in added & unseen if not words.isdisjoint(_WORD.findall(line))}
    return withheld


def without_lines(file: JsonObject, withheld: Collection[str]) -> JsonObject:
    """A mark takes each one's place, so that the numbers of the other lines hold."""
    lines = _HUNK_TITLE.sub(r"\1", file["patch"]).split("\n")
    places = [place for place, line in enumerate(lines) if line[1:].removesuffix("␍").strip() in withheld]
    for place in places:
        lines[place] = lines[place][0] + _MARK
    note = f"{_MARK} stands for {count(len(places), 'line')} that others wrote, which this export leaves out."
    return file | {"patch": "\n".join(lines), "notes": file["notes"] + [note] * bool(places)}


def _lines_around(snapshot_store: SnapshotStore, works: Sequence[Work]) -> Iterator[tuple[set[str], set[str]]]:
    """For each work, the lines that its files had before it and after it."""
    olds = [[change.old.blob for change in work.changes if change.old] for work in works]
    news = [[change.new.blob for change in work.changes if change.new] for work in works]
    old_files, new_files = (snapshot_store.objects(blob for blobs in side for blob in blobs) for side in (olds, news))
    for old, new in zip(olds, news, strict=True):
        yield _lines_of(islice(old_files, len(old))), _lines_of(islice(new_files, len(new)))


def _lines_of(objects: Iterable[tuple[str, str, bytes]]) -> set[str]:
    """Those with a word in them."""
    texts = (content.decode(errors="replace") for _, _, content in objects if not is_binary(content))
    return {line.strip() for text in texts for line in text.split("\n") if _WORD.search(line)}


def _added_lines(snapshot_store: SnapshotStore, spans: Sequence[Span]) -> Iterator[str]:
    for start in range(0, len(spans), _SPANS_AT_ONCE):
        pairs = [span.ends for span in spans[start : start + _SPANS_AT_ONCE]]
        commits = commits_of(snapshot_store, {snapshot for pair in pairs for snapshot in pair})
        asked = "".join(f"{commits[new]} {commits[old]}\n" for old, new in pairs if {old, new} <= commits.keys())
        patches = snapshot_store.git("diff-tree", "-r", "-M", "--unified=0", "--stdin", stdin=asked.encode())
        yield from map(str.strip, _ADDED_LINE.findall(patches.decode(errors="replace")))


def _missing_from(texts: Iterable[str], lines: Iterable[str]) -> set[str]:
    """A line is looked for only in the texts that have its longest word."""
    by_word = defaultdict(list)
    for line in lines:
        by_word[max(_WORD.findall(line), key=len)].append(line)
    for text in texts:
        for word in by_word.keys() & _WORD.findall(text):
            by_word[word] = [line for line in by_word[word] if line not in text]
    return {line for missing in by_word.values() for line in missing}
