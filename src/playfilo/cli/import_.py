"""`import`."""

import shlex
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click
from rich.console import Console
from rich.progress import Progress, SpinnerColumn

from playfilo.cli.options import store_option
from playfilo.cli.output import complain, show, tell, warn
from playfilo.config import load_config
from playfilo.formats.folders import usual_folders
from playfilo.llm.connect import known_keys
from playfilo.store.base import BULK
from playfilo.store.opening import open_store
from playfilo.text import count
from playfilo.transfer.importing import Outcome, find_files, import_files

_TOOLS = {"pi": "Pi", "claude-code": "Claude Code", "codex": "Codex"}


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False), metavar="[PATH]...")
@store_option
def import_command(paths: Sequence[Path], store: str | None) -> int:
    """Import session files of Pi, Claude Code and Codex, or folders of them.

    With no PATH, those tools' usual folders are imported. The files are only read, and only what is new is added.
    """
    config = load_config()
    usual = {folder: _TOOLS[origin] for origin, folders in usual_folders(config.environ).items() for folder in folders}
    roots = paths or [folder for folder in usual if folder.is_dir()]
    sizes = [_survey(root, usual.get(root)) for root in roots]
    if not any(files for files, _ in sizes):
        looked_in = "".join(f"\n  {folder}" for folder in paths or usual)
        tell(f"No session files (*.jsonl) were found in:{looked_in}\nName others with `playfilo import PATH`.")
        return 1 if paths else 0
    tally: Counter[str] = Counter()
    last = None
    try:
        with open_store(config, store, create=True) as opened, _progress(sum(size for _, size in sizes)) as bar:
            opened.redactor.keys.update(known_keys(config))
            files = (file for root in roots for file in find_files(root))
            for last in import_files(opened, files, partial(_above, bar, warn)):
                tally.update({last.state: 1, "entries": last.added, "bad lines": last.bad_lines})
                # The tools' own folders hold many files with no conversation, which nobody needs to hear of.
                if last.problem and (last.state == "failed" or paths):
                    _above(bar, complain if last.state == "failed" else warn, last.problem)
                bar.advance(bar.task_ids[0], last.file.size)
            if tally["entries"] >= BULK:
                opened.after_bulk_write()
    except KeyboardInterrupt:
        show(_summary(tally))
        tell("Interrupted. Run the same command again to import the rest.")
        raise
    show(_summary(tally))
    _suggest(last, tally)
    return 1 if tally["failed"] else 0


def _survey(root: Path, tool: str | None) -> tuple[int, int]:
    """How many files and bytes there are. They are found again when their turn comes, so no list is kept."""
    files = size = 0
    is_folder = False
    for file in find_files(root):
        files, size, is_folder = files + 1, size + file.size, not file.named
    if is_folder:
        tell(f"{f'{tool}: ' if tool else ''}{count(files, 'file')} ({size / 2**20:,.1f} MB) in {root}")
    return files, size


def _progress(total_bytes: int) -> Progress:
    bar = Progress(
        SpinnerColumn(),
        *Progress.get_default_columns(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not sys.stderr.isatty(),
    )
    bar.add_task("Importing", total=total_bytes)
    return bar


def _above(bar: Progress, say: Callable[[str], None], text: str) -> None:
    bar.stop()
    say(text)
    bar.start()


def _summary(tally: Counter[str]) -> str:
    added = f"Imported {count(tally['entries'], 'entry', 'entries')} from {count(tally['imported'], 'file')}."
    notes = (
        ("unchanged", "file", "had nothing new"),
        ("skipped", "file", "held no conversation"),
        ("forgotten", "file", "held a forgotten session"),
        ("failed", "file", "failed"),
        ("bad lines", "line", "could not be read"),
    )
    return " ".join([added, *(f"{count(tally[key], noun)} {what}." for key, noun, what in notes if tally[key])])


def _suggest(last: Outcome | None, tally: Counter[str]) -> None:
    if tally["imported"]:
        only = last.session if last and tally["imported"] == 1 and last.added else None
        tell("List them with `playfilo sessions --all`, or find a moment with `playfilo search --scope all WORDS`.")
        tell(f"Go on with `playfilo --session {shlex.quote(only) if only else 'ID'}`.")
