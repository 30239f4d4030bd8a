"""What a task is told of its part, and what its parent is told of it."""

from collections.abc import Sequence

from playfilo.agent.events import TaskInfo
from playfilo.history.nodes import short
from playfilo.resources import NamedAgent
from playfilo.tasks.assignment import Assignment, TaskFiles
from playfilo.text import clip_middle, count, one_line
from playfilo.workspace.task_folders.folder import TaskFolder
from playfilo.workspace.workspace import listing

ANSWERS_LENGTH = 32_000
"""Characters, for all the tasks of one call."""
_LONGEST_ANSWER, _SHORTEST_CLIP = 12_000, 500
_FILES_LISTED = 20
_TASK_REPEATED = 2000

DELEGATED = "The tasks have begun. This branch of the conversation is one of them."
NOT_HERE = "The result of this call goes to the main conversation, and is not known on this branch."
FRESH_START = "(Left out: you start with a fresh context. Your memory tools can read what came before.)"
SIDE_QUESTION = (
    "The user has a side question. Answer it briefly, from what you know if you can. The main work goes on without "
    "you, so do not continue it. You can read, and cannot change any file."
)
_FILES = {
    "read": "You can read and run commands that write nothing, and cannot change any file.",
    "own": "You work on your own copy of the project's files, which the parent may adopt. Leave your changes in place.",
}


def task_role(number: int, total: int, files: TaskFiles, agent: NamedAgent | None) -> str:
    others = f" of {total}; others do the rest" if total > 1 else ""
    role = (
        f"You are now task {number}{others}. Do only the task in the next message, yourself. {_FILES[files]} "
        "The parent sees nothing but your last message, so make that complete, with exact names and paths."
    )
    return f"{role}\n\nAct as the agent {agent.name}:\n{agent.body}" if agent else role


def aside(*paragraphs: str) -> str:
    text = "\n\n".join(filter(None, paragraphs))
    return text and f"[{text}]"


def role_again(assignment: Assignment, caveats: str) -> str:
    if not assignment.role:
        return aside(caveats)
    opening = "A reminder of your part. What the user asked before it is the main conversation's work, not yours."
    message = f"That message was:\n{clip_middle(assignment.message.text, _TASK_REPEATED)}"
    return aside(opening, assignment.role, message, caveats)


def folder_caveats(folder: TaskFolder, *, is_in_place: bool, has_overlay: bool) -> str:
    """Nothing where the copy can pass for the project."""
    borrowed, missing = listing(folder.extras.borrowed, 10), listing(folder.extras.missing, 10)
    lines = []
    if not is_in_place:
        lines.append(
            f"Your commands run in a copy of the project, at {folder.root}. In a command, {folder.project} is the "
            "original: never change it, and use relative paths. An editable install also points at the original, so "
            "make sure that your tests import your copy, such as with PYTHONPATH."
        )
        lines += [f"These are links to the originals, so write nothing in them: {borrowed}."] * bool(borrowed)
    elif borrowed and not has_overlay:
        lines.append(f"These are read-only here, so have builds write elsewhere: {borrowed}.")
    lines += [f"Your copy lacks: {missing}."] * bool(missing)
    return " ".join(lines)


def report(tasks: Sequence[TaskInfo]) -> str:
    room = max(min(ANSWERS_LENGTH // len(tasks), _LONGEST_ANSWER), _SHORTEST_CLIP)
    parts = [_outcome(task, room) for task in tasks]
    if any(task.changes for task in tasks):
        parts.append("The project's files are as they were. `adopt` merges a task's changes into them.")
    return "\n\n".join(parts)


def progress_line(name: str, head: str, text: str, *, has_ended: bool) -> str:
    return f"{name.capitalize()} ({one_line(text, 60)}) {'ended at' if has_ended else 'had got to'} [{short(head)}]."


def changed_files(task: TaskInfo) -> str:
    named = ["{} (+{} -{})".format(each.change.path, *each.line_counts) for each in task.changes]
    return f"Changed {count(len(named), 'file')}: {listing(named, _FILES_LISTED)}" if named else "Changed no file."


def _outcome(task: TaskInfo, room: int) -> str:
    title = f"{task.name.capitalize()} [{short(task.head)}]"
    if task.state == "done":
        lines = [f"{title}:", clip_middle(task.answer, room) or "(It ended without a word.)"]
    else:
        lines = [f"{title} {task.state}. {clip_middle(task.error or '', room)}"]
    if task.files == "own":
        lines.append(changed_files(task))
    if task.unkept:
        lines.append(f"Not kept, since snapshots leave them out: {listing(task.unkept, _FILES_LISTED)}")
    return "\n".join(lines)
