"""`try` and `adopt`."""

import re
import sys
import time
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from playfilo.cli.options import json_option, open_view, store_option
from playfilo.cli.output import show, show_json, tell
from playfilo.cli.prompt_words import NotForThisCommand
from playfilo.cli.running.run import agent_options, run
from playfilo.errors import PlayfiloError, UsageError
from playfilo.history.jsontext import JsonObject
from playfilo.history.nodes import short
from playfilo.text import one_line

if TYPE_CHECKING:
    from playfilo import Agent
    from playfilo.types import TaskInfo

_NOT_FOR_TRY = {"words", "printing", "mode", "output_schema", "pick", "no_session", "provider", "model", "list_models"}
_NODE = re.compile(r"\[?([0-9a-f]{4,64}|pi:\S+)\]?", re.IGNORECASE)


def _prompt(context: click.Context, argument: click.Parameter, text: str) -> str:
    """Options are read first. With none, one word is more likely the rest of `playfilo try harder`."""
    if len(text.split()) == 1 and not any(context.params.values()) and not text.startswith("/"):
        raise NotForThisCommand("Give a prompt of several words, or -n.")
    return text


@click.command("try")
@click.argument("text", metavar="PROMPT", callback=_prompt)
@click.option("-n", type=click.IntRange(1), metavar="N", help="How many attempts. Default: 3, or one for each model.")
@click.option("--check", metavar="COMMAND", help="Run in each attempt's files. Exit code 0 passes.")
@click.option("--model", "models", metavar="PROVIDER/ID", multiple=True, help="Several take turns.")
@click.option("--pick", is_flag=True, help="Take the passing attempt with the smallest diff. Exit 1 if none passes.")
@json_option
def try_command(
    text: str, n: int | None, check: str | None, models: tuple[str, ...], pick: bool, as_json: bool, **options: Any
) -> None:
    """Try PROMPT several ways at once, each on its own copy of the files, and keep the best."""
    from playfilo import open_agent
    from playfilo.cli.running.printing import ask_on_terminal, run_until_signalled
    from playfilo.cli.running.progress import Progress
    from playfilo.tui.task_figures import left_behind, smallest_passing, table

    if pick and not check:
        raise UsageError('--pick needs a check, as in --check "pytest -q".')
    can_ask = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
    chosen: dict[str, Any] = {"model": next(iter(models), None), "provider": None, "no_session": False}
    opener = partial(open_agent, timed_from=time.monotonic(), **agent_options(is_attended=False, **chosen, **options))

    async def work() -> None:
        progress = Progress(verbose=sys.stderr.isatty())
        async with opener(on_event=progress, ask=ask_on_terminal if can_ask else None) as agent:
            attempts = await agent.attempt(text, n=n, models=models if models[1:] else (), check=check)
            for each in attempts:
                if each.error:
                    tell(f"{each.name}: {each.error}", fg="red")
            best = smallest_passing(attempts) if pick else None
            if as_json:
                show_json([_as_json(each, is_picked=each is best) for each in attempts])
            else:
                show("\n".join(table(attempts)))
            for warning in left_behind(attempts):
                tell(warning, fg="yellow")
            if pick and not best:
                raise PlayfiloError("No attempt passed the check, so nothing has changed.")
            if not any(each.state == "done" for each in attempts):
                raise PlayfiloError("Every attempt failed.")
            if best:
                await _take(agent, best)
            elif not (as_json or (can_ask and await _let_choose(agent, attempts))):
                tell("`playfilo adopt --diff <head>` shows one, and `playfilo adopt --conversation <head>` takes it.")

    run_until_signalled(work())


try_command.params += [each for each in run.params if each.name not in _NOT_FOR_TRY and each.expose_value]


async def _take(agent: "Agent", attempt: "TaskInfo") -> None:
    move = await agent.adopt(attempt.head, conversation=True)
    tell(f"Took {attempt.name}. {move.summary} `playfilo -c` goes on from there.")


async def _let_choose(agent: "Agent", attempts: Sequence["TaskInfo"]) -> bool:
    """Whether one was taken."""
    from playfilo.cli.graph.diff import show_patches
    from playfilo.cli.running.printing import ask_on_terminal
    from playfilo.types import MergeConflict

    numbered = {str(number): each for number, each in enumerate(attempts, 1)}
    while answer := await ask_on_terminal("A number shows its diff, `take 1` takes it, and Enter takes none.", ()):
        typed = re.fullmatch(r"(t|take)?\s*(\d+)", answer.lower())
        if not (typed and (attempt := numbered.get(typed[2]))):
            tell(f"The attempts are numbered from 1 to {len(attempts)}.", fg="red")
        elif typed[1]:
            try:
                await _take(agent, attempt)
            except MergeConflict as conflict:
                tell(str(conflict), fg="red")
            else:
                return True
        else:
            show(attempt.error or attempt.answer)
            show_patches(attempt.changes)
            if attempt.passed is False:
                last_lines = attempt.check_output.strip().split("\n")[-10:]
                tell("\n".join(["The check failed.", *last_lines]), fg="red")
    return False


def _as_json(attempt: "TaskInfo", *, is_picked: bool) -> JsonObject:
    added, removed = attempt.line_counts
    usage = attempt.usage
    return {
        "head": attempt.head,
        "passed": attempt.passed,
        "picked": is_picked,
        "session": attempt.id,
        "model": attempt.model,
        "answer": attempt.answer,
        "error": attempt.error,
        "added": added,
        "removed": removed,
        "files": [each.to_json(patch=False) for each in attempt.changes],
        "tokens": usage.tokens if usage else None,
        "cost": usage.cost.total if usage and usage.cost else None,
        "seconds": round(attempt.seconds, 2),
    }


def _node(context: click.Context, argument: click.Parameter, word: str) -> str:
    if not (_NODE.fullmatch(word) or word.upper() == "HEAD" or any(context.params.values())):
        raise NotForThisCommand(f"{one_line(word, 80)!r} is not the id of a node.")
    return word


@click.command("adopt")
@click.argument("node", callback=_node)
@click.option("--conversation", is_flag=True, help="Also go on from the task's conversation.")
@click.option("--diff", "only_show", is_flag=True, help="Only show what the task changed.")
@store_option
def adopt_command(node: str, conversation: bool, only_show: bool, store: str | None) -> None:
    """Merge what the task or attempt at NODE changed into the project. On a conflict nothing is written."""
    from playfilo import open_agent
    from playfilo.cli.graph.diff import show_patches
    from playfilo.cli.running.printing import run_until_signalled
    from playfilo.cli.running.progress import report_notices
    from playfilo.config import load_config
    from playfilo.store import sessions
    from playfilo.store.tasks import PARENT
    from playfilo.tasks.adoption import find_work
    from playfilo.workspace.diff import diffs

    with open_view(store) as view:
        work = find_work(view, node)
        parent = sessions.get(view.store, str(work.task.header.get(PARENT)))
    if only_show:
        return show_patches(diffs(load_config(), work.base, work.files))

    async def adopt() -> None:
        session = parent.id if parent else None
        async with open_agent(session=session, store=store, discover=False, on_event=report_notices) as agent:
            move = await agent.adopt(work.node.id, conversation=conversation)
        show(move.summary + " `playfilo -c` goes on from the task's conversation." * conversation)
        if move.restored:
            show(f"To take it back: playfilo rewind {short(move.way_back)} --files")

    return run_until_signalled(adopt())
