"""A request as tests see it, whatever its protocol."""

import json
from dataclasses import dataclass, field
from email.message import Message

from tests.support.fake_server.steps import Call
from tests.support.tags import own_text

_IMAGE_TOKENS = 1000


@dataclass
class Seen:
    role: str
    """`user`, `assistant`, or `tool` for each single result."""
    sent: str = ""
    """All of its text, with any briefing and tag."""
    calls: list[Call] = field(default_factory=list)
    thinking: list[str] = field(default_factory=list)
    """One string for each piece of reasoning; empty for a redacted one."""
    images: list[str] = field(default_factory=list)
    """Base64."""
    call_id: str | None = None

    @property
    def text(self):
        return own_text(self.sent)

    def add_text(self, text):
        self.sent = f"{self.sent}\n{text}" if self.sent and text else self.sent or text


@dataclass
class Received:
    protocol: str
    path: str
    headers: Message = field(repr=False)
    """Looked up in any letter case."""
    body: dict = field(repr=False)
    model: str = ""
    system: str = ""
    tools: list[str] = field(default_factory=list)
    messages: list[Seen] = field(default_factory=list)

    @property
    def key(self):
        bearer = self.headers.get("authorization", "").removeprefix("Bearer").strip()
        return self.headers["x-api-key"] or self.headers["x-goog-api-key"] or bearer or None

    @property
    def text(self):
        """The visible text of all messages, without the system prompt."""
        return "\n".join(message.text for message in self.messages)

    @property
    def wants_summary(self):
        return "Write one summary of all the above" in self.messages[-1].text

    @property
    def tokens(self):
        size = len(self.system) + len(json.dumps(self.body.get("tools", [])))
        for message in self.messages:
            size += len(message.sent) + sum(map(len, message.thinking)) + sum(len(c.raw) for c in message.calls)
        return size // 4 + _IMAGE_TOKENS * sum(len(message.images) for message in self.messages)
