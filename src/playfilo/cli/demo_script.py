"""The demo's project, and what its scripted model says."""

import itertools
import re
from typing import Any

from playfilo.history.messages import Text, ToolCall
from playfilo.llm.model import ModelError, Request
from playfilo.llm.scripted import Step

TASK = "Splitting a bill loses a cent. Make the tests pass."

FILES = {
    "bill.py": '''\
def split(cents, people):
    """Each person's share of a bill, in cents."""
    return [cents // people] * people
''',
    "test_bill.py": """\
import unittest

from bill import split


class SplitTest(unittest.TestCase):
    def test_no_cent_is_lost(self):
        self.assertEqual(sum(split(100, 3)), 100)

    def test_shares_are_whole_cents(self):
        self.assertTrue(all(share == int(share) for share in split(100, 3)))
""",
}

_NOTE = (
    "Dead end: true division (cents / people) makes the sum right, but fails\n"
    "test_shares_are_whole_cents. Shares must stay integers.\n"
    "Next: use divmod, and give the remainder to the first shares."
)
_FIXED = '''\
def split(cents, people):
    """Each person's share of a bill, in cents."""
    share, left_over = divmod(cents, people)
    return [share + 1] * left_over + [share] * (people - left_over)
'''


def script(*, restore_files: bool) -> list[Step]:
    ids = itertools.count(1)

    def call(name: str, /, **arguments: Any) -> ToolCall:
        return ToolCall(f"call_{next(ids)}", name, arguments)

    def test() -> ToolCall:
        return call("bash", command="python -B -m unittest")

    def jump(request: Request) -> list[Text | ToolCall]:
        # Each batch's last result ends with a tag that names its node. The one before the last came before the edit.
        target = re.findall(r"\[node (\w+)", "".join(message.text for message in request.messages))[-2]
        files = "restore" if restore_files else "keep"
        tobe = call("tobe", target_node_hash=target, carryover_message=_NOTE, files=files)
        return [Text("Now the shares are fractions of a cent: a dead end. I will go back, with what I learned."), tobe]

    def finish(request: Request) -> list[Text | ToolCall]:
        if "\nOK\n" not in request.messages[-1].text:
            raise ModelError(f"The demo's tests should pass by now, but they said: {request.messages[-1].text}")
        return [Text("Fixed: `split` now hands the left-over cents to the first shares. Both tests pass.")]

    divide = call("edit", path="bill.py", edits=[{"oldText": "cents // people", "newText": "cents / people"}])
    return [
        lambda _: [Text("I will read the code and run the tests."), call("read", path="bill.py"), test()],
        lambda _: [Text("Floor division drops the remainder. I will try true division."), divide, test()],
        jump,
        lambda _: [Text("My note says to use divmod."), call("write", path="bill.py", content=_FIXED), test()],
        finish,
    ]
