"""Stores and sessions to measure."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from bench.harness import messages
from playfilo.formats.read import read_source
from playfilo.history.entries import iso_time, message_json
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage, Cost, Message, Text, Usage, UserMessage
from playfilo.store.base import Store
from playfilo.store.sessions import SessionInfo
from playfilo.transfer.ingest import ingest

_START = 1_700_000_000_000
_USAGE = Usage(1200, 256, 24_000, 300, Cost(0.015765, 0.0036, 0.00384, 0.0072, 0.001125))


def conversation(seed: int = 0) -> Iterator[Message]:
    """The user and a model in turn. A reply has the usage and ids that a real one has."""
    for index, text in enumerate(messages(seed)):
        # Real messages do not repeat, and repeats would share a blob.
        content = (Text(f"{seed}.{index} {text}"[: len(text)]),)
        details = ("stop", "anthropic-messages", "anthropic", "claude-sonnet-4-6", _USAGE, None, f"msg_{index:024}")
        yield AssistantMessage(content, *details) if index % 2 else UserMessage(content)


def write_session(file: Path, project: Path, size: int, seed: int, *, compacted: bool = False, first: str = "") -> Path:
    """One of our files, `size` entries deep. If `compacted`, its context is a summary and the last 100 messages."""

    def entry(index: int, kind: str, **fields: object) -> JsonObject:
        links = {"id": f"{seed:08x}{index:08x}", "parentId": f"{seed:08x}{index - 1:08x}" if index else None}
        return {"type": kind, **links, "timestamp": iso_time(_START + seed * 10**6 + index), **fields}

    header = {"type": "session", "version": 3, "id": f"session-{seed}", "cwd": str(project), "playfilo": 1}
    with file.open("w") as stream:
        print(json.dumps(header), file=stream)
        for index, message in enumerate(islice(conversation(seed), size)):
            message = UserMessage((Text(first),)) if first and not index else message
            line = entry(index, "message", message=message_json(message, _START + index))
            if compacted and index == size - 51:
                line = entry(index, "compaction", summary=message.text, firstKeptEntryId=f"{seed:08x}{index - 49:08x}")
            print(json.dumps(line), file=stream)
    return file


def take_in(store: Store, file: Path) -> SessionInfo:
    return ingest(store, read_source(file, print), own=True).session
