"""The `job` tool."""

import asyncio

from playfilo.agent.tool import Tool, ToolContext, ToolResult, environment_of
from playfilo.history.jsontext import JsonObject
from playfilo.sandbox.effects import Calling
from playfilo.tools.bash import DEFAULT_TIMEOUT, MAX_TIMEOUT, job_result


async def _run(arguments: JsonObject, context: ToolContext) -> ToolResult:
    job = environment_of(context).jobs.get(arguments["id"])
    if arguments["action"] == "wait":
        await asyncio.wait([job.task], timeout=min(arguments.get("timeout") or DEFAULT_TIMEOUT, MAX_TIMEOUT))
    elif arguments["action"] == "stop":
        await job.stop()
    return job_result(job, context)


JOB = Tool(
    "job",
    "Get a background job's new output, wait for its end, or stop it.",
    {
        "type": "object",
        "properties": {
            "id": {"type": "integer"},
            "action": {"type": "string", "enum": ["output", "wait", "stop"]},
            "timeout": {"type": "number", "minimum": 0, "description": "Seconds to wait."},
        },
        "required": ["id", "action"],
    },
    _run,
    # What a job changes meanwhile belongs in a snapshot, but the call itself needs no permission.
    _effect=lambda arguments, context: Calling(writes=False),
)
