"""Turning a stream of records into a tree of entries, with each reply in one piece and its results in a row.

The file may still be growing, and a later import skips the ids that it knows. So one rule holds however much of a file
is read: entries with the same id have the same content and the same ancestors. A reply that was read half finished
therefore gets another id when it is whole, and the half stays behind as a short side branch.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from playfilo.formats.parsing import unlinked
from playfilo.formats.parsing.records import Record, made_id
from playfilo.formats.parsing.unlinked import UnlinkedEntry
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage, Content, Text, Thinking, ToolCall, ToolResultMessage


@dataclass(eq=False, slots=True)
class Place:
    """A run of entries that a conversation can only go on from as a whole: a message and all that trails it."""

    first: str | None = None
    last: str | None = None


@dataclass
class Step:
    """A reply that may still grow, and what was recorded around it."""

    id: str
    record: Record
    """The last one that added to the reply."""
    reply: AssistantMessage
    """All but its content."""
    parts: list[Text | Thinking | ToolCall] = field(default_factory=list)
    records: list[JsonObject] = field(default_factory=list)
    trailing: list[UnlinkedEntry] = field(default_factory=list)
    messages: list[UnlinkedEntry] = field(default_factory=list)
    """They must wait for the results."""
    calls: set[str] = field(default_factory=set)
    answered: set[str] = field(default_factory=set)


class Thread:
    """One conversation. Finished entries are appended to `out`."""

    def __init__(self, out: list[JsonObject]) -> None:
        self.root = self.place = Place()
        self.step: Step | None = None
        self._out = out
        self._tool_names: dict[str, str] = {}

    def say(self, pending: UnlinkedEntry, under: Place | None = None) -> None:
        """Add a message that the conversation can branch at."""
        self._begin(under)
        self._emit(pending)

    def interject(self, pending: UnlinkedEntry, under: Place | None = None) -> None:
        """Add a message that may have arrived while tools were running."""
        if self.step and self.step.calls and under in (None, self.place):
            self.step.messages.append(pending)
        else:
            self.say(pending, under)

    def trail(self, pending: UnlinkedEntry) -> None:
        """Add an entry at the leaf, without starting a branch."""
        if self.step:
            self.step.trailing.append(pending)
        else:
            self._emit(pending)

    def begin_reply(self, record: Record, under: Place | None = None) -> Step:
        self._begin(under)
        self.step = Step("", record, AssistantMessage(()))
        return self.step

    def add_to_reply(
        self, step: Step, entry_id: str, record: Record, parts: Iterable[Text | Thinking | ToolCall]
    ) -> None:
        step.id, step.record = entry_id, record
        step.records.append(record.data)
        for part in parts:
            step.parts.append(part)
            if isinstance(part, ToolCall):
                step.calls.add(part.id)
                self._tool_names[part.id] = part.name

    def result(self, call_id: str, content: tuple[Content, ...], is_error: bool = False) -> ToolResultMessage:
        """The message that answers a call, which then counts as answered."""
        if self.step and call_id in self.step.calls:
            self.step.answered.add(call_id)
        return ToolResultMessage(call_id, self._tool_names.pop(call_id, "unknown"), content, is_error)

    def go_to(self, place: Place) -> None:
        self.close_step()
        self.place = place

    def close_step(self) -> None:
        step, self.step = self.step, None
        if step is None:
            return
        reply = replace(step.reply, content=tuple(step.parts))
        if step.calls and reply.stop_reason == "stop":
            reply = replace(reply, stop_reason="toolUse")
        newest = 0
        for pending in (unlinked.message(step.id, step.record, reply, step.records), *step.trailing, *step.messages):
            newest = max(newest, pending.record.position)
            # With less of the file, an entry that has been overtaken had other ancestors.
            overtaken = pending.record.position < newest
            self._emit(replace(pending, id=made_id(pending.id, self.place.last)) if overtaken else pending)

    def _begin(self, under: Place | None) -> None:
        self.close_step()
        self.place = Place(last=(under or self.place).last)

    def _emit(self, pending: UnlinkedEntry) -> None:
        place = self.place
        base = {"type": pending.kind, "id": pending.id, "parentId": place.last, "timestamp": pending.record.time}
        self._out.append(base | pending.fields)
        place.first, place.last = place.first or pending.id, pending.id
