"""`acp`."""

import sys
from functools import partial
from importlib.util import find_spec
from typing import Any

import click

from playfilo import PlayfiloError, open_agent, open_history
from playfilo.cli.output import tell
from playfilo.cli.running.printing import run_until_signalled
from playfilo.cli.running.run import agent_options, run

# The editor says which session to open, so the flags for that are not among them.
_SHARED_FLAGS = {
    *("provider", "model", "base_url", "context_window", "thinking", "tools", "max_steps", "max_cost", "timeout"),
    *("system_prompt", "append_system_prompt", "extensions", "skip_broken_extensions", "allow_project_mcp", "store"),
}


@click.command("acp", params=[flag for flag in run.params if flag.name in _SHARED_FLAGS])
@click.option(
    "--permissions",
    type=next(flag.type for flag in run.params if flag.name == "permissions"),
    help="What the model may do unasked. Default: config.toml's, else sandbox, or ask where there is none.",
)
@click.option("--login", is_flag=True, hidden=True)  # An editor adds it to its usual command, in a terminal.
@click.pass_context
def acp_command(context: click.Context, /, login: bool, permissions: str | None, **flags: Any) -> None:
    """Work inside Zed, a JetBrains IDE or another editor, over the Agent Client Protocol on stdin and stdout."""
    if login:
        from playfilo.cli.setup.login import login_command

        context.invoke(login_command, provider=None, named=None)
        return
    if not find_spec("acp"):
        raise PlayfiloError("Editors need the extra `acp`: pip install '.[acp]' in Playfilo's folder.")
    options = agent_options(is_attended=True, no_session=False, permissions=permissions or "auto", **flags)
    if sys.stdin.isatty():
        tell('This is for an editor to start, with the command "playfilo" and the argument "acp". Ctrl-C ends it.')
    from playfilo.hosts.acp import Openers, serve_acp

    def agent(*, mcp_servers: dict[str, Any], **of_session: Any) -> Any:
        # The others are files. The one function is `mcp_tools`.
        extensions = [partial(each, servers=mcp_servers) if callable(each) else each for each in options["extensions"]]
        of_session["extensions"] = extensions
        return open_agent(**options | of_session)

    run_until_signalled(serve_acp(Openers(agent, partial(open_history, flags["store"]))))
