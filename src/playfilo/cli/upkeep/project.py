"""`project`."""

from pathlib import Path

import click

from playfilo.cli.options import store_option
from playfilo.cli.output import show
from playfilo.config import load_config
from playfilo.fs import user_path
from playfilo.memory.projects import project_at
from playfilo.memory.projects.linking import link
from playfilo.memory.projects.recognising import is_present
from playfilo.store import folders, sessions
from playfilo.store.opening import open_store
from playfilo.text import count


@click.group("project", invoke_without_command=True)
@store_option
@click.pass_context
def project_command(context: click.Context, store: str | None) -> None:
    """List the folders in which this project has been seen."""
    context.obj = store
    if context.invoked_subcommand:
        return
    config = load_config()
    with open_store(config, store) as opened:
        project = project_at(opened, Path.cwd(), config.environ)
        known = folders.of_project(opened, project)
        show(f"This project has {count(len(sessions.recent(opened, project)), 'session')}.")
    present = {folder.path for folder in known if is_present(folder)}
    for path, has_moved in {folder.path: folder.has_moved for folder in reversed(known)}.items():
        show(f"  {path}" + ("" if path in present else "  (moved)" if has_moved else "  (not on this machine)"))


@project_command.command("link")
@click.argument("old_path")
@store_option
@click.pass_obj
def link_command(outer_store: str | None, old_path: str, store: str | None) -> None:
    """Make this folder and the one that was at OLD_PATH one project, with the sessions and snapshots of both."""
    config = load_config()
    with open_store(config, store or outer_store, access="write") as opened:
        gained = link(opened, Path.cwd(), user_path(old_path), config.environ)
    if gained is None:
        show(f"This folder and {old_path} are one project already.")
    else:
        show(f"Linked. This project has gained {count(gained, 'session')} from {old_path}.")
