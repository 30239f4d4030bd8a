"""`install` and `uninstall`."""

import os

import click

from playfilo.cli.output import show
from playfilo.hosts.pi import extension

_host = click.argument("host", type=click.Choice(["pi"], case_sensitive=False))


@click.command("install")
@_host
def install_command(host: str) -> None:
    """Put Playfilo's extension into Pi's folder, ~/.pi/agent or $PI_CODING_AGENT_DIR. Run it again after an upgrade."""
    file = extension.extension_file(os.environ)
    if extension.install(file):
        show(f"Installed {file}")
        show("From its next start, Pi records its sessions and has life, recall, trace, search and tobe.")
    else:
        show(f"{file} is up to date.")


@click.command("uninstall")
@_host
def uninstall_command(host: str) -> None:
    """Take Playfilo's extension out of Pi's folder. The graph and Pi's sessions stay."""
    file = extension.extension_file(os.environ)
    if extension.uninstall(file):
        show(f"Removed {file}")
        show("In a session that has jumped, Pi now sees the turns that were left; `playfilo -c` does not.")
    else:
        show(f"There is nothing to remove: {file} does not exist.")
