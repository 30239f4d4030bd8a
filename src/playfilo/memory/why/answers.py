"""What `why` and `blame` find."""

from dataclasses import dataclass, fields
from typing import Literal

from playfilo.history.entries import iso_time
from playfilo.history.jsontext import JsonObject

Author = Literal["model", "user", "unknown"]
Basis = Literal["record", "match", "before history", "no snapshots", "unfinished step", "brought in"]
"""Snapshots are a record, and the text of an edit is a match. The others say why the author is unknown."""


@dataclass(frozen=True, kw_only=True)
class Credit:
    """Who wrote something. Only a model's work has a node, a session and a prompt."""

    author: Author
    basis: Basis
    node: str | None = None
    """The step's last result, which has the change in `playfilo diff`. For a match, the result of the call."""
    session: str | None = None
    prompt: str | None = None
    prompt_node: str | None = None
    model: str | None = None
    time: int | None = None
    """Milliseconds since 1970: of the step, or else of the first snapshot that has the line."""

    def to_json(self) -> JsonObject:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        lists = {name: [item.to_json() for item in value] for name, value in values.items() if type(value) is tuple}
        return values | lists | {"time": None if self.time is None else iso_time(self.time)}


@dataclass(frozen=True, kw_only=True)
class LineVersion(Credit):
    text: str | None
    """`None` for an attempt that removed the line."""
    left_by: Literal["jump", "rewind"] | None = None
    """How the conversation left the step's branch, if it did."""
    note: str | None = None
    """That jump's."""


@dataclass(frozen=True, kw_only=True)
class Why(LineVersion):
    path: str
    """From the top of the work tree."""
    line: int
    written_in: str
    """The path that the file had then."""
    call: str | None = None
    said: str | None = None
    """The model's words with the step, or its last before it."""
    answer: str | None = None
    """How the model ended that request."""
    earlier: tuple[LineVersion, ...] = ()
    """Newest first, as are the attempts."""
    attempts: tuple[LineVersion, ...] = ()

    def __str__(self) -> str:
        from playfilo.memory.why.wording import describe_line

        return "\n".join(describe_line(self))


@dataclass(frozen=True, kw_only=True)
class Work(Credit):
    """What the steps for one prompt did in a commit. `node` is the last of them."""

    files: list[str]
    added: int
    removed: int
    """Lines, not counting those that were replaced."""


@dataclass(frozen=True)
class CommitStory:
    commit: str
    subject: str
    work: tuple[Work, ...]
    """Oldest first."""
    other_lines: int
    """Added lines that are no model's."""

    def to_json(self) -> JsonObject:
        work = [each.to_json() for each in self.work]
        return {"commit": self.commit, "subject": self.subject, "work": work, "other_lines": self.other_lines}


@dataclass(frozen=True)
class Blame:
    path: str
    lines: tuple[tuple[str, Credit], ...]

    def to_json(self) -> list[JsonObject]:
        numbered = enumerate(self.lines, 1)
        return [{"line": number, "text": text, **credit.to_json()} for number, (text, credit) in numbered]
