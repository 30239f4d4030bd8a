"""The tags, reminders and briefing that the extension adds to Pi's messages as it sends them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from playfilo.history.briefing import briefings
from playfilo.history.entries import as_object
from playfilo.history.jsontext import JsonObject
from playfilo.history.nodes import Node
from playfilo.history.reminders import reminders
from playfilo.history.tags import TAG_FIELD, stops, tag_field, tags
from playfilo.history.tokens import context_tokens
from playfilo.memory.briefing import briefing_text
from playfilo.memory.view import View


class Remark(NamedTuple):
    before: str
    after: str


class Remarks:
    """Pi writes its own entries, so what a tag says cannot be recorded there. It is worked out from the path, once."""

    def __init__(self) -> None:
        self._tagged: dict[str, Node] = {}

    def on(
        self, path: Sequence[Node], view: View | None, window: int, overhead: int, *, tagged: bool
    ) -> dict[str, Remark]:
        """By node id. Without a `view`, a briefing names no other session."""
        before = {message.id: briefing_text(briefing, view) for briefing, message in briefings(path)}
        after = tags(self._with_tags(path, window, overhead)) if tagged else {}
        return {node_id: Remark(before.get(node_id, ""), after.get(node_id, "")) for node_id in before | after}

    def _with_tags(self, path: Sequence[Node], window: int, overhead: int) -> list[Node]:
        untagged, so_far = {node.id for node in stops(path) if TAG_FIELD not in node.entry}, list[Node]()
        for node in path:
            if node.id in untagged and node.id not in self._tagged and node.message:
                tokens = context_tokens([*so_far, node], overhead)
                field = tag_field(tokens, window, reminders(so_far, node.message, tokens / window))
                self._tagged[node.id] = replace(node, entry=node.entry | field)
            so_far.append(self._tagged.get(node.id, node))
        return so_far


def for_the_extension(path: Sequence[Node], remarks: dict[str, Remark]) -> list[JsonObject]:
    """Each with the fields by which the extension knows its message, since Pi's messages have no id."""
    return [
        {key: as_object(node.entry.get("message")).get(key) for key in ("role", "timestamp", "toolCallId")}
        | remarks[node.id]._asdict()
        for node in path
        if node.id in remarks
    ]
