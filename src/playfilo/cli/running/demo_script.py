"""The demo's project, and what its scripted model says."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from playfilo.history.messages import Text, ToolCall
from playfilo.llm.model import ModelError, Request
from playfilo.llm.scripted import Step

TASK = "Splitting a bill loses a cent. Make the tests pass."
SECOND_TASK = "Now refuse to split among nobody. Try two ways, and keep the better."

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
_GUARDS = {
    "Guard with an assert.": "    assert people > 0\n",
    "Guard with a ValueError.": '    if people < 1:\n        raise ValueError("nobody to pay")\n',
}
_TRIAL = "python -BO -c 'import bill; bill.split(100, 0)'"
_ids = itertools.count(1)


def call(name: str, /, **arguments: Any) -> ToolCall:
    return ToolCall(f"call_{next(_ids)}", name, arguments)


def second_script() -> Iterator[Step]:
    yield lambda _: [Text("Each way gets its own copy of the files."), call("delegate", tasks=[*_GUARDS], files="own")]
    yield from [_in_a_task] * 2 * len(_GUARDS)
    yield _adopt_the_better
    yield lambda _: [Text("Adopted: `split` now raises ValueError. The other attempt stays in the graph.")]


def _in_a_task(request: Request) -> list[Text | ToolCall]:
    """The tasks run at once, so each step tells from its request where it stands."""
    last = request.messages[-1].text
    if guard := next((code for task, code in _GUARDS.items() if last.startswith(task)), None):
        edit = {"oldText": "    share, left_over", "newText": f"{guard}    share, left_over"}
        return [call("edit", path="bill.py", edits=[edit]), call("bash", command=_TRIAL)]
    if not (raised := re.search(r"^\w+Error", last, re.MULTILINE)):
        raise ModelError(f"The demo's trial should raise an error, but it said: {last}")
    return [Text(f"Under python -O, split(100, 0) raises {raised[0]}.")]


def _adopt_the_better(request: Request) -> list[Text | ToolCall]:
    if not (better := re.search(r"\[(\w{12})\]:\n.* raises ValueError", request.messages[-1].text)):
        raise ModelError(f"One of the demo's attempts should work, but they said: {request.messages[-1].text}")
    return [Text("The assert vanishes under -O, so I will take the other."), call("adopt", node=better[1])]


def script(*, restore_files: bool) -> list[Step]:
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
