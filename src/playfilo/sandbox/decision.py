"""Whether a call is allowed, asked about or denied. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from playfilo.sandbox.effects import Calling, Reading, Restoring, Running, Writing
from playfilo.sandbox.rules import Call, Rule, allowing, denying
from playfilo.sandbox.settings import PermissionMode

_READ_ONLY = "This session is read-only. Say what you would change instead"


@dataclass(frozen=True)
class Policy:
    mode: PermissionMode
    allow: Sequence[Rule] = ()
    deny: Sequence[Rule] = ()
    has_sandbox: bool = True


@dataclass(frozen=True)
class Decision:
    verdict: Literal["allow", "ask", "deny"]
    why: str = ""
    limited: bool = False
    """Whether the call runs within the sandbox's limits."""


def decide(policy: Policy, call: Call) -> Decision:
    if rule := denying(policy.deny, call):
        return Decision("deny", f"The user's rule {rule.text} forbids it")
    by_mode = _by_mode(policy, call)
    if by_mode.verdict == "ask" and allowing(policy.allow, call):
        return Decision("allow", limited=by_mode.limited)
    return by_mode


def _by_mode(policy: Policy, call: Call) -> Decision:
    mode, unasked = policy.mode, Decision("allow", limited=True)
    if mode == "full":
        return Decision("allow")
    match call.effect:
        case Running(outside_sandbox=False) if mode != "ask" and policy.has_sandbox:
            return unasked
        case Running(outside_sandbox=False) if mode == "read-only":
            return Decision("deny", "This session is read-only, and without a sandbox no command can run in it")
        case Running() | Writing() | Restoring() | Calling(writes=True) if mode == "read-only":
            return Decision("deny", _READ_ONLY)
        case Running():
            return Decision("ask", "It would run outside the sandbox" if mode == "sandbox" else "")
        case Reading() | Writing() if call.beyond:
            return Decision("ask", call.beyond)
        case Writing() | Restoring() if mode == "ask":
            return Decision("ask", limited=True)
        # That a server calls its tool read-only does not keep it from sending what it is given.
        case Calling(writes) if writes or call.tool.startswith("mcp__"):
            return Decision("ask", "This tool runs outside the sandbox" if mode == "sandbox" else "")
    return unasked
