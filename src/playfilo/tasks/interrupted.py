"""Telling the model of the tasks that a kill cut short."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from playfilo.agent.batch import result_of
from playfilo.agent.runtime import Runtime
from playfilo.history.messages import AssistantMessage, ToolResultMessage
from playfilo.history.nodes import Node
from playfilo.history.tasks import task_mark
from playfilo.store import graph, sessions
from playfilo.store.base import Store, StoreError
from playfilo.tasks.branch import last_target
from playfilo.tasks.tools import DELEGATE
from playfilo.tasks.wording import progress_line

_ENDED = "Playfilo was ended before this call returned, and its tasks no longer run."
_WAY_ON = "`recall` shows a task's node, `adopt` takes its files as they were there, and `tobe` goes on from it."


def answer_interrupted(runtime: Runtime) -> None:
    """Before a prompt. Any other call that has no result is said to be interrupted when a request is made."""
    path = runtime.session.path
    start = next((index for index in reversed(range(len(path))) if path[index].kind == "assistant"), None)
    if start is None or not isinstance(reply := path[start].message, AssistantMessage):
        return
    answered = {node.message.call_id for node in path[start:] if isinstance(node.message, ToolResultMessage)}
    for call in reply.calls:
        with suppress(StoreError):
            is_open = call.name == DELEGATE and call.id not in answered
            if is_open and (lines := list(_progress(runtime.services.store, path[start:], call.id))):
                runtime.record(result_of(call, "\n".join([_ENDED, *lines, _WAY_ON]), is_error=True))


def _progress(store: Store, nodes: Sequence[Node], call_id: str) -> Iterator[str]:
    below = [child.id for node in nodes for child in graph.children(store, graph.place(store, node.id))]
    for mark in filter(None, map(task_mark, graph.nodes(store, below))):
        if mark.call == call_id and (task := sessions.get(store, mark.session)) and task.head:
            last = graph.node(store, task.head).message
            has_ended = isinstance(last, AssistantMessage) and not (last.calls or last.failed)
            yield progress_line(
                mark.name, last_target(graph.ancestors(store, task.head)), mark.text, has_ended=has_ended
            )
