"""`/mcp login` and `/mcp logout`."""

import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress

from mcp.client import oauth

from playfilo.errors import PlayfiloError, UsageError
from playfilo.extensions.mcp.connection import Connection
from playfilo.session.services import SessionServices
from playfilo.text import one_line


async def sign_in(connection: Connection, services: SessionServices) -> None:
    name = connection.name

    async def show(url: str) -> None:
        services.warn(f"To sign in to {name}, open {url} in a browser on this machine, within five minutes.")
        _open_browser(url, services.config.environ)

    try:
        await oauth.authorize_in_browser(_auth_of(connection), connection.challenge, open_url=show, timeout=300)
    except oauth.PreRegistrationRequiredError as error:
        raise PlayfiloError(
            f"{name} takes only registered programs. Register one with {error.issuer}, and give its issuer, client_id "
            f"and redirect_uri under [mcp.oauth.{name}] in config.toml."
        ) from None
    except oauth.OAuthError as error:
        raise PlayfiloError(f"Not signed in to {name}. {one_line(str(error), 500)}.") from None


async def sign_out(connection: Connection) -> str:
    auth = _auth_of(connection)
    if not await auth.get_tokens():
        return f"You are not signed in to {connection.name}."
    revoked = await auth.delete_tokens()
    return f"Signed out of {connection.name}. Its tokens are deleted{' and' if revoked else ', but were not'} revoked."


def _auth_of(connection: Connection) -> oauth.UserAuth:
    if not connection.auth:
        raise UsageError(f"{connection.name} has no sign-in: it is a program, or has its credentials in its settings.")
    return connection.auth


def _open_browser(url: str, environ: Mapping[str, str]) -> None:
    """In a process without our terminal, which a text browser would take over."""

    def run() -> None:
        command, nothing = [sys.executable, "-I", "-m", "webbrowser", url], subprocess.DEVNULL
        with suppress(OSError):
            subprocess.run(command, env=environ, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True)

    if sys.platform == "darwin" or environ.keys() & {"BROWSER", "DISPLAY", "WAYLAND_DISPLAY"}:
        threading.Thread(target=run, daemon=True).start()
