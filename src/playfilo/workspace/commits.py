"""A snapshot as a git commit: what `git fast-import` is given, and what is read back."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from playfilo.workspace.snapshot import Reason, Snapshot, SnapshotError

COPY = "copy"
"""The committer of a private copy."""

Edit = tuple[str, tuple[str, bytes] | None]
"""A path with its mode and content, or with None to drop it."""


def decode_commit(snapshot_id: str, commit: str, content: bytes) -> Snapshot:
    headers, _, message = content.decode(errors="replace").partition("\n\n")
    name, _, git_head = headers.partition("\ncommitter ")[2].partition(">")[0].partition(" <")
    try:
        return Snapshot(snapshot_id, commit, json.loads(message), git_head, name == COPY)
    except ValueError:
        raise SnapshotError(f"The snapshot {snapshot_id} is damaged.") from None


def import_stream(
    tree: bytes | None, edits: Iterable[Edit], left_out: Callable[[], Mapping[str, Reason]], committer: bytes
) -> Iterator[bytes]:
    drops, additions = [], []
    for mark, (path, file) in enumerate(edits, start=2):
        name = re.sub(rb'["\\\n]', lambda match: b"\\%03o" % match[0][0], os.fsencode(path))
        if file is None:
            drops.append(b'D "%b"\n' % name)
        else:
            yield b"blob\nmark :%d\ndata %d\n%b\n" % (mark, len(file[1]), file[1])
            additions.append(b'M %b :%d "%b"\n' % (file[0].encode(), mark, name))
    message = json.dumps(left_out(), sort_keys=True).encode()
    # With no date, the same files always make the same commit.
    yield b"commit refs/heads/import\nmark :1\ncommitter %b 0 +0000\ndata %d\n%b\n" % (committer, len(message), message)
    if tree:
        yield b'M 040000 %b ""\n' % tree
    yield from drops
    yield from additions
    yield b"\nget-mark :1\nreset refs/heads/import\n\ndone\n"
