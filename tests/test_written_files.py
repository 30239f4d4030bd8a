"""Settings as people write them."""

import pytest

from playfilo.agent.runtime import Limits, RetrySettings
from playfilo.config import load_config
from playfilo.errors import PlayfiloError
from playfilo.extensions.mcp.settings import ServerSettings, user_servers
from playfilo.llm.saved_keys import saved_keys
from playfilo.sandbox.answers import remembered
from playfilo.sandbox.rules import parse_rule
from tests.support.running import configure


def test_numbers_and_switches_in_quotes(home):
    configure(home, '[limits]\nsteps = "20"\ncost = " 2.5"\n[retry]\nenabled = "False"')
    assert load_config().section("limits", Limits) == Limits(steps=20, cost=2.5)
    assert load_config().section("retry", RetrySettings).enabled is False
    for unclear in ("1,000", "1.000", "true"):
        configure(home, f'[limits]\nsteps = "{unclear}"')
        with pytest.raises(PlayfiloError, match="must be a whole number"):
            load_config().section("limits", Limits)


def test_json_with_comments_and_trailing_commas(home):
    configure(home, "")
    (home / "auth.json").write_text('// mine\n{"a": {"key": "x//y",},}')
    (home / "permissions.jsonl").write_text('// mine\n{"project": "/p", "allow": "edit(a/*)",}\n')
    (home / "mcp.json").write_text(
        """{"mcpServers": { /* mine */
        "a": {"command": "a", "disabled": "true"}, "b": {"command": "b", "Disabled": true}, // both off
        "c": {"command": "c", "type": " stdio", "args": ["-p", 80,], "env": {"ON": true}, "timeout": "60"},}}"""
    )
    off, on = ServerSettings(enabled=False), ServerSettings("c", ("-p", "80"), {"ON": "true"}, timeout=60)
    assert user_servers(load_config(), pytest.fail) == {"a": off, "b": off, "c": on}
    assert (saved_keys(load_config()), remembered(home, "/p")) == ({"a": "x//y"}, ["edit(a/*)"])


def test_a_rule_pasted_from_a_page(project):
    assert parse_rule("Bash(git\xa0push *)", project, project).words == ("git", "push", "*")
