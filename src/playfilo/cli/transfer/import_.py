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
from playfilo.formats.programs import usual_places
from playfilo.llm.connect import known_keys
from playfilo.memory.projects import project_at
from playfilo.store import sessions
from playfilo.store.base import BULK
from playfilo.store.opening import open_store
from playfilo.text import count
from playfilo.transfer.importing import Outcome, find_files, import_files


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False), metavar="[PATH]...")
@store_option
def import_command(paths: Sequence[Path], store: str | None) -> int:
    """Import other agents' session files, or folders of them.

    It reads Pi, Claude Code, Codex, Gemini CLI, opencode, OpenClaw, GitHub Copilot CLI, Qwen Code and aider. With no
    PATH, their usual folders are imported. The files are only read, and only what is new is added.
    """
    config = load_config()
    usual = [] if paths else list(usual_places(config.environ, Path.cwd()))
    roots = paths or [place for *_, places in usual for place in places]
    sizes = [_survey([path], path, None) for path in paths]
    sizes += [_survey(places, home, program.title) for program, home, places in usual if places]
    if not any(files for files, _ in sizes):
        patterns = [home / place for program, home, _ in usual for place in program.places]
        looked_in = "".join(f"\n  {place}" for place in paths or patterns)
        tell(f"No session files were found in:{looked_in}\nName others with `playfilo import PATH`.")
        return 1 if paths else 0
    tally: Counter[str] = Counter()
    last, all_are_here = None, True
    try:
        with open_store(config, store, create=True) as opened, _progress(sum(size for _, size in sizes)) as bar:
            opened.redactor.keys.update(known_keys(config))
            here = project_at(opened, Path.cwd(), config.environ)
            files = (file for root in roots for file in find_files(root, named=bool(paths)))
            for last in import_files(opened, files, partial(_above, bar, warn)):
                tally.update({last.state: 1, "entries": last.added, "bad lines": last.bad_lines})
                if all_are_here and last.state == "imported" and (session := sessions.get(opened, last.session or "")):
                    all_are_here = session.project == here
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
    _suggest(last, tally, all_are_here=all_are_here)
    return 1 if tally["failed"] else 0


def _survey(roots: Sequence[Path], home: Path, tool: str | None) -> tuple[int, int]:
    """How many files and bytes there are. They are found again when their turn comes, so no list is kept."""
    files = size = 0
    is_folder = False
    for file in (file for root in roots for file in find_files(root, named=not tool)):
        files, size, is_folder = files + 1, size + file.size, not file.named
    if is_folder:
        where = roots[0] if len(roots) == 1 else home
        megabytes = f" ({size / 2**20:,.1f} MB)" * (size >= 2**20)
        tell(f"{f'{tool}: ' if tool else ''}{count(files, 'file')}{megabytes} in {where}")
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


def _suggest(last: Outcome | None, tally: Counter[str], *, all_are_here: bool) -> None:
    if tally["imported"]:
        only = last.session if last and tally["imported"] == 1 and last.added else None
        every, scope = ("", "") if all_are_here else (" --all", " --scope all")
        tell(f"List them with `playfilo sessions{every}`, or find a moment with `playfilo search{scope} WORDS`.")
        tell(f"Go on with `playfilo --session {shlex.quote(only) if only else 'ID'}`.")
