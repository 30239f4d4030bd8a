"""pydantic-ai's stream events as `Delta`s."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic_ai import messages as ai

from playfilo.history import jsontext
from playfilo.llm.model import Delta


class Deltas:
    def __init__(self) -> None:
        self._started: dict[int, Delta] = {}
        self._count = 0
        self._previous: ai.ModelResponsePart | None = None

    def of(self, event: ai.ModelResponseStreamEvent) -> Delta | None:
        match event:
            case ai.PartStartEvent(index=index, part=part) if index not in self._started:
                if first := self._start(part):
                    self._started[index] = first
                return first
            case ai.PartDeltaEvent(index=index, delta=change) if index in self._started:
                text = getattr(change, "content_delta", None) or _as_text(getattr(change, "args_delta", None))
                return replace(self._started[index], text=text) if text else None
        return None

    def _start(self, part: ai.ModelResponsePart) -> Delta | None:
        previous, self._previous = self._previous, part
        match part:
            case ai.ThinkingPart() if continues(previous, part):
                return Delta("thinking", self._count - 1, f"\n\n{part.content}")
            case ai.ThinkingPart():
                first = Delta("thinking", self._count, part.content)
            case ai.TextPart():
                first = Delta("text", self._count, part.content)
            case ai.ToolCallPart():
                first = Delta("toolcall", self._count, _as_text(part.args), part.tool_call_id, part.tool_name)
            case _:
                return None
        self._count += 1
        return first


def continues(previous: ai.ModelResponsePart | None, part: ai.ThinkingPart) -> bool:
    """Whether both are summaries of one reasoning item of the Responses API, which we keep as one part."""
    is_summary = not part.provider_details and (part.id or "").startswith("rs_")
    return is_summary and isinstance(previous, ai.ThinkingPart) and previous.id == part.id


def _as_text(arguments: str | Mapping[str, Any] | None) -> str:
    return jsontext.dumps(arguments) if isinstance(arguments, Mapping) else arguments or ""
