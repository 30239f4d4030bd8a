"""The JSON records of a session file, streamed, and what every reader must supply for them: ids and times."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from itertools import islice
from json import JSONDecodeError
from pathlib import Path

from playfilo.formats.parsing import lines
from playfilo.formats.source import Report
from playfilo.history.entries import epoch_ms
from playfilo.history.jsontext import JsonObject, dumps, loads

EPOCH = "1970-01-01T00:00:00.000Z"


@dataclass(frozen=True, slots=True)
class Record:
    data: JsonObject
    position: int
    """Among the records, from 0. Deleting a blank or damaged line changes no id."""
    time: str
    """Its own if that is usable, else its predecessor's."""

    @property
    def made_id(self) -> str:
        return made_id(self.position, self.data)


def read_records(path: Path, report: Report, time: str = EPOCH, limit: int | None = None) -> Iterator[Record]:
    """Up to `limit` lines. `time` stands for the predecessor of the first record."""
    position = 0
    for number, line in enumerate(islice(lines.read_lines(path), limit), 1):
        if line is not None and (not line or line.isspace()):
            continue
        try:
            data = _parse(line)
        except ValueError as error:
            report(f"{path}:{number}: {error}")
            continue
        if epoch_ms(data.get("timestamp")) is not None:
            time = data["timestamp"]
        yield Record(data, position, time)
        position += 1


def made_id(*facts: object) -> str:
    return sha256(dumps(facts).encode()).hexdigest()[:16]


def _parse(line: bytes | None) -> JsonObject:
    if line is None:
        raise ValueError(f"the line is longer than the limit of {lines.MAX_LINE_BYTES // 2**20} MiB")
    try:
        data = loads(line.decode())
    except (UnicodeDecodeError, JSONDecodeError) as error:
        cause = "is not UTF-8 text" if isinstance(error, UnicodeDecodeError) else "is not valid JSON"
        raise ValueError(f"the line {cause}" + ("" if line.endswith(b"\n") else ", and may be cut off")) from None
    if not isinstance(data, dict):
        raise ValueError("the line is not a JSON object")
    return data
