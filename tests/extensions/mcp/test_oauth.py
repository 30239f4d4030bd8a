import asyncio
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from playfilo import PlayfiloError, events, mcp_tools
from playfilo.text import MASK
from tests.support.director import directed
from tests.support.running import configure


@pytest.fixture(scope="module")
def guarded():
    """The server's origin, and the redirect URI of the client that it knows in advance."""
    with socket.create_server(("127.0.0.1", 0)) as listening, socket.create_server(("127.0.0.1", 0)) as spare:
        origin, callback = (f"http://127.0.0.1:{each.getsockname()[1]}" for each in (listening, spare))
        command = [
            sys.executable,
            Path(__file__).with_name("oauth_server.py"),
            str(listening.fileno()),
            f"{callback}/in",
        ]
        process = subprocess.Popen(command, pass_fds=[listening.fileno()], env={})
    yield origin, f"{callback}/in"
    process.kill()
    process.wait()


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """The user's browser follows the redirects, and leaves this file."""
    browser = tmp_path / "browser"
    visit = "import sys, urllib.request; open(sys.argv[0] + '.opened', 'w'); urllib.request.urlopen(sys.argv[1])"
    browser.write_text(f"#!{sys.executable}\n{visit}")
    browser.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(browser))
    return tmp_path / "browser.opened"


async def use(director, tool):
    await director.prompt([director.call(f"mcp__work__{tool}")])
    return director.last_message


async def test_signing_in_refreshing_and_signing_out(guarded, opened, project, home):
    configure(home, f"[mcp.servers.work]\nurl = '{guarded[0]}/mcp'")
    async with directed(extensions=[mcp_tools]) as director:
        assert "/mcp login work" in director.seen(events.Notice)[0].text and not opened.exists()
        assert await director.agent.run_command("mcp", "login work") == "Signed in to work: tokens, grow, resources"
        assert (await use(director, "tokens")).split() == [MASK] * 2
    opened.unlink()

    async with directed(extensions=[mcp_tools]) as director:  # Its token has expired.
        assert (await use(director, "tokens")).split() == [MASK] * 2
        assert not director.seen(events.Notice) and not opened.exists()
    holders = [file for file in home.rglob("*") if file.is_file() and b"refresh-" in file.read_bytes()]
    assert holders == [home / "auth.json"] and holders[0].stat().st_mode & 0o777 == 0o600

    async with directed() as director:  # Masked like a key, also where no server is started.
        await director.shell(f"cat {home}/auth.json")
        assert MASK in director.last_message and "refresh-" not in director.last_message

    async with directed(extensions=[mcp_tools]) as director:
        assert "deleted and revoked" in await director.agent.run_command("mcp", "logout work")
        assert "/mcp login work" in await use(director, "tokens")
        assert "refresh-" not in (home / "auth.json").read_text()
        for typed, cause in [("login", "Use /mcp"), ("login other", "The servers are work")]:
            with pytest.raises(PlayfiloError, match=cause):
                await director.agent.run_command("mcp", typed)


async def test_a_client_registered_by_hand_hears_of_a_new_tool(guarded, opened, project, home):
    origin, callback = guarded
    client = f"issuer = '{origin}'\nclient_id = 'by-hand'\nclient_secret = '${{MINE}}'\nredirect_uri = '{callback}'"
    configure(home, f"[mcp.servers.work]\nurl = '{origin}/mcp'\n[mcp.oauth.work]\n{client}")
    async with directed(extensions=[mcp_tools], environ={**os.environ, "MINE": "a-secret-of-the-client"}) as director:
        await director.agent.run_command("mcp", "login work")
        saved = json.dumps(json.loads((home / "auth.json").read_text()))
        assert "by-hand" in saved and "a-secret-of-the-client" not in saved
        await use(director, "grow")
        async with asyncio.timeout(20):
            while "grown" not in await director.agent.run_command("mcp"):
                await asyncio.sleep(0.05)
        assert await use(director, "grown") == "new"
