"""Damaged session files and RPC commands."""

import copy
import json

from playfilo.hosts.rpc.server import COMMANDS
from tests.support.needs import DATA
from tests.support.transcripts import claude_session, codex_session, pi_session

FORMAT_1 = [
    {key: value for key, value in record.items() if key not in ("version", "id", "parentId")}
    for record in pi_session(turns=("one", "two"))
]
FORMAT_3 = [json.loads(line) for line in (DATA / "pi" / "session-1.10.0.jsonl").read_bytes().splitlines()]
SAMPLES = {"pi-1": FORMAT_1, "pi-3": FORMAT_3, "claude-code": claude_session(), "codex": codex_session()}
JUNK = [None, True, -1, 2**70, 1e308, "", "\ud800", "user", "u1", "t1", [], [[]], [None], {}, {"type": []}, [{}]]
JUNK += ["/\0\ud800", "0001-01-01T00:00+23:00", float("nan"), json.loads("[" * 195 + "]" * 195)]

FIELDS = "message images streamingBehavior level mode enabled since entryId sessionPath name node other label files"
VALUES = [None, True, -1, 1e308, "", " ", "HEAD", "all", "steer", "\0", "\ud800", "%", "x" * 5000, [], [None]]
VALUES += [{"a": {}}]


def slots(value):
    """Every (container, key) pair in a JSON value."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def mutated(records, chance):
    """The lines of a file, with values replaced or dropped, and lines moved or cut off."""
    fuzzed = copy.deepcopy(records)
    for _ in range(chance.randint(1, 6)):
        holder, key = chance.choice(list(slots(fuzzed)) or [([0], 0)])
        other, other_key = chance.choice(list(slots(records)))
        holder[key] = copy.deepcopy(chance.choice([*JUNK, *[other[other_key]] * 6]))
        if chance.random() < 0.2:
            del holder[key]
    if fuzzed and chance.random() < 0.5:
        fuzzed.insert(chance.randrange(len(fuzzed)), fuzzed.pop(chance.randrange(len(fuzzed))))
    return [json.dumps(record)[: chance.choice([None] * 30 + [25])] for record in fuzzed]


def garbled(data, chance):
    """Half the time, a few bytes are replaced."""
    data = bytearray(data)
    for _ in range(chance.choice([0, 0, 1, 5])):
        at = chance.randrange(len(data))
        data[at : at + chance.randrange(3)] = chance.choice([b'"', b"{", b"]", b"\\", b"\r", b"\0", b"\xc3", b""])
    return bytes(data)


def fuzzed_command(number, chance):
    fields = {name: chance.choice(VALUES) for name in chance.sample(FIELDS.split(), 8)}
    kind = chance.choice(sorted(COMMANDS.keys() - {"export_html"}))
    return garbled(json.dumps({"id": number, "type": kind, **fields}).encode(), chance)
