"""The `bash` tool, and the same shell for the user's own commands."""

from dataclasses import dataclass
from pathlib import Path

from playfilo.agent.tool import Tool, ToolContext, ToolResult, environment_of
from playfilo.history.jsontext import JsonObject
from playfilo.text import well_formed
from playfilo.tools.files import MAX_BYTES, MAX_LINES
from playfilo.tools.output import Output
from playfilo.tools.processes import run_command

DEFAULT_TIMEOUT = 300
MAX_TIMEOUT = 24 * 3600


@dataclass(frozen=True)
class ShellOutcome:
    output: str
    """The end of stdout and stderr together, with secrets masked."""
    exit_code: int | None
    """`None` after a timeout; 128 + N after signal N."""
    truncated: bool = False
    full_output_path: Path | None = None
    notice: str = ""
    """If truncated, a line that says how much there was and where it is."""


async def run_shell(command: str, context: ToolContext, timeout: float | None = None) -> ShellOutcome:
    """A timeout or a cancellation ends every process of the command before this returns."""
    output = Output(context)
    try:
        code = await run_command(well_formed(command), environment_of(context), timeout, output.add)
    finally:
        output.add(b"", final=True)
    return ShellOutcome(output.tail(), code, output.truncated, output.path, output.notice() if output.truncated else "")


async def _run(arguments: JsonObject, context: ToolContext) -> ToolResult:
    timeout = min(arguments.get("timeout") or DEFAULT_TIMEOUT, MAX_TIMEOUT)
    outcome = await run_shell(arguments["command"], context, timeout)
    if outcome.exit_code is None:
        status = f"[Stopped after {timeout:g} s. Give a longer timeout, or run it in the background.]"
    else:
        status = f"[Exit code {outcome.exit_code}]" if outcome.exit_code else ""
    notes = "\n".join(filter(None, [outcome.notice, status]))
    body = outcome.output if outcome.output.strip() else "[No output]"
    text = body.rstrip("\n") + "\n\n" + notes if notes else body
    details = {"fullOutputPath": str(outcome.full_output_path)} if outcome.full_output_path else None
    return ToolResult.of(text, details, is_error=outcome.exit_code != 0)


BASH = Tool(
    "bash",
    "Run a command in a new bash in the working folder; `cd` and variables do not carry over to the next call. Use it "
    "to list, search, build and test. There is no terminal and no input, so choose flags that ask no questions. You "
    f"get the last {MAX_LINES} lines or {MAX_BYTES // 1000} KB of stdout and stderr together, and longer output is "
    "kept in a file that you can search. Start a server with `COMMAND > LOG 2>&1 &`: it runs on after the call.",
    {
        "type": "object",
        "properties": {
            "command": {"type": "string"},
            "timeout": {
                "type": "number",
                "minimum": 0,
                "description": f"Seconds until the command is stopped. Default: {DEFAULT_TIMEOUT}.",
            },
        },
        "required": ["command"],
    },
    _run,
)
