"""`AGENTS.md` and its like, from the most general to the most specific."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from playfilo.resources.bounds import Bounds
from playfilo.resources.files import Unusable, read_text
from playfilo.resources.imports import Importer
from playfilo.resources.model import Instructions
from playfilo.sandbox.environment import real

_NAMES = ("agents.override.md", "agents.md", "claude.md")


def load_instructions(
    own_folders: Sequence[Path], claudes: Path, others: Sequence[Path], user: Path, bounds: Bounds, problems: list[str]
) -> tuple[Instructions, ...]:
    """What a file imports comes before it, since the later of two holds."""
    if not any(map(_files_in, own_folders)):  # As a folder's CLAUDE.md stands in for its AGENTS.md.
        own_folders = [claudes]
    found: dict[Path, Instructions] = {}
    for folder in (*own_folders, *others):
        for path in _files_in(folder):
            try:
                bounds.check_link(path)
                found[folder.resolve()] = Instructions(path, read_text(path).strip())
            except Unusable as cause:
                problems.append(f"Skipped {path}: {cause}.")
                continue
            # A work tree inside its main checkout has its own version of the same file.
            if main := _main_checkout(folder):
                found.pop(main, None)
            break
    importer, ordered = Importer(user, list(found.values()), problems), list[Instructions]()
    for item in found.values():
        check = partial(bounds.check_beside, item.path) if item.path.parent in own_folders else bounds.check_in_project
        ordered += [*importer.imported_by(item, check), item]
    return tuple({item.text: item for item in ordered if item.text}.values())


def _files_in(folder: Path) -> list[Path]:
    try:
        names = sorted(path.name for path in folder.iterdir() if path.name.lower() in _NAMES)
    except OSError:  # Parents that the user may not list are common, and no fault of theirs.
        return []
    return [folder / name for wanted in _NAMES for name in names if name.lower() == wanted]


def _main_checkout(folder: Path) -> Path | None:
    with suppress(Unusable):
        git_dir = real(folder / read_text(folder / ".git").removeprefix("gitdir:").strip())
        if git_dir.parts[-3:-1] == (".git", "worktrees"):
            return git_dir.parents[2]
    return None
