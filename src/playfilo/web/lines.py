"""From a line of a diff to `why`, which knows lines by their place in the file on disk."""

import os
from pathlib import Path

from playfilo.config import Config
from playfilo.errors import PlayfiloError
from playfilo.memory.view import shell_view
from playfilo.memory.why.files import read_file, why
from playfilo.store.base import Store
from playfilo.web.entries import shown
from playfilo.workspace.blame import lines_of
from playfilo.workspace.project import work_tree_of

COMPARED = 200
"""Characters of a line that the page sends."""


def why_line(config: Config, store: Store, folder: str, path: str, number: int, text: str) -> str:
    """About the line with this text that is now nearest to `number`. `path` is from the top of the work tree."""
    if not os.path.isdir(folder):  # noqa: PTH112
        raise PlayfiloError(f"`why` reads the file on disk, and the folder {folder} is not on this machine.")
    root = work_tree_of(Path(folder))
    lines = (shown(line.decode(errors="replace"))[:COMPARED] for line in lines_of(read_file(root, Path(path))[2]))
    if not (places := [place for place, line in enumerate(lines, 1) if line == text]):
        raise PlayfiloError(f"This line is not in {path} now, and `why` follows the lines that are.")
    nearest = min(places, key=lambda place: abs(place - number))
    return shown(str(why(config, shell_view(store, root), root, Path(path), nearest)))
