"""aider's history: one Markdown file for each project, with a heading for each time that it was started.

aider has no tools. Its edits are blocks in a reply's text, and each that it says it applied becomes a call.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile
from pathlib import Path

from playfilo.formats.edits import hunk_sides
from playfilo.formats.parsing.chain import Chain
from playfilo.formats.parsing.lines import read_lines
from playfilo.formats.parsing.records import EPOCH, Record, made_id
from playfilo.formats.parsing.unlinked import time_of
from playfilo.formats.readers import pi
from playfilo.formats.source import Report, Source
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage, Text, ToolCall, UserMessage

ORIGIN = "aider"
FILE_NAME = ".aider.chat.history.md"

_START = "# aider chat started at "
_COMMAND = re.compile(r"/(?!(ask|code|architect)\s)[a-z-]+(\s|$)|!|<blank>$")
_MODEL = re.compile(r"^(?:Main model|Models?): (\S+)", re.MULTILINE)
_APPLIED = re.compile(r"^Applied edit to (.+)", re.MULTILINE)
_MARKER = re.compile(r"<{5,9} SEARCH>?|={5,9}|>{5,9} REPLACE")


def history_folder(cwd: Path) -> Path:
    return next((folder for folder in (cwd, *cwd.parents) if (folder / ".git").exists()), cwd)


def recognises(path: Path, record: Record) -> bool:
    return str(record.data.get("heading")).startswith(_START)


def read(path: Path, first: Record, report: Report) -> Iterator[Source]:
    for started, lines in _runs(path, report):
        turns, time = list(_turns(lines)), time_of(started, EPOCH)
        if prompt := next((text for speaker, text in turns if speaker == "user" and not _COMMAND.match(text)), None):
            header = pi.header(f"aider-{made_id(started, prompt)}", time, str(path.absolute().parent), None)
            yield Source(path, ORIGIN, header, _entries(turns, Record({}, 0, time)))


def _runs(path: Path, report: Report) -> Iterator[tuple[str, list[str]]]:
    started, lines = "", list[str]()
    for number, raw in enumerate(read_lines(path), 1):
        if raw is None:
            report(f"{path}:{number}: the line is too long")
        elif (line := raw.decode(errors="replace").rstrip("\r\n")).startswith(_START):
            yield started, lines
            started, lines = line.removeprefix(_START).strip(), []
        else:
            lines.append(line)
    yield started, lines


def _turns(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Who spoke (`user`, `aider` or `model`), and what."""
    for speaker, said in groupby(_attributed(lines), lambda pair: pair[0]):
        if text := "\n".join(line for _, line in said).strip():
            yield speaker, text


def _attributed(lines: list[str]) -> Iterator[tuple[str, str]]:
    # A reply may have quotes and headings too. aider's own end in two spaces, unless an editor has trimmed them all.
    trimmed = not any(line.endswith("  ") for line in lines if line.startswith(("#### ", "> ")))
    fenced = False
    for _, group in groupby(lines, lambda line: not line.strip()):
        paragraph = list(group)
        marked = paragraph[0].startswith(("#### ", ">")) and paragraph[-1].endswith("  ")
        for line in paragraph:
            own = marked or (trimmed and not fenced and line.startswith(("#### ", "> ")))
            fenced ^= not own and line.startswith("```")
            if own and line.startswith("####"):
                yield "user", line[5:].rstrip()
            else:
                yield ("aider", line.removeprefix(">").removeprefix(" ").rstrip()) if own else ("model", line)


def _entries(turns: list[tuple[str, str]], record: Record) -> Iterator[JsonObject]:
    chain, model = Chain(ORIGIN), None
    for (speaker, text), (follower, following) in zip(turns, [*turns[1:], ("", "")], strict=True):
        if speaker == "model":
            edits = _edits(text.split("\n"), _APPLIED.findall(following) if follower == "aider" else [])
            calls = [ToolCall(made_id(chain.last, index), *edit) for index, edit in enumerate(edits)]
            yield chain.message(record, AssistantMessage((Text(text), *calls), model=model))
            for call in calls:
                yield chain.result(record, call.id, (Text(f"Applied edit to {call.arguments['path']}"),), False)
        elif speaker == "user" and text in ("/clear", "/reset"):
            yield chain.compaction(record, "The conversation was cleared here.")
        elif speaker == "user" and not _COMMAND.match(text):
            yield chain.message(record, UserMessage((Text(text),)))
        else:
            model = next(iter(_MODEL.findall(text)), model)
            yield chain.verbatim(record.leaving({speaker: text}))


def _edits(lines: list[str], applied: list[str]) -> Iterator[tuple[str, JsonObject]]:
    """In the formats `diff`, `diff-fenced`, `whole` and `udiff`. A block belongs to the file named last before it."""
    path, rest = applied[0] if len(applied) == 1 else None, iter(lines)
    searches, named = any(map(_is_marker, lines)), False
    for line in rest:
        if searches and line.startswith("<") and _is_marker(line):
            old, new = (_text(takewhile(lambda line: not _is_marker(line), rest)) for _ in range(2))
            if path:
                yield "edit", {"path": path, "oldText": old, "newText": new}
        elif not searches and line.startswith("```"):
            block = _text(iter(rest.__next__, line[: len(line) - len(line.lstrip("`"))]))
            if named:
                yield "write", {"path": path, "content": block}
            elif line.endswith("diff"):
                yield from _hunks(block, applied)
        name = line.strip().strip("#*`: ")
        if named := name in applied:
            path = name
        elif searches and re.fullmatch(r"[\w./-]+\.\w+", name):
            path = next((each for each in applied if each.endswith(f"/{name}")), None)


def _hunks(diff: str, applied: list[str]) -> Iterator[tuple[str, JsonObject]]:
    pieces = re.split(r"(?m)^--- .*\n\+\+\+ (?:b/)?(.*)\n", diff)
    for path, body in zip(pieces[1::2], pieces[2::2], strict=True):
        for old, new in map(hunk_sides, filter(None, re.split(r"(?m)^@@.*\n", body)) if path in applied else ()):
            yield "edit", {"path": path, "oldText": old, "newText": new}


def _is_marker(line: str) -> bool:
    return bool(_MARKER.fullmatch(line.strip()))


def _text(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
