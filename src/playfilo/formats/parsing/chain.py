"""Linking entries for a program that writes each reply in one piece, but may rewrite or delete it later.

An entry's id is a hash of its parent's and of what it says. So what has changed since the last import becomes a
branch, and the rest is known again.
"""

from collections.abc import Iterator
from dataclasses import replace

from playfilo.formats.parsing import unlinked
from playfilo.formats.parsing.records import Record, made_id
from playfilo.formats.parsing.unlinked import UnlinkedEntry
from playfilo.history.entries import HEAD_MARKER
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage, Content, Message, ToolCall, ToolResultMessage


class Chain:
    """Each method gives an entry under `last`, which it then is. Set `last` to branch."""

    def __init__(self, origin: str) -> None:
        self.last: str | None = None
        self.unanswered: dict[str, str] = {}
        """The tool of each call that has no result yet."""
        self._origin = origin
        self._newest: str | None = None
        self._made: set[str] = set()

    def message(self, record: Record, said: Message) -> JsonObject:
        if isinstance(said, AssistantMessage):
            self.unanswered |= {part.id: part.name for part in said.content if isinstance(part, ToolCall)}
            if said.calls and said.stop_reason == "stop":
                said = replace(said, stop_reason="toolUse")
        return self._link(unlinked.message("", record, said))

    def result(self, record: Record, call_id: str, content: tuple[Content, ...], failed: bool) -> JsonObject:
        return self.message(
            record, ToolResultMessage(call_id, self.unanswered.pop(call_id, "unknown"), content, failed)
        )

    def error(self, record: Record, text: str) -> JsonObject:
        return self.message(record, AssistantMessage((), "error", error=text))

    def notice(self, record: Record, content: tuple[Content, ...]) -> JsonObject:
        return self._link(unlinked.notice("", record, self._origin, content))

    def compaction(self, record: Record, summary: str, tokens: int = 0, first_kept: str | None = None) -> JsonObject:
        entry = self._link(unlinked.compaction("", record, summary, tokens, first_kept))
        return entry | {"firstKeptEntryId": first_kept or entry["id"]}

    def title(self, record: Record, name: str) -> JsonObject:
        return self._link(unlinked.title("", record, name))

    def verbatim(self, record: Record) -> JsonObject:
        return self._link(unlinked.verbatim("", record, self._origin))

    def end(self, record: Record) -> Iterator[JsonObject]:
        """A session's head is its last entry, so one more is needed if that is on another branch."""
        if self.last != self._newest:
            yield self._link(UnlinkedEntry("", record, "custom", {"customType": HEAD_MARKER}))

    def _link(self, pending: UnlinkedEntry) -> JsonObject:
        # The leftovers are not hashed: a program may update its bookkeeping in an old message.
        said = {key: value for key, value in pending.fields.items() if key != "imported"}
        entry_id = made_id(self.last, pending.record.time, said)
        if entry_id in self._made:
            entry_id = made_id(entry_id, len(self._made))
        self._made.add(entry_id)
        entry = {"type": pending.kind, "id": entry_id, "parentId": self.last, "timestamp": pending.record.time}
        self.last = self._newest = entry_id
        return entry | pending.fields
