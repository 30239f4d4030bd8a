"""The ways in which servers cut up the calls of Chat Completions, from other agents' bug reports.

Each gives the entries of `tool_calls`, one a chunk; a list is several in one chunk.
"""

from itertools import count

from tests.support.fake_server.wire import BREAK, halves


def entry(index=None, id=None, name=None, arguments=None):
    function = {key: value for key, value in (("name", name), ("arguments", arguments)) if value is not None}
    fields = {"index": index, "id": id, "type": id and "function", "function": function}
    return {key: value for key, value in fields.items() if value is not None}


def thirds(text):
    third = len(text) // 3
    return [text[:third], text[third : 2 * third], text[2 * third :]]


def politely(calls):
    for index, call in enumerate(calls):
        yield entry(index, call.id, call.name, "")
        yield from halves(call.raw, lambda half, index=index: entry(index, arguments=half))


def each(pieces):
    """A way that treats every call alike."""
    return lambda calls: [piece for index, call in enumerate(calls) for piece in (*pieces(index, call), BREAK)]


def head_and_tail(head_index, tail_index):
    return each(
        lambda i, c: [
            entry(head_index(i), c.id, c.name, ""),
            *(entry(tail_index(i), arguments=t) for t in thirds(c.raw)),
        ]
    )


def counting_every_piece(calls):
    indexes = count()
    return head_and_tail(lambda i: next(indexes), lambda i: next(indexes))(calls)


def interleaved(calls):
    yield [entry(index, call.id, call.name, "") for index, call in enumerate(calls)]
    for place in range(3):
        yield from (entry(index, arguments=thirds(call.raw)[place]) for index, call in enumerate(calls))


WAYS = {
    "politely": politely,
    "interleaved": interleaved,
    "whole, all at index 0": each(lambda i, c: [entry(0, c.id, c.name, c.raw)]),
    "whole, in one chunk, with no index": lambda calls: [[entry(None, c.id, c.name, c.raw) for c in calls]],
    "whole, with no index and no id": each(lambda i, c: [entry(None, None, c.name, c.raw)]),
    "whole, all with one id": each(lambda i, c: [entry(i, "call_0", c.name, c.raw)]),
    "whole, with the arguments as an object": each(lambda i, c: [entry(i, c.id, c.name, c.arguments)]),
    "in pieces, all at index 0": head_and_tail(lambda i: 0, lambda i: 0),
    "in pieces, with no index": head_and_tail(lambda i: None, lambda i: None),
    "in pieces, from index 1": head_and_tail(lambda i: i + 1, lambda i: i + 1),
    "with the heads at index 0": head_and_tail(lambda i: 0, lambda i: i),
    "with an index for every piece": counting_every_piece,
    "with no id": each(lambda i, c: [entry(0, None, c.name, ""), *(entry(0, arguments=t) for t in thirds(c.raw))]),
    "with the name in every chunk": each(
        lambda i, c: [entry(i, c.id, c.name, ""), *(entry(i, None, c.name, t) for t in [*thirds(c.raw), ""])]
    ),
    "with the name and the id in every chunk": each(
        lambda i, c: [entry(i, c.id, c.name, t) for t in ["", *thirds(c.raw), ""]]
    ),
    "with a new id in every chunk": each(
        lambda i, c: [entry(i, c.id + "x" * n, c.name, t) for n, t in enumerate(["", *thirds(c.raw)])]
    ),
    "with empty ids and names": each(
        lambda i, c: [entry(i, c.id, c.name, ""), *(entry(i, "", "", t) for t in thirds(c.raw))]
    ),
    "with the name in pieces": each(
        lambda i, c: [entry(i, c.id, c.name[:2]), entry(i, None, c.name[2:]), entry(i, arguments=c.raw)]
    ),
    "with the name last": each(lambda i, c: [entry(i, c.id, None, c.raw), entry(i, None, c.name)]),
    "with the template's marks in the name": each(
        lambda i, c: [entry(i, c.id, f"functions.{c.name}<|channel|>commentary", c.raw)]
    ),
    "with all the arguments so far": each(
        lambda i, c: [entry(i, c.id, c.name, ""), *(entry(i, arguments="".join(thirds(c.raw)[:n])) for n in (1, 2, 3))]
    ),
    "with the arguments once more at the end": each(
        lambda i, c: [
            entry(i, c.id, c.name, ""),
            *(entry(i, arguments=t) for t in thirds(c.raw)),
            entry(i, c.id, c.name, c.raw),
        ]
    ),
    "with {} before the arguments": each(
        lambda i, c: [entry(i, c.id, c.name, "{}"), *(entry(i, arguments=t) for t in thirds(c.raw))]
    ),
}
