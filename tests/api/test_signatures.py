"""What the public modules offer is closed: it takes and returns nothing that a program cannot import."""

import inspect
import re
import typing
from functools import cached_property

import playfilo
from playfilo import Agent, History
from tests.support.needs import ROOT

MODULES = (playfilo, playfilo.events, playfilo.hooks, playfilo.types)
PUBLIC = [getattr(module, name) for module in MODULES for name in module.__all__]

# Only we call these, and the manual does not list them.
UNLISTED = (playfilo.types.Change.is_known, playfilo.types.Fingerprints)


def hints_of(thing):
    if thing in UNLISTED:
        return []
    if inspect.isfunction(thing):
        overloads = typing.get_overloads(thing)
        return [hint for each in overloads or [thing] for hint in typing.get_type_hints(each).values()]
    if not (inspect.isclass(thing) and is_ours(thing)):
        return [thing]
    hints = [hint for name, hint in typing.get_type_hints(thing).items() if not name.startswith("_")]
    for name, member in inspect.getmembers_static(thing):
        function = member.func if isinstance(member, cached_property) else getattr(member, "fget", member)
        if not name.startswith("_") and inspect.isfunction(function := getattr(function, "__func__", function)):
            hints += hints_of(function)
    return hints


def is_ours(kind):
    return kind.__module__.startswith("playfilo.")


def classes_in(hint):
    for part in hint if isinstance(hint, list) else typing.get_args(hint):
        yield from classes_in(part)
    if inspect.isclass(kind := typing.get_origin(hint) or hint) and is_ours(kind):
        yield kind


def test_every_type_in_a_public_signature_is_public():
    used = {kind: thing for thing in PUBLIC for kind in classes_in(hints_of(thing))}
    assert {playfilo.types.Cost, playfilo.types.Version, playfilo.types.ShellResult} <= set(used)
    assert {kind: user for kind, user in used.items() if kind not in PUBLIC} == {}


def test_the_manual_names_every_member_of_agent_and_history():
    code = " ".join(re.findall(r"`([^`]+)`", (ROOT / "docs" / "api.md").read_text("utf-8").replace("```", "")))
    members = {name for kind in (Agent, History) for name in dir(kind) if not name.startswith("_")}
    assert members - set(re.findall(r"\w+", code)) == set()
