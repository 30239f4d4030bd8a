"""A session's tree as rows. It is laid out from ids alone, so that only the nodes in sight are read."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from playfilo.types import Link

_DEEPEST = 6


class Twig(NamedTuple):
    id: str
    guide: str
    """The lines that are drawn before it."""
    on_path: bool
    is_here: bool
    """Whether it is the last row of the path to the head."""


def outline(
    links: Iterable[Link], head: str | None, kinds: Collection[str] | None, keep: Collection[str]
) -> list[Twig]:
    """The nodes of these kinds, and those to `keep`. The path to the head runs straight down; branches are indented."""
    nodes = {link.id: link for link in links}
    children: defaultdict[str | None, list[str]] = defaultdict(list)
    for link in nodes.values():
        children[link.parent_id if link.parent_id in nodes else None].append(link.id)

    def is_shown(node_id: str) -> bool:
        return kinds is None or nodes[node_id].kind in kinds or node_id in keep

    path, here = set(), None
    while head in nodes and head:
        path.add(head)
        here, head = here or (head if is_shown(head) else None), nodes[head].parent_id

    rows = []
    waiting: list[tuple[str | None, int, bool]] = [(None, 0, False)]
    while waiting:
        node_id, depth, opens = waiting.pop()
        if node_id and is_shown(node_id):
            levels = min(depth, _DEEPEST)
            guide = "│ " * (levels - 1) + "├ " if opens else "│ " * levels
            rows.append(Twig(node_id, guide, node_id in path, node_id == here))
            opens = False
        if below := children.get(node_id):
            straight = next((child for child in below if child in path), below[-1])
            waiting.append((straight, depth, opens))
            waiting += [(child, depth + 1, True) for child in reversed(below) if child != straight]
    return rows
