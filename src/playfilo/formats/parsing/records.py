"""The JSON records of a session file, streamed, and what every reader must supply for them: ids and times."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import islice
from json import JSONDecodeError, JSONDecoder
from pathlib import Path

from playfilo.formats.parsing import lines
from playfilo.formats.source import NotASession, Report
from playfilo.history.entries import epoch_ms
from playfilo.history.jsontext import JsonObject, dumps, loads

EPOCH = "1970-01-01T00:00:00.000Z"

_FIRST_KEY = re.compile(r'\{"\w+"')
_PADDING = re.compile(r"[\s\0]*")
_MAX_GUESSES = 1000


@dataclass(frozen=True, slots=True)
class Record:
    data: JsonObject
    position: int
    """How many sound lines came before it. Deleting a blank or damaged line changes no id."""
    time: str
    """Its own if that is usable, else its predecessor's."""
    salvaged: int = 0
    """Its number, from 1, among the records that were taken out of damaged lines."""

    @property
    def made_id(self) -> str:
        return made_id(self.position, self.data, *filter(None, [self.salvaged]))

    def leaving(self, data: JsonObject) -> "Record":
        """With only what is left of it once a reader has taken what it converts."""
        return replace(self, data=data)


def read_records(path: Path, report: Report, time: str = EPOCH, limit: int | None = None) -> Iterator[Record]:
    """Up to `limit` lines. `time` stands for the predecessor of the first record."""
    return parse_records(islice(lines.read_lines(path), limit), str(path), report, time)


def parse_records(texts: Iterable[bytes | None], name: str, report: Report, time: str = EPOCH) -> Iterator[Record]:
    position = salvaged = 0
    for number, line in enumerate(texts, 1):
        if line is not None and (not line or line.isspace()):
            continue
        try:
            found, sound = [parse(line)], True
        except ValueError as error:
            (found, whole), sound = _salvage(line or b""), False
            if not whole:
                report(f"{name}:{number}: {error}")
        for data in found:
            if epoch_ms(data.get("timestamp")) is not None:
                time = data["timestamp"]
            salvaged += not sound
            yield Record(data, position, time, 0 if sound else salvaged)
        position += sound


def read_document(path: Path) -> JsonObject:
    """A file that is one JSON object."""
    text = bytearray()
    for line in lines.read_lines(path):
        if line is None or len(text) + len(line) > lines.MAX_DOCUMENT_BYTES:
            raise NotASession(f"{path} is larger than the limit of {lines.MAX_DOCUMENT_BYTES // 2**20} MiB.")
        text += line
    try:
        return parse(bytes(text) + b"\n", "the file")
    except ValueError as error:
        raise NotASession(f"{path}: {error}.") from None


def made_id(*facts: object) -> str:
    return sha256(dumps(facts).encode()).hexdigest()[:16]


def parse(line: bytes | None, what: str = "the line") -> JsonObject:
    if line is None:
        raise ValueError(f"{what} is longer than the limit of {lines.MAX_LINE_BYTES // 2**20} MiB")
    try:
        data = loads(line.decode())
    except (UnicodeDecodeError, JSONDecodeError) as error:
        cause = "is not UTF-8 text" if isinstance(error, UnicodeDecodeError) else "is not valid JSON"
        raise ValueError(f"{what} {cause}" + ("" if line.endswith(b"\n") else ", and may be cut off")) from None
    if not isinstance(data, dict):
        raise ValueError(f"{what} is not a JSON object")
    return data


def _salvage(line: bytes) -> tuple[list[JsonObject], bool]:
    """The records of a line that a crash left unfinished and a restart appended to, and whether that is all of it."""
    text, found = line.decode(errors="surrogateescape"), []

    def take(start: int) -> tuple[JsonObject, int]:
        end = JSONDecoder().raw_decode(text, start)[1]
        padding = _PADDING.match(text, end)
        return parse(text[start:end].encode()), padding.end() if padding else end

    at = len(text) - len(text.lstrip("\0 "))
    with suppress(ValueError, RecursionError):
        while at < len(text):
            data, at = take(at)
            found.append(data)
        return found, bool(found)
    # What follows a torn record opens as it does, has a time, and ends the line. An object inside it seldom does all.
    if opening := _FIRST_KEY.match(text, at):
        for guess in islice(re.compile(re.escape(opening[0])).finditer(text, at + 1), _MAX_GUESSES):
            with suppress(ValueError, RecursionError):
                data, end = take(guess.start())
                if end == len(text) and epoch_ms(data.get("timestamp")) is not None:
                    return [*found, data], False
    return found, False
