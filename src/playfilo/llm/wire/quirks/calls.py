"""Putting streamed calls together, however the server cut them up.

By the protocol, `index` says which call a piece belongs to, and the id and the name come once. Servers leave out the
index, keep it at 0 or count it up with each piece. They repeat the id and the name, change the id, or have none. They
send the arguments whole, all that there is so far, or once more at the end. So no one field is trusted.
"""

import re
from dataclasses import dataclass, field

from playfilo.history.entries import as_object, as_text
from playfilo.history.jsontext import JsonObject, dumps
from playfilo.llm.wire.parts import parsed

_TEMPLATE_MARKS = re.compile(r"^functions\.|<\|.*", re.DOTALL)


@dataclass(frozen=True)
class _Piece:
    index: object
    id: str
    name: str
    arguments: str


@dataclass
class _Call:
    index: object
    id: str = ""
    name: str = ""
    extras: JsonObject = field(default_factory=dict)
    sent: list[str] = field(default_factory=list)
    held: list[str] = field(default_factory=list)
    """Pieces that may turn out to replace what came before. Only the end of the stream tells."""
    size: int = 0
    announced: bool = False
    echo: bool = False
    """It may be no more than the previous call's name once again."""

    @property
    def arguments(self) -> str:
        sent = "".join(self.sent)
        joined = sent + "".join(self.held)
        if not self.held or _is_whole(joined):
            return joined
        others = (self.held[-1], joined.removeprefix("{}"), joined.removesuffix("{}"))
        return next((each for each in others if each.startswith(sent) and _is_whole(each)), joined)

    @property
    def whole(self) -> bool:
        last = (self.held or self.sent or [""])[-1].rstrip()
        return last[-1:] in ("}", "") and _is_whole(self.arguments)


class Calls:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._latest: _Call | None = None

    @property
    def unfinished(self) -> bool:
        return any(call.arguments.strip() and not call.whole for call in self._calls)

    def add(self, raw: JsonObject) -> list[JsonObject]:
        """What to pass on for one entry of `tool_calls`."""
        function = as_object(raw.get("function"))
        arguments = function.get("arguments") or ""
        piece = _Piece(
            raw.get("index"),
            str(raw.get("id") or ""),
            as_text(function.get("name")) or "",
            arguments if isinstance(arguments, str) else dumps(arguments),
        )
        call = self._nearest(piece)
        if call is None or _starts_another(piece, call):
            echo = call is not None and piece.name == call.name and piece.id in ("", call.id)
            self._calls.append(call := _Call(piece.index, echo=echo and piece.index in (None, self._calls[-1].index)))
        self._latest, call.id = call, call.id or piece.id
        call.extras |= {key: raw[key] for key in raw.keys() - {"index", "id", "type", "function"}}
        if not call.announced and not call.name.endswith(piece.name):
            call.name = piece.name if piece.name.startswith(call.name) else call.name + piece.name
        if not (text := piece.arguments):
            return []
        repeats = 0 < call.size <= len(text) and text.startswith("".join(call.sent))
        if call.held or repeats or not call.name or (text == "{}" and (not call.size or call.whole)):
            call.held.append(text)
            return []
        call.sent.append(text)
        call.size += len(text)
        # Calls run in the order in which they began, also where one has no arguments yet.
        earlier = [each for each in self._calls[: self._number(call)] if each.name and not each.announced]
        return [*(self._passed_on(each, "") for each in earlier if not each.echo), self._passed_on(call, text)]

    def rest(self) -> list[JsonObject]:
        """What was held back, at the end of the stream."""
        real = [call for call in self._calls if call.arguments or (call.name and not call.echo)]
        return [
            self._passed_on(call, call.arguments[call.size :])
            for call in real
            if call.held or call.extras or not call.announced
        ]

    def _nearest(self, piece: _Piece) -> _Call | None:
        with_id = [call for call in self._calls if piece.id and call.id == piece.id]
        with_index = [call for call in with_id or self._calls if piece.index is not None and call.index == piece.index]
        return next(reversed(with_index or with_id), self._latest)

    def _number(self, call: _Call) -> int:
        return next(number for number, each in enumerate(self._calls) if each is call)

    def _passed_on(self, call: _Call, arguments: str) -> JsonObject:
        entry: JsonObject = {**call.extras, "index": self._number(call), "function": {"arguments": arguments}}
        if not call.announced:
            entry |= {"id": call.id or None, "type": "function"}
            entry["function"]["name"] = _TEMPLATE_MARKS.sub("", call.name) or "unnamed"
        call.announced, call.extras = True, {}
        return entry


def _starts_another(piece: _Piece, call: _Call) -> bool:
    new_index = piece.index not in (None, call.index)
    new_id = bool(piece.id and call.id and piece.id != call.id)
    opens = piece.arguments.lstrip().startswith("{")
    if not piece.name:
        return (new_index and new_id) or ((new_index or new_id) and opens and call.whole)
    if not call.name:
        return new_index and new_id
    if piece.name != call.name:  # Before any arguments, it can be the rest of the name.
        return new_index or new_id or bool(call.size or call.held)
    if call.whole:
        if new_index or new_id:
            return opens or not piece.arguments
        return piece.arguments != call.arguments != "{}" and (opens or not piece.arguments)
    if new_index:
        return new_id or not piece.arguments
    return new_id and bool(call.size) and _is_whole(piece.arguments) and not piece.arguments.startswith(call.arguments)


def _is_whole(arguments: str) -> bool:
    return parsed(arguments, dict) is not None
