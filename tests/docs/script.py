"""What the model says to each prompt in the manual."""

import itertools
import json
import re

from tests.support.fake_server import Reply, call

FIX = "A basket's total is a cent short. Make the tests pass."

_TEST = call("bash", command="python3 -B -m unittest")
_TOTAL = '    return f"{net * (1 + VAT):.2f}"'
_HOOKS = "git config core.hooksPath hooks"
_NOTE = """Dead end: round() does not help. As a float, 2.50 * 1.19 is 2.9749999…,
so the half cent is gone before any rounding. Next: compute with Decimal."""
_WITH_DECIMAL = '''\
from decimal import ROUND_HALF_UP, Decimal

VAT = Decimal("0.19")


def total(prices):
    """What a basket costs with VAT. Prices go in and out as text, such as "12.50"."""
    net = sum(Decimal(price) for price in prices)
    return str((net * (1 + VAT)).quantize(Decimal("0.01"), ROUND_HALF_UP))
'''
_BY_HAND = """\
    cents = sum(round(float(price) * 100) for price in prices)
    gross = (cents * 119 + 50) // 100
    return f"{gross // 100}.{gross % 100:02}"\
"""


def _edit(old, new):
    return call("edit", path="basket.py", edits=[{"oldText": old, "newText": new}])


def _says(text, *calls):
    return Reply(text, calls=calls)


def _if_told(expected, step):
    """A scripted model must claim only what its last result bears out."""

    def checked(request):
        assert expected in request.messages[-1].text, request.messages[-1].text
        return step

    return checked


def _jump_back(request):
    before_the_edit = re.findall(r"\[node (\w+)", "".join(each.sent for each in request.messages))[-2]
    tobe = call("tobe", target_node_hash=before_the_edit, carryover_message=_NOTE, files="restore")
    return _says("That changes nothing. I will go back, with what I learned.", tobe)


_ROUND = _edit(_TOTAL, '    return f"{round(net * (1 + VAT), 2):.2f}"')
_DECIMAL = call("write", path="basket.py", content=_WITH_DECIMAL)

_STEPS = {
    FIX: [
        _says("I will read the code and run the tests.", call("read", path="basket.py"), _TEST),
        _if_told("FAILED", _says("2.975 comes out as 2.97. I will round it first.", _ROUND, _TEST)),
        _if_told("FAILED", _jump_back),
        _says("My note says to use Decimal.", _DECIMAL, _TEST),
        _if_told("\nOK", "Fixed: prices are now Decimals, and half a cent rounds up. Both tests pass."),
    ],
    # Three attempts, one after the other.
    "Fix the rounding in basket.py": [
        *(_says("", _DECIMAL), "Prices are now Decimals."),
        *(_says("", _ROUND), "The total is now rounded."),
        _says("", _edit(f"    net = sum(float(price) for price in prices)\n{_TOTAL}", _BY_HAND)),
        "Prices are now whole cents.",
    ],
    "Tidy up the project.": [
        _says("", call("bash", command="rm test_basket.py")),
        "I removed test_basket.py, which nothing imports.",
    ],
    "Add a 10% discount over 100.": [
        _says("", _edit("    return ", "    net = net * 9 / 10 if net > 100 else net\n    return ")),
        "Baskets over 100 now get 10% off.",
    ],
    "What is left to do?": ["Nothing for the rounding. An empty basket has no test yet."],
    "What does basket.py do?": [_says("", call("read", path="basket.py")), "It adds 19% VAT to a list of prices."],
    "Where is money kept as a float?": [json.dumps([{"file": "basket.py", "line": 6}])],
    "Review this change.": [json.dumps({"approve": True, "reason": "Decimal keeps the half cent that a float loses."})],
    "How many M4 bolts do we have?": [_says("", call("stock", part="M4 bolt")), _if_told("120", "We have 120.")],
    "Call the echo tool": [_says("", call("echo", word="ready")), "done"],
    "Run the checks.": [*[_says("", call("bash", command="./check.sh"))] * 3, "There is no check.sh."],
    "Install the git hooks.": [
        _says("", call("bash", command=_HOOKS)),
        _says("", call("bash", command=_HOOKS, outside_sandbox=True, reason="It changes .git/config")),
    ],
    "Push the fix.": [
        _says("", call("bash", command="git push")),
        _if_told("Leave pushing to me", "I have not pushed: that is left to you."),
    ],
}


def player():
    """A step for the fake server, which answers the latest of these prompts in each request."""
    steps = {prompt: itertools.cycle(each) for prompt, each in _STEPS.items()}

    def step(request):
        said = "\n".join(each.text for each in request.messages if each.role == "user")
        latest = max(steps, key=said.rfind)
        assert latest in said, f"tests/docs/script.py has no answer to {said!r}"
        return next(steps[latest])

    return step
