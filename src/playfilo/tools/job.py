"""The `job` tool."""

from playfilo.agent.tool import Tool, ToolContext, ToolResult, environment_of
from playfilo.history.jsontext import JsonObject
from playfilo.sandbox.effects import Calling
from playfilo.sandbox.jobs import Job
from playfilo.text import clip_middle, one_line
from playfilo.tools.bash import DEFAULT_TIMEOUT, MAX_TIMEOUT, job_details

_NEWS_LENGTH = 2000


def news_of(job: Job) -> str:
    """What the model is told when a job ends while it is not waiting for it."""
    heading = f"[Job {job.id} ({one_line(job.command, 100)}) {job.info.state}.{_whereabouts(job)}]"
    return "\n".join(filter(None, [heading, clip_middle(job.log.unread().rstrip(), _NEWS_LENGTH), _remark(job)]))


def _whereabouts(job: Job) -> str:
    return f" All its output: {job.log.path}" if job.log.path else ""


def _remark(job: Job) -> str:
    return job.task.result()[1] if job.info.exit_code is not None else ""


async def _run(arguments: JsonObject, context: ToolContext) -> ToolResult:
    job = environment_of(context).jobs.get(arguments["id"])
    if arguments["action"] == "wait":
        await job.wait(min(arguments.get("timeout") or DEFAULT_TIMEOUT, MAX_TIMEOUT))
    elif arguments["action"] == "stop":
        job.task.cancel()
        await job.wait(None)
    output = job.log.unread().rstrip("\n") or "[No new output]"
    text = f"{output}\n\n[Job {job.id} {job.info.state}.{_whereabouts(job)}]\n{_remark(job)}".rstrip()
    return ToolResult.of(text, job_details(job), is_error=bool(job.info.exit_code))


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
