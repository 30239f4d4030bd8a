"""`diff`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from playfilo.cli.options import json_option, open_view, store_option
from playfilo.cli.output import show, show_json, styled, tell, warn
from playfilo.config import Config, load_config
from playfilo.llm.connect import known_keys
from playfilo.memory.files import mark_of
from playfilo.memory.view import View, resolve
from playfilo.session.services import SessionServices
from playfilo.text import count
from playfilo.travel.comparing import Comparison
from playfilo.travel.recorder import SnapshotRecorder
from playfilo.workspace.diff import FileDiff
from playfilo.workspace.workspace import listing

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command("diff")
@click.argument("node")
@click.argument("other", metavar="[NODE]", required=False)
@click.option("--stat", is_flag=True, help="Only the files, with the lines added and removed.")
@json_option
@store_option
def diff_command(node: str, other: str | None, stat: bool, as_json: bool, store: str | None) -> None:
    """Show how the project's files changed from one NODE to another, or to now."""
    config = load_config()
    with open_view(store) as view:
        redactor = view.store.redactor
        redactor.keys.update(known_keys(config))
        node_id = resolve(view, node).id
        if other:
            comparison = Comparison.between(config, view.store, node_id, resolve(view, other).id)
        else:
            comparison = _since(config, view, node_id)
    # A snapshot that was taken before a key was set may hold it.
    found = [each for each in comparison.diffs() if not redactor.holds(each.patch)]
    if as_json:
        show_json([each.to_json(patch=not stat) for each in found])
    elif stat and found:
        show(_stat(found))
    else:
        show_patches(found)


def show_patches(found: Sequence[FileDiff]) -> None:
    if not found:
        tell("No file differs, of those that snapshots cover.")
    elif sys.stdout.isatty():
        lines = b"".join(each.patch for each in found).decode(errors="replace").removesuffix("\n").split("\n")
        click.echo("\n".join(styled(line, fg=_COLOURS.get(line[:1]), bold=line.startswith("diff ")) for line in lines))
    else:
        sys.stdout.buffer.writelines(each.patch for each in found)


def _since(config: Config, view: View, node_id: str) -> Comparison:
    old = mark_of(view.store, node_id)
    services = SessionServices(config, view.store, Path.cwd(), view.project, persistent=True, warn=warn)
    reader = SnapshotRecorder(services).disk_reader(None)
    present = reader.snapshot()
    for gap in reader.workspace.new_gaps(present):
        warn(gap)
    return Comparison.since(services, old, present.id, reader)


def _stat(found: Sequence[FileDiff]) -> str:
    lines = []
    for each in found:
        size = "binary" if each.is_binary else "+{} -{}".format(*each.line_counts)
        lines.append(f"{each.change.kind:<8} {size:>11}  {listing([each.change.path], 1)}")
    added, removed = map(sum, zip(*(each.line_counts for each in found), strict=True))
    return "\n".join([*lines, f"{count(len(found), 'file')}, +{added} -{removed}"])
