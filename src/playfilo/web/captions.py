"""What a node's row in the graph says."""

import re

from playfilo.history.describe import preview, speaker
from playfilo.history.jsontext import JsonObject
from playfilo.history.nodes import Node
from playfilo.history.tasks import task_mark
from playfilo.text import one_line, printable

_PREVIEW_LENGTH = 100
_RULE = re.compile("[-=_*~─]{4,}")


def caption(node: Node) -> JsonObject:
    mark = task_mark(node)
    who, words = (mark.name, mark.text) if mark else (speaker(node), preview(node, 2 * _PREVIEW_LENGTH))
    words = one_line(_RULE.sub(lambda rule: rule[0][:3], words), _PREVIEW_LENGTH)
    return {"speaker": printable(one_line(who, 50)), "preview": printable(words)}
