"""Building and inspecting stores."""

import json
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

from playfilo.formats.source import Source
from playfilo.history.entries import iso_time
from playfilo.memory.view import View
from playfilo.store import sessions
from playfilo.transfer.ingest import ingest
from tests.support.fake_server import Reply, call
from tests.support.needs import DATA

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
START = 1_700_000_000_000


def user(text):
    return {"type": "message", "message": {"role": "user", "content": [{"type": "text", "text": text}]}}


def reply(text="", *call_ids):
    calls = [
        {"type": "toolCall", "id": call_id, "name": "bash", "arguments": {"command": "ls"}} for call_id in call_ids
    ]
    return {"type": "message", "message": {"role": "assistant", "content": [{"type": "text", "text": text}, *calls]}}


def result(call_id, text):
    fields = {"toolCallId": call_id, "toolName": "bash", "content": [{"type": "text", "text": text}], "isError": False}
    return {"type": "message", "message": {"role": "toolResult", **fields}}


def linked(entries, prefix="e"):
    """Each follows the one before, unless it has a `parentId`. Ids are e0, e1, …"""
    for index, entry in enumerate(entries):
        links = {"id": f"{prefix}{index}", "parentId": f"{prefix}{index - 1}" if index else None}
        yield {"type": entry["type"], **links, "timestamp": iso_time(START + index)} | entry


def header(session_id, cwd):
    return {"type": "session", "version": 3, "id": session_id, "timestamp": iso_time(START), "cwd": str(cwd)}


def pi_file(path, entries, session_id="from-pi"):
    path.write_text("".join(json.dumps(line) + "\n" for line in [header(session_id, path.parent), *linked(entries)]))
    return path


def stored(store, entries, session_id="s", project="/project"):
    """Returns the view from that session's head, and the node id of each entry id."""
    source = Source(Path("/nowhere.jsonl"), "pi", header(session_id, project), linked(entries))
    session = ingest(store, source).session
    return View(store, project, session.id, session.head), sessions.node_ids(store, session.id)


def original_home(home):
    """A home as the first Playfilo left it. Returns its two session files."""
    home.mkdir(exist_ok=True)
    shutil.copy(DATA / "v4" / "playfilo-v4.db", home / "playfilo.db")
    shutil.copytree(DATA / "v4" / "sessions", home / "sessions")
    return sorted((home / "sessions").iterdir())


def sql(home, statement, *parameters):
    with closing(sqlite3.connect(home / "playfilo.db")) as connection, connection:
        return connection.execute(statement, parameters).fetchall()


@contextmanager
def write_lock(home):
    with closing(sqlite3.connect(home / "playfilo.db", check_same_thread=False)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield connection


def lines_of(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def tobe(target, note="my note", **options):
    return call("tobe", target_node_hash=target, carryover_message=note, **options)


def jump(target, note="my note", **options):
    return Reply(calls=[tobe(target, note, **options)])


def said(request):
    return [(message.role, message.text) for message in request.messages]
