"""What the four protocols share."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field

BREAK = object()
"""In a stream of events, a place in the middle of a part where the stream may be held or broken."""

_IMAGE_SHAPES = {
    "image/png": rb"\x89PNG\r\n\x1a\n.*IEND",
    "image/jpeg": rb"\xff\xd8\xff.*\xff\xd9",
    "image/gif": rb"GIF8[79]a.*;",
    "image/webp": rb"RIFF....WEBP",
}


class Rejected(Exception):
    pass


@dataclass
class Issued:
    """What a server remembers of its replies. Signatures need no memory, so they outlive it."""

    count: int = 0
    texts: set = field(default_factory=set)
    thoughts: set = field(default_factory=set)
    reasoned: dict = field(default_factory=dict)
    """For the digest of a conversation that ends with a reply: how many blocks of reasoning that had."""

    def new_id(self, prefix):
        self.count += 1
        return f"{prefix}_{self.count:04}"


def require(condition, message):
    if not condition:
        raise Rejected(message)


def digest(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def seal(issuer, *facts):
    # The first bytes encode as "+/", which differ between the two alphabets of base64.
    return base64.b64encode(b"\xfb\xff\xbf" + json.dumps([issuer, facts, digest(issuer, facts)]).encode()).decode()


def from_base64(text):
    return base64.urlsafe_b64decode(text + "==")


def unseal(issuer, signature):
    try:
        author, facts, check = json.loads(from_base64(signature)[3:])
    except (ValueError, TypeError):
        raise Rejected("invalid signature: not one of ours") from None
    require(check == digest(author, facts), "invalid signature: damaged")
    require(author == issuer, f"invalid signature: it was issued by {author}")
    return facts


def image(mime_type, data):
    try:
        content = from_base64(data)
    except ValueError:
        content = b""
    shape = _IMAGE_SHAPES.get(mime_type)
    require(shape and re.match(shape, content, re.DOTALL), f"could not process image as {mime_type}")
    return base64.b64encode(content).decode()


def image_at(url):
    return image(*url.removeprefix("data:").split(";base64,"))


def arguments_of(raw):
    try:
        value = json.loads(raw)
    except (ValueError, RecursionError):
        return raw
    return value if isinstance(value, dict) else raw


def words(text, event):
    """Events for a text, a word each."""
    *first, last = re.findall(r"\S+\s*|\s+", text) or [""]
    return [*map(event, first), BREAK, event(last)]


def halves(text, event):
    return [event(text[: len(text) // 2]), BREAK, event(text[len(text) // 2 :])]
