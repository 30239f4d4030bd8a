"""The tools `delegate` and `adopt`, and with them all that an agent or a task starts with."""

import asyncio
from dataclasses import replace

from playfilo.agent.batch import CURRENT_CALL
from playfilo.agent.events import TaskInfo
from playfilo.agent.run import Run
from playfilo.agent.runtime import Runtime
from playfilo.agent.tool import Tool, ToolContext, ToolError, ToolResult
from playfilo.history.entries import usage_json
from playfilo.history.jsontext import JsonObject
from playfilo.history.nodes import short
from playfilo.resources import NamedAgent
from playfilo.sandbox.effects import Restoring
from playfilo.store import graph, sessions
from playfilo.tasks import wording
from playfilo.tasks.adoption import find_work
from playfilo.tasks.runner import Runner
from playfilo.text import one_line
from playfilo.tools.builtin import builtin_tools
from playfilo.tools.schemas import one_of, schema, text

DELEGATE = "delegate"

_AGENTS_LENGTH = 6000


def all_tools(runner: Runner) -> list[Tool]:
    ours = [_within_branch(tool, runner) if tool.name == "tobe" else tool for tool in builtin_tools(runner.runtime)]
    return [*ours, _delegate(runner), _adopt(runner.runtime)]


def _delegate(runner: Runner) -> Tool:
    async def run(arguments: JsonObject, context: ToolContext) -> ToolResult:
        files, inherited = arguments.get("files", "read"), arguments.get("context", "inherit")
        assignments = runner.assignments(arguments["tasks"], files, inherited, arguments.get("agent"))
        parent, call = CURRENT_CALL.get((Run.of(runner.runtime), None))
        async with runner.runtime.files.waiting():  # What changes in the project meanwhile is not the model's work.
            tasks = await runner.start(parent, assignments, call.id if call else None)
            try:
                ended = await runner.finish(tasks)
            except asyncio.CancelledError:
                for info in (task.info for task in tasks):
                    line = wording.progress_line(info.name, info.head, info.text, has_ended=info.state == "done")
                    context.progress(f"{line}\n")
                raise
        failed = all(task.state != "done" for task in ended)
        return ToolResult.of(wording.report(ended), {"tasks": [*map(_details, ended)]}, is_error=failed)

    agents = runner.runtime.resources.agents
    return Tool(
        DELEGATE,
        "Run tasks in parallel, each by a copy of you on a branch of its own. You get only their last answers and "
        "nodes. Use it for a broad search or review, independent changes or rival approaches, not for small things.",
        schema(
            "tasks",
            tasks={"type": "array", "items": text()},
            files=one_of(
                "read", "own", description="read (default) cannot write. own edits a private copy, to `adopt`."
            ),
            context=one_of("inherit", "fresh", description="inherit (default) knows this conversation."),
            **({"agent": text(_listed(agents))} if agents else {}),
        ),
        run,
        writes=False,
    )


def _adopt(runtime: Runtime) -> Tool:
    async def run(arguments: JsonObject, context: ToolContext) -> ToolResult:
        work = find_work(runtime.view(for_model=True), arguments["node"])
        move = await runtime.files.prepare_merge(runtime.session, work.base, work.files)
        await runtime.files.write(move)
        return ToolResult.of(f"Adopted [{short(work.node.id)}]. {move.summary}", {"adopted": work.node.id})

    return Tool(
        "adopt",
        "Merge the file changes of a delegated task into the project. On a conflict nothing is written.",
        schema("node", node=text("The task's node.")),
        run,
        _effect=lambda arguments, context: Restoring(),
    )


def _within_branch(tobe: Tool, runner: Runner) -> Tool:
    """A task that jumped to before its prompt would take itself for its parent."""

    async def run(arguments: JsonObject, context: ToolContext) -> ToolResult | str:
        result, store, own = (
            await tobe.run(arguments, context),
            runner.runtime.services.store,
            runner.runtime.session.info.id,
        )
        if runner.depth and isinstance(result, ToolResult) and result._jump:
            prompt = next(graph.ancestors(store, result._jump.target, kind="user"), None)
            if not (prompt and sessions.entry_id_of(store, own, prompt.id)):
                raise ToolError("A task can only jump to its own prompt, or to a node of its own after that.")
        return result

    return replace(tobe, run=run)


def _listed(agents: tuple[NamedAgent, ...]) -> str:
    each = _AGENTS_LENGTH // len(agents)
    return "\n".join(["Optional. One of:", *(f"{agent.name}: {one_line(agent.description, each)}" for agent in agents)])


def _details(task: TaskInfo) -> JsonObject:
    changed = [each.change.path for each in task.changes]
    return {
        "session": task.id,
        "head": task.head,
        "state": task.state,
        "changed": changed,
        "usage": usage_json(task.usage),
    }
