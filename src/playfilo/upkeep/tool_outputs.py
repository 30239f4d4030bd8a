"""Which files of kept tool output a history still names."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from playfilo.store.base import Store
from playfilo.store.upkeep.integrity import blob_pages
from playfilo.upkeep import home

_NAME = re.compile(r"bash-\d{8}-[0-9a-f]{8}\.log")


def output_names(texts: Iterable[str]) -> set[str]:
    return {name for text in texts for name in _NAME.findall(text)}


def unnamed_outputs(
    folder: Path, store: Store, names: Iterable[str], leaving: Collection[Path | str] = ()
) -> list[Path]:
    """Those of these files under the home `folder` that no blob and no session file names, but the `leaving` ones."""
    unnamed = {name for name in names if (folder / "output" / name).is_file()}
    for blobs in blob_pages(store) if unnamed else ():
        unnamed -= output_names(blob.content for blob in blobs if blob.id not in leaving)
    # Another store can share this home, and its sessions have their files here too.
    for file in home.files_below(folder / "sessions"):
        if unnamed and file.resolve() not in leaving:
            unnamed -= output_names(chunk.decode(errors="ignore") for chunk in home.chunks(file))
    return [folder / "output" / name for name in sorted(unnamed)]
