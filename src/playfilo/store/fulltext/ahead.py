"""Finding the terms of many nodes on a second core, while the first hashes the nodes that follow."""

import os
import pickle
import subprocess
import sys
from contextlib import suppress

from playfilo.history.nodes import Node
from playfilo.store.fulltext import words
from playfilo.store.fulltext.documents import searchable_text
from playfilo.store.fulltext.index import document_of
from playfilo.store.fulltext.words import Document

WORTHWHILE = 500
"""With fewer nodes than this, starting a process costs more than it saves."""

_CHUNK = 40


class TermsAhead:
    """Tell it each node as it is made, and ask for its document later. If the helper fails, the work is done here."""

    def __init__(self) -> None:
        self._helper: subprocess.Popen[bytes] | None = None
        self._count = 0
        self._waiting: list[Node] = []
        self._sent: list[Node] = []
        self._found: dict[str, tuple[Node, Document]] = {}

    def expect(self, node: Node) -> None:
        self._count += 1
        if self._count == WORTHWHILE and (os.cpu_count() or 1) > 1:
            with suppress(OSError):
                # As a script, it imports none of the package. In a session of its own, it does not hear Ctrl-C.
                self._helper = subprocess.Popen(
                    [sys.executable, "-P", words.__file__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
        if self._helper:
            self._waiting.append(node)
            if len(self._waiting) == _CHUNK:
                self.exchange()

    def exchange(self) -> None:
        """Take the last answer and send what waits. With one request at a time, neither pipe can block the other."""
        if not (self._helper and self._helper.stdin and self._helper.stdout):
            return
        try:
            if self._sent:
                answers = zip(self._sent, pickle.load(self._helper.stdout), strict=True)
                self._found |= {node.id: (node, Document(*answer)) for node, answer in answers}
            self._sent, self._waiting = self._waiting, []
            if self._sent:
                pickle.dump([searchable_text(node) for node in self._sent], self._helper.stdin)
                self._helper.stdin.flush()
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()

    def document_of(self, node: Node) -> Document:
        if node.id not in self._found:
            self.exchange()
        expected, document = self._found.get(node.id, (None, Document(0, "")))
        return document if expected is node else document_of(node)  # A masked node has the same id.

    def forget(self) -> None:
        """After each batch, so that memory does not grow with the nodes that the store already had."""
        self._found.clear()

    def close(self) -> None:
        helper, self._helper = self._helper, None
        if helper:
            with suppress(OSError), helper:
                helper.kill()
