"""Thinking that has only a closing tag, since the chat template put the opening one in the prompt."""

import re
from collections.abc import Callable
from dataclasses import replace

from playfilo.history.messages import AssistantMessage, Text, Thinking
from playfilo.llm.model import Delta

_TAG = "</think>"
# After a space, the tag is a word of a sentence, unless that sentence and the line both end there.
_CLOSING = re.compile(rf"(?<![ \t]){_TAG}|(?<=[.!?] ){_TAG}(?=\n)")
_OPENED_QUOTE = re.compile(r"""(?:(?:^|[\s(])["'*_]+|[(\[|/“‘])\Z""")
_FENCE = re.compile(r"^ *```", re.MULTILINE)


def split(text: str) -> tuple[str, str] | None:
    """The thinking and the answer, if the text is both."""
    for found in _CLOSING.finditer(text):
        before = text[: found.start()]
        if "<think>" in before:
            break
        if not _is_quoting(before):
            return before.strip(), text[found.end() :].lstrip()
    return None


def _is_quoting(before: str) -> bool:
    """Judged by the text before the tag alone, since no more has come while it streams."""
    line = before.rpartition("\n")[2]
    in_code = len(_FENCE.findall(before)) % 2 or line.replace("```", "").count("`") % 2
    return bool(in_code or _OPENED_QUOTE.search(line))


def with_thinking_apart(reply: AssistantMessage) -> AssistantMessage:
    first = reply.content[0] if reply.content else None
    if not (isinstance(first, Text) and (halves := split(first.text))):
        return reply
    parts = (Thinking(halves[0]), Text(halves[1]))
    return replace(reply, content=(*(part for part in parts if part.text), *reply.content[1:]))


class Unopened:
    """Sorts one reply's deltas. Until the tag comes, only the model's last reply can tell what they are."""

    def __init__(self, on_delta: Callable[[Delta], None], *, expected: bool) -> None:
        self.found = False
        """Whether there was thinking of this kind."""
        self._on_delta = on_delta
        self._expected = expected
        self._text = ""
        self._shown = 0
        self._open = True
        self._shift = 0

    def __call__(self, delta: Delta) -> None:
        if not self._open or delta.kind != "text":
            self.close()
            return self._on_delta(replace(delta, index=delta.index + self._shift))
        self._text += delta.text
        if _TAG in self._text[max(self._shown - len(_TAG), 0) :] and (halves := split(self._text)):
            self._open, self.found = False, bool(halves[0])
            self._show(self._text.rindex(_TAG, 0, len(self._text) - len(halves[1])))
            self._shift = int(self.found)
            return self._on_delta(Delta("text", self._shift, halves[1]))
        start = self._text.rfind("<", -len(_TAG))
        return self._show(start if start >= 0 and _TAG.startswith(self._text[start:]) else len(self._text))

    def close(self) -> None:
        """No tag came, so it was the answer after all."""
        if self._open and (rest := self._text[0 if self._expected else self._shown :]):
            self._shift = int(self._expected)
            self._on_delta(Delta("text", self._shift, rest))
        self._open = False

    def _show(self, end: int) -> None:
        if end > self._shown:
            self._on_delta(Delta("thinking" if self._expected else "text", 0, self._text[self._shown : end]))
            self._shown = end
