"""`life`: the graph around a node."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from playfilo.history.describe import FilterMode, age, archive, is_shown, preview, speaker
from playfilo.history.nodes import SHORT, Node, short
from playfilo.history.tasks import TaskMark, task_mark
from playfilo.memory.contexts import ContextSizes
from playfilo.memory.view import View, is_target, nearest_target, resolve
from playfilo.store import graph, sessions
from playfilo.store.graph import Place
from playfilo.store.tasks import is_task
from playfilo.text import count, one_line

MAX_NODES = 200
"""In each direction."""

_MAX_HIDDEN = 2000
_MAX_BRANCHES = 5
_MAX_TASKS = 16
_OTHER_SESSIONS = 5


@dataclass(frozen=True)
class Life:
    text: str
    nodes: list[Node]
    """Those that have a line of their own, oldest first."""
    tokens: dict[str, int | None] = field(default_factory=dict)
    """For each of them that is a target, by id: the size of the context there, if that is known."""


@dataclass(frozen=True)
class _Drawing:
    view: View
    focus: Node
    mode: FilterMode
    width: int
    labels: dict[str, str]
    sizes: ContextSizes
    drawn: list[Node] = field(default_factory=list)
    tokens: dict[str, int | None] = field(default_factory=dict)

    def shows(self, node: Node) -> bool:
        return node.id in (self.focus.id, self.view.head) or is_shown(node, self.mode)

    def line(self, node: Node) -> str:
        self.drawn.append(node)
        if is_target(self.view.store, node.id):
            self.tokens[node.id] = self.sizes.at(node.id)
        name = f"[{short(node.id)}]" if node.id in self.tokens else " " * (SHORT + 2)
        marks = [f"label {one_line(self.labels[node.id], 40)}"] if node.id in self.labels else []
        marks += ["HEAD"] * (node.id == self.view.head) + ["FOCUS"] * (node.id == self.focus.id != self.view.head)
        start = f"{name} {age(node.timestamp):>3} {speaker(node)}: "
        end = _size(self.tokens.get(node.id)) + f"  ◀ {', '.join(marks)}" * bool(marks)
        return start + preview(node, max(self.width - len(start + end), 20)) + end

    def children(self, place: Place) -> list[Place]:
        found = {child.id: child for child in graph.children(self.view.store, place)}
        return [found[node_id] for node_id in self.view.reachable(list(found))]

    def tasks(self, branches: list[Place]) -> dict[str, TaskMark]:
        """By the id of the branch's first node."""
        tops = graph.nodes(self.view.store, [top.id for top in branches if top.kind == "custom"])
        return {top.id: mark for top in tops if (mark := task_mark(top))}

    def task_line(self, top: str, mark: TaskMark) -> str:
        task = sessions.get(self.view.store, mark.session)
        head = nearest_target(self.view, graph.node(self.view.store, (task and task.head) or top))
        start, size = (
            f"  ├─ {one_line(mark.name, 40)} at [{short(head)}]: ",
            _size((head and self.sizes.at(head)) or None),
        )
        return start + one_line(mark.text, max(self.width - len(start + size), 20)) + size

    def folded(self, branches: list[Place]) -> list[str]:
        tasks = self.tasks(branches)
        branches = [top for top in branches if top.id not in tasks]
        older = len(branches) - _MAX_BRANCHES
        lines = [f"  ├─ {count(older, 'older branch', 'older branches')}"] if older > 0 else []
        lines += [f"  ├─ {count(len(tasks) - _MAX_TASKS, 'older task')}"] * (len(tasks) > _MAX_TASKS)
        lines += [self.task_line(top, mark) for top, mark in list(tasks.items())[-_MAX_TASKS:]]
        for top in branches[-_MAX_BRANCHES:]:
            size, newest, complete = graph.subtree(self.view.store, top)
            end = graph.node(self.view.store, (self.view.reachable([newest.id]) or [top.id])[0])
            start = f"  ├─ branch of {'' if complete else 'over '}{count(size, 'node')}"
            target = nearest_target(self.view, end)
            start += f" to [{short(target)}], from "
            first, size_there = graph.node(self.view.store, top.id), _size(self.sizes.at(target) if target else None)
            room = max(self.width - len(start + size_there), 20)
            lines.append(start + one_line(f"{speaker(first)}: {preview(first, self.width)}", room) + size_there)
        return lines


def life(
    view: View,
    focus: str = "HEAD",
    *,
    ancestors: int = 3,
    children: bool = True,
    max_depth: int = 10,
    filter_mode: FilterMode = "default",
    width: int = 140,
) -> Life:
    if view.head is None and focus.upper() == "HEAD":
        return Life(archive("the graph", ["Nothing has been recorded here yet.", *_other_sessions(view, width)]), [])
    node = resolve(view, focus)
    labels = sessions.labels(view.store, view.session_id or "")
    drawing = _Drawing(view, node, filter_mode, width, labels, ContextSizes(view.store))
    above = list(_above(drawing, min(ancestors, MAX_NODES)))[::-1]
    drawing.drawn.reverse()
    below = _below(drawing, min(max_depth, MAX_NODES)) if children else ()
    lines = [*above, drawing.line(node), *below, *_other_sessions(view, width)]
    return Life(archive(f"the graph around {short(node.id)}, oldest first", lines), drawing.drawn, drawing.tokens)


def _above(drawing: _Drawing, wanted: int) -> Iterator[str]:
    """Newest first."""
    store, child = drawing.view.store, graph.place(drawing.view.store, drawing.focus.id)
    for node in islice(graph.ancestors(store, drawing.focus.parent_id if child.depth else None), _MAX_HIDDEN):
        if not wanted and drawing.shows(node):
            break
        place = graph.place(store, node.id)
        yield from reversed(drawing.folded([other for other in drawing.children(place) if other != child]))
        if drawing.shows(node):
            yield drawing.line(node)
            wanted -= 1
        child = place
    if child.depth:
        yield f"… {count(child.depth, 'earlier node')}"


def _below(drawing: _Drawing, wanted: int) -> Iterator[str]:
    """Follows the way to HEAD where there is one, else the newest branch that is not a task's."""
    view, store = drawing.view, drawing.view.store
    place, head = graph.place(store, drawing.focus.id), graph.place(store, view.head or drawing.focus.id)
    for _ in range(_MAX_HIDDEN):
        if not (branches := drawing.children(place)):
            return
        if not wanted:
            break
        on_path = (child for child in branches if len(branches) > 1 and graph.is_ancestor(store, child, head))
        tasks = drawing.tasks(branches)
        if not (onward := next(on_path, None) or next((each for each in branches[::-1] if each.id not in tasks), None)):
            break
        place = onward
        yield from drawing.folded([other for other in branches if other != place])
        if drawing.shows(node := graph.node(store, place.id)):
            yield drawing.line(node)
            wanted -= 1
    yield from drawing.folded(drawing.children(place))


def _size(tokens: int | None) -> str:
    """What a jump to a target leaves in the context."""
    return "" if tokens is None else f" ({count(tokens, 'token')})"


def _other_sessions(view: View, width: int) -> list[str]:
    recent = [each for each in sessions.recent(view.store, view.project, 20 * _OTHER_SESSIONS) if not is_task(each)]
    lines = []
    for session in [session for session in recent if session.id != view.session_id and session.title is not None][
        :_OTHER_SESSIONS
    ]:
        if session.head and (target := nearest_target(view, graph.node(view.store, session.head))):
            size = _size(ContextSizes(view.store).at(target))
            title = one_line(session.name or session.title or "", max(width - 20 - len(size), 20))
            lines.append(f"[{short(target)}] {age(session.updated):>3} {title}{size}")
    return ["", "Where this project's other recent sessions stand:", *lines] if lines else []
