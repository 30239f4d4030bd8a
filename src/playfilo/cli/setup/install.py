"""`install` and `uninstall`."""

import os

import click

from playfilo.cli.output import show, tell
from playfilo.hosts.openclaw import install as openclaw
from playfilo.hosts.pi import extension

_host = click.argument("host", type=click.Choice(["pi", "openclaw"], case_sensitive=False))


@click.command("install")
@_host
def install_command(host: str) -> None:
    """Put Playfilo into Pi or OpenClaw. Run it again after an upgrade.

    Pi gets an extension, in ~/.pi/agent or $PI_CODING_AGENT_DIR. OpenClaw gets a plugin, through its own command.
    """
    if host == "openclaw":
        tell("Waiting for `openclaw plugins install`, and accepting the plugin's capabilities: a harness and 5 tools.")
        openclaw.install()
        show("Installed the plugin playfilo.")
        show("From now on, Playfilo runs and records OpenClaw's turns, with life, recall, trace, search and tobe.")
        show("A model that signs in without an API key stays with OpenClaw's own runtime, and is not recorded.")
        show("For openai/* models, run: openclaw config set models.providers.openai.agentRuntime.id playfilo")
    elif extension.install(file := extension.extension_file(os.environ)):
        show(f"Installed {file}")
        show("From its next start, Pi records its sessions and has life, recall, trace, search and tobe.")
    else:
        show(f"{file} is up to date.")


@click.command("uninstall")
@_host
def uninstall_command(host: str) -> None:
    """Take Playfilo out of Pi or OpenClaw. The graph and the host's own sessions stay."""
    if host == "openclaw":
        if openclaw.uninstall():
            show("Removed the plugin playfilo.")
            show("In a conversation that has jumped, OpenClaw now sees the turns that were left.")
        else:
            show("There is nothing to remove: OpenClaw has no plugin playfilo.")
    elif extension.uninstall(file := extension.extension_file(os.environ)):
        show(f"Removed {file}")
        show("In a session that has jumped, Pi now sees the turns that were left; `playfilo -c` does not.")
    else:
        show(f"There is nothing to remove: {file} does not exist.")
