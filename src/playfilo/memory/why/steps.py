"""What the conversation says about a step: its calls, the request that it served, and whether it was left behind."""

import posixpath
import re
from collections.abc import Sequence
from functools import cache
from itertools import islice

from playfilo.formats.edits import written_by
from playfilo.history.entries import as_object, as_text
from playfilo.history.jsontext import dumps
from playfilo.history.messages import AssistantMessage, Thinking, ToolCall, ToolResultMessage
from playfilo.history.nodes import Node
from playfilo.history.notes import JUMP_FIELD, is_instruction
from playfilo.memory.view import View
from playfilo.memory.why.lines import Source
from playfilo.memory.why.revisions import Revision, Step
from playfilo.store import graph, snapshots, why
from playfilo.store.actions import Action

# These bring in lines that were written elsewhere. Their forms that change no file are left out.
_GIT_FETCHES = re.compile(
    r"\b(?:gh\s+pr\s+checkout|git\s+(?:-[cC]\s+\S+\s+|--\S+\s+)*"
    r"(?:checkout(?!\s+-[bB])|switch(?!\s+-[cC])|stash(?!\s+(?:list|show))|reset(?=[^;&|\n]*--hard)"
    r"|restore|revert|merge|rebase|cherry-pick|pull|clone|submodule\s+update))(?![\w-])[^;&|\n]*"
)
# What stands before the name of a file that a command changes. Most others that name one only read or run it.
_BEFORE_A_TARGET = (
    r"(?:>\s*[^\s;&|]*|\b(?:open|Path)\([^\s,]*|\b(?:tee|mv|cp|patch)\s[^;&|\n]*"
    r"|\b(?:sed|perl)\s+(?:-\S+\s+)*?-(?:\w*i|-in-place)(?:(?!&&).)*)"
)
_NODES_BACK = 20
_MAY_CHANGE_IT, _NAMES_IT, _CHANGES_IT, _WRITES_IT = 1, 2, 3, 4
"""How clearly a call is aimed at a file."""


class StepReader:
    """Reads each node once."""

    def __init__(self, view: View) -> None:
        self._view, self._store = view, view.store
        self.node = cache(lambda node_id: graph.node(view.store, node_id))
        self.results = cache(self._results)
        self._moves = cache(lambda session: why.moves(view.store, session))

    def calls(self, reply: str) -> Sequence[ToolCall]:
        message = self.node(reply).message
        return message.calls if isinstance(message, AssistantMessage) else ()

    def step_of(self, revision: Revision) -> Step:
        """Of those that ran at once, the one that most clearly meant this file."""
        if len(revision.steps) == 1:
            return revision.steps[0]
        return max(revision.steps, key=lambda step: self._aim(step, revision.path))

    def source_of(self, revision: Revision) -> Source | None:
        if revision.cause == "restore":
            arrival = self.node(revision.mark.node) if revision.mark and revision.mark.node else None
            target = snapshots.mark_at(self._store, arrival.parent_id) if arrival else None
            return Source(True, up_to=target.seq) if target else Source(True)
        if revision.cause != "tools":
            return Source()
        step = self.step_of(revision)
        if adopted := self._adopted_sessions(step):
            return Source(True, adopted)
        return Source() if self._runs_git(step) and self._aim(step, revision.path) < _WRITES_IT else None

    def only_fetched(self, revision: Revision) -> bool:
        """Whether a step adopted a task or had git bring in files, and did nothing else to this one."""
        step = self.step_of(revision)
        return self._aim(step, revision.path) < _CHANGES_IT and (self._runs_git(step) or bool(self._adopted(step)))

    def call_that_wrote(self, reply: str, path: str, text: str) -> ToolCall | None:
        quoted = dumps(text.strip())[1:-1]
        calls = reversed(self.calls(reply))
        return max(calls, key=lambda call: (quoted in dumps(call.arguments), _aim(call, path)), default=None)

    def prompt(self, node_id: str) -> Node | None:
        """The user's last message before a node. After a jump, that is the last on the branch that was left."""
        for node in graph.ancestors(self._store, node_id, kind="user"):
            if is_instruction(node):
                return node if self._view.reachable([node.id]) else None
            left = as_text(as_object(node.entry.get(JUMP_FIELD)).get("from"))
            if left and graph.places(self._store, [left]):
                return self.prompt(left)
        return None

    def said(self, reply: str) -> str | None:
        """The model's words with these calls, or else its last before them for the same request."""
        for node in islice(graph.ancestors(self._store, reply), _NODES_BACK):
            if node.kind == "user":
                break
            if isinstance(message := node.message, AssistantMessage):
                thoughts = [part.text for part in message.content if isinstance(part, Thinking)]
                if words := message.text.strip() or "\n".join(thoughts).strip():
                    return words
        return None

    def answer(self, reply: str) -> str | None:
        """How the model ended the request."""
        last = why.last_reply(self._store, reply)
        message = self.node(last).message if last and self._view.reachable([last]) else None
        return (message.text.strip() or None) if isinstance(message, AssistantMessage) and not message.calls else None

    def left_by(self, session: str, node_id: str) -> Action | None:
        """The last jump or rewind that left a node behind, unless a later one came back to it."""
        place = graph.place(self._store, node_id)
        for move in reversed(self._moves(session)):
            ends = graph.places(self._store, [end for end in (move.from_node, move.to_node) if end])
            was_there, is_there = (
                end in ends and graph.is_ancestor(self._store, place, ends[end])
                for end in (move.from_node or "", move.to_node or "")
            )
            if is_there or was_there:
                return None if is_there else move
        return None

    def _aim(self, step: Step, path: str) -> int:
        return max((_aim(call, path) for call in self.calls(step.reply)), default=0)

    def _runs_git(self, step: Step) -> bool:
        return any(_GIT_FETCHES.search(_command(call)) for call in self.calls(step.reply))

    def _results(self, reply: str) -> list[Node]:
        found, place = [], graph.place(self._store, reply)
        while following := [each for each in graph.children(self._store, place) if each.kind == "toolResult"]:
            place = following[0]
            found.append(place.id)
        return graph.nodes(self._store, found)

    def _adopted(self, step: Step) -> list[str]:
        """The heads of the tasks whose files a step merged into the project."""
        results = [node.message for node in self.results(step.reply)]
        details = [each.details for each in results if isinstance(each, ToolResultMessage) and not each.is_error]
        return [head for each in details if (head := as_text(as_object(each).get("adopted")))]

    def _adopted_sessions(self, step: Step) -> set[str]:
        heads = graph.places(self._store, self._adopted(step))
        return {mark.session for head in heads if (mark := snapshots.mark_at(self._store, head))}


def _aim(call: ToolCall, path: str) -> int:
    if _is_for_the_file(call, path):
        return _WRITES_IT
    if (name := path.rpartition("/")[2]) in (command := _GIT_FETCHES.sub("", _command(call))):
        return _CHANGES_IT if re.search(_BEFORE_A_TARGET + re.escape(name), command) else _NAMES_IT
    return _MAY_CHANGE_IT if _command(call) else 0


def _is_for_the_file(call: ToolCall, path: str) -> bool:
    """The call's path is absolute, or relative to a working folder that may be anywhere in the work tree."""
    given = ("/" + posixpath.normpath(each.path).rpartition("../")[2] for each in written_by(call))
    return any(name.endswith(f"/{path}") or f"/{path}".endswith(name) for name in given)


def _command(call: ToolCall) -> str:
    return as_text(call.arguments.get("command")) or ""
