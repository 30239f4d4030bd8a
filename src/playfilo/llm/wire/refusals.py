"""Telling from a server's own words that the prompt is too long, or that it will not have an image.

No list of wordings is whole. These patterns look for the sense, and where that is unclear the request decides.
"""

import math
import re
from dataclasses import dataclass

from playfilo.history.jsontext import dumps
from playfilo.history.messages import AssistantMessage, Image
from playfilo.history.tokens import message_tokens, text_tokens
from playfilo.llm.model import Request


def _pattern(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives), re.IGNORECASE)


_EXCESS = (
    r"(?:too[ _](?:long|large|big|many)|exceed|(?:longer|larger|greater|bigger|more) than|overflow"
    r"|(?:over|above|beyond|past) (?:the|its|our|this)\b|not fit|n't fit|out of (?:room|space)"
    r"|must (?:be <|have (?:less|fewer)|not be more)|at most)"
)
_CONTEXT = r"(?:context|n_ctx|model[ _](?:token |max(?:imum)? )?(?:len|limit)|seq(?:uence)?[ _]len)"
_PROMPT = r"(?:prompt|\binputs?\b|input_tokens|conversation|history|\bmessages?\b|payload|request|\bbody\b)"
_NEAR = r"[^\n]{0,90}?"
_TOO_LONG = _pattern(
    f"{_CONTEXT}{_NEAR}{_EXCESS}",
    f"{_EXCESS}{_NEAR}{_CONTEXT}",
    f"{_PROMPT}[ _](?:(?:entity|body|size|length|tokens?|count|is|was|are)[ _])*{_EXCESS}",
    f"(?:{_PROMPT}|total){_NEAR}token{_NEAR}{_EXCESS}",
    f"token{_NEAR}{_PROMPT}{_NEAR}{_EXCESS}",
    f"{_EXCESS}{_NEAR}(?:input|prompt)[ _](?:length|token|size)",
    r"max(?:imum)? (?:allowed )?(?:context|prompt|input) (?:length|size|window|tokens)",
    r"reduce the (?:length|size) of (?:the|your) (?:messages|prompt|input)|range of input length",
    r"configured context size|only \S+ context|context length of only|context (?:window )?is full",
    r"(?:上下文|输入|提示|prompt).{0,12}(?:过长|超长|太长|超出|超过|超限)|(?:超出|超过).{0,12}(?:上下文|输入长度)",
)
_PERHAPS_TOO_LONG = _pattern(_EXCESS, r"token|length|limit|\bsize|capacity|trunc|shorte[nr]")
_RATE = _pattern(
    r"rate.?limit|throttl|per.(?:min|hour|day|sec)|\b[TR]P[MD]\b|too many requests|quota|credit|balance",
    r"(?:hour|hourly|daily|weekly|monthly|usage|spend|spending) (?:token )?limit",
)
_NOT_OF_SIZE = _pattern(r"deadline|concurren|time.?(?:limit|out)|context cancel")
_ONE_REQUEST = _pattern("request too large")
_BYTES = _pattern(r"payload|bytes|\b\d+ ?Mi?B\b|entity too large|body")
_OTHER_CAUSE = _pattern(
    r"tools?\b|tool_(?:use|call|result)|function|schema|signature|thinking|reasoning|temperature|\broles?\b|cache_control",
    r"deadline|cancel|api.?key|polic|flagged|filter|moderation|safety|inspection",
    r"(?<!token )budget|billing|payment|authori[sz]|authentic|credential|expired|at capacity|at least \d+ char",
    r"(?:invalid|unexpected|security|access|bearer|api)[ _]token\b|\btoken is (?:invalid|malformed|missing)",
)
_OUTPUT_LIMIT = _pattern(r"max_?(?:completion_?|output_?|new_?)?tokens|output tokens")
_COUNTS_THE_PROMPT = _pattern(r"context|prompt|\binput|n_ctx|messages")
_IMAGE = _pattern(
    r"image|\bvision|multi.?modal|mmproj|modalit|media.type|mime|picture|图片|图像",
    r"content\W.{0,40}(?:must be a string|valid string|type is invalid)|only .{0,20}text|text.only",
)
_NUMBER = r"\(?(\d[\d,]{2,11})\b"
_WINDOWS = [
    re.compile(each, re.IGNORECASE)
    for each in (
        rf"n_ctx\W{{1,3}}{_NUMBER}",
        rf"(?:context|(?:maximum|allowed) (?:prompt|input))[ _](?:length|size|window)(?: is| of only| of)? {_NUMBER}",
        rf"(?:tokens allowed|tokens >|token limit:|limit is|limit of|model with|\+ [\d,]+ >|\): Limit|\[1,) {_NUMBER}",
    )
]
_SMALL_WINDOW = 8192
_NEARLY_FULL = 0.6
"""Our count of tokens can be this far below the server's."""


@dataclass(frozen=True)
class Refusal:
    status: int | None
    words: str
    request: Request
    window: int | None
    """`None` where we could only guess."""

    @property
    def too_long(self) -> bool:
        words = self.words
        if _RATE.search(words):
            return bool(_ONE_REQUEST.search(words))  # Larger than a whole minute's allowance: no wait helps.
        if self.status == 413:
            return True
        if self._names_an_image or (_OUTPUT_LIMIT.search(words) and not _COUNTS_THE_PROMPT.search(words)):
            return False
        if _TOO_LONG.search(words) and not _NOT_OF_SIZE.search(words):
            return True
        if not self._is_unexplained:
            return False
        full = self.window or math.inf
        if not words.strip() or _PERHAPS_TOO_LONG.search(words):
            full = min(full, _SMALL_WINDOW)  # A plan or a host can allow far less than the model's window.
        return estimated_tokens(self.request) >= full * _NEARLY_FULL

    @property
    def too_many_bytes(self) -> bool:
        return "token" not in self.words.lower() and (self.status == 413 or bool(_BYTES.search(self.words)))

    @property
    def named_window(self) -> int | None:
        if self.too_many_bytes:
            return None
        found = next(filter(None, (each.search(self.words) for each in _WINDOWS)), None)
        return int(found[1].replace(",", "")) if found else None

    @property
    def against_an_image(self) -> bool:
        if self._names_an_image:
            return not _RATE.search(self.words)
        for message in reversed(self.request.messages):  # With no cause given, a new image is the likely one.
            if isinstance(message, AssistantMessage):
                break
            if any(isinstance(part, Image) for part in message.content):
                return self._is_unexplained
        return False

    @property
    def _names_an_image(self) -> bool:
        sent = any(isinstance(part, Image) for message in self.request.messages for part in message.content)
        return sent and bool(_IMAGE.search(self.words)) and not re.search("context|prompt is too long", self.words)

    @property
    def _is_unexplained(self) -> bool:
        return self.status in (400, 415, 422) and not (_OTHER_CAUSE.search(self.words) or _RATE.search(self.words))


def estimated_tokens(request: Request) -> int:
    tools = dumps([(tool.name, tool.description, tool.parameters) for tool in request.tools])
    return text_tokens(request.system_prompt + tools) + sum(map(message_tokens, request.messages))
