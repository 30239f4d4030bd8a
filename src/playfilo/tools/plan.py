"""The `plan` tool. It keeps nothing: the plan is read from its result on the path."""

from playfilo.agent.tool import Tool, ToolContext, ToolResult
from playfilo.history.jsontext import JsonObject
from playfilo.history.plan import STEP_STATES, plan_field, read_plan
from playfilo.text import count

MAX_STEPS = 50
MAX_STEP_LENGTH = 500


async def _run(arguments: JsonObject, context: ToolContext) -> ToolResult:
    plan = read_plan(arguments["steps"])
    done = sum(step.state == "completed" for step in plan)
    return ToolResult.of(f"{done} of {count(len(plan), 'step')} completed.", plan_field(plan))


_STEP = {
    "type": "object",
    "properties": {
        "text": {"type": "string", "maxLength": MAX_STEP_LENGTH},
        "state": {"enum": list(STEP_STATES), "type": "string"},
    },
    "required": ["text"],
}

PLAN = Tool(
    "plan",
    "For a task of several steps, show the user your plan and keep it current. Give the whole list each time. It "
    "survives jumps.",
    {
        "type": "object",
        "properties": {"steps": {"type": "array", "items": _STEP, "maxItems": MAX_STEPS}},
        "required": ["steps"],
    },
    _run,
    writes=False,
)
