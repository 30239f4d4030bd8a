"""The model's plan. It is read from the path: the last call of `plan`, or the note or summary that carried it on."""

import typing
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from playfilo.history.entries import as_list, as_object, as_text
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import ToolResultMessage
from playfilo.history.nodes import Node

PLAN_FIELD = "playfiloPlan"
"""In the details of the tool's result, and on a note or a compaction entry."""

StepState = Literal["pending", "in_progress", "completed"]
STEP_STATES: tuple[StepState, ...] = typing.get_args(StepState)


@dataclass(frozen=True)
class PlanStep:
    text: str
    state: StepState


Plan = tuple[PlanStep, ...]


def plan_on(path: Sequence[Node]) -> Plan:
    return last_plan(path) or ()


def last_plan(path: Sequence[Node]) -> Plan | None:
    """Empty if the model has dropped its plan, and `None` if it never made one."""
    for node in reversed(path):
        holder = as_object(node.message.details) if isinstance(node.message, ToolResultMessage) else node.entry
        if PLAN_FIELD in holder:
            return read_plan(holder[PLAN_FIELD])
    return None


def read_plan(value: Any) -> Plan:
    steps = (step for step in map(as_object, as_list(value)) if as_text(step.get("text")))
    return tuple(
        PlanStep(step["text"], step["state"] if step.get("state") in STEP_STATES else "pending") for step in steps
    )


def plan_field(plan: Plan) -> JsonObject:
    return {PLAN_FIELD: [*map(asdict, plan)]}


def plan_text(plan: Plan) -> str:
    """A finished plan is not spelled out, or every later note and summary would pay for it."""
    if plan and all(step.state == "completed" for step in plan):
        return "All its steps are completed."
    return "\n".join(f"- {step.text} ({step.state})" for step in plan)
