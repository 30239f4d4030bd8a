"""`login`, `logout` and `doctor`."""

import json
import socket

import click
import pytest
from click.testing import CliRunner

from playfilo.cli.prompt_words import is_prompt
from playfilo.cli.setup.doctor import doctor_command
from playfilo.cli.setup.login import login_command, logout_command
from playfilo.config import load_config
from playfilo.errors import PlayfiloError
from playfilo.llm.connect import connect, default_model
from playfilo.llm.saved_keys import saved_keys
from playfilo.text import MASK
from tests.support.asking import ask
from tests.support.fake_server import ANTHROPIC, Failure, Reply, call
from tests.support.running import agent_on

KEY = "sk-made-up-0123456789abcdef"
ECHO = Reply(thinking="Easy.", calls=[call("echo", word="ready")])


def run(command, *arguments, typed=""):
    return CliRunner().invoke(command, arguments, input=typed, catch_exceptions=False, standalone_mode=False)


@pytest.mark.parametrize("typed", [KEY, f"\ufeff{KEY}\r\n\r\n", f' "{KEY}"\n'])
def test_a_piped_key_is_kept_privately_and_chooses_the_model(home, typed):
    assert KEY not in run(login_command, "OpenAI", typed=typed).output
    assert (saved_keys(load_config()), (home / "auth.json").stat().st_mode & 0o777) == ({"openai": KEY}, 0o600)
    assert default_model(load_config()).startswith("openai/")


@pytest.mark.parametrize(
    ("arguments", "typed", "words"),
    [
        ((), KEY, "Name the provider"),
        (("antropic",), KEY, "Did you mean anthropic?"),
        (("openai",), "", "No key was given"),
        (("openai",), f"export KEY={KEY}", "no API key"),
        (("openai",), "x" * 10**6, "no API key"),
        (("vertex",), KEY, "gcloud auth"),
        (("openai-compatible",), KEY, "base_url"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_no_key_or_has_no_place_is_refused(home, arguments, typed, words):
    with pytest.raises(PlayfiloError, match=words) as caught:
        run(login_command, *arguments, typed=typed)
    assert KEY not in str(caught.value) and not home.exists()


def test_other_words_start_a_prompt_but_a_key_never_does():
    assert is_prompt(login_command, ["fails", "with", "500"]) and is_prompt(login_command, ["openai", "-p"])
    assert is_prompt(logout_command, ["broken"]) and is_prompt(
        login_command, ["fails", "src/Auth2/forms/login_and_more.py"]
    )
    for words in (["openai"], ["mystery"], ["openai", KEY], [KEY], ["openai", "key", KEY], ["bedrock", "ABSK1/" * 9]):
        assert not is_prompt(login_command, words)
    with pytest.raises(click.UsageError, match="shell's history"):
        run(login_command, "openai", KEY)


def test_a_key_in_a_providers_place_is_not_repeated_and_a_long_name_is_no_key(configure):
    with pytest.raises(PlayfiloError, match="looks like a key") as caught:
        run(login_command, f"--provider={KEY}")
    assert KEY not in str(caught.value)
    configure("[providers.our-company-llm-gateway]\nbase_url = 'http://gateway/v1'")
    assert "Saved" in run(login_command, "our-company-llm-gateway", typed=KEY).output


def test_logout_removes_one_key_and_names_what_is_left(monkeypatch):
    assert run(logout_command).output == "No key is saved.\n"
    monkeypatch.setenv("OPENAI_API_KEY", "in-the-environment")
    assert "OPENAI_API_KEY is set, and wins" in run(login_command, "openai", typed=KEY).output
    run(login_command, "groq", typed=KEY)
    assert "OPENAI_API_KEY is set, and still gives one" in run(logout_command, "openai").output
    assert list(saved_keys(load_config())) == ["groq"]
    assert run(logout_command).output == "Removed the key for groq.\n"


@pytest.mark.parametrize("content", [b"[]", b'{"openai": {"key": "' + KEY.encode(), "{}".encode("utf-16")])
def test_a_damaged_file_is_named_and_left_alone(home, configure, content):
    configure()
    (home / "auth.json").write_bytes(content)
    with pytest.raises(PlayfiloError, match=r"auth\.json cannot be read") as caught:
        run(login_command, "groq", typed="other")
    assert (home / "auth.json").read_bytes() == content and KEY not in str(caught.value)


async def test_a_running_agent_takes_up_a_key_and_masks_all_that_are_saved(server, project, home):
    run(login_command, "anthropic", typed="the-first-made-up-key")
    async with agent_on(server, ANTHROPIC, environ={"PATH": "/usr/bin:/bin"}) as agent:
        await agent.prompt("one")
        run(login_command, "anthropic", typed="the-second-made-up-key")
        run(login_command, "groq", typed=KEY)
        (project / "copy.json").write_bytes((home / "auth.json").read_bytes())
        server.script(Reply(calls=[call("read", path="copy.json")]))
        await agent.prompt("two")
        run(logout_command, "anthropic")
        with pytest.raises(PlayfiloError, match="playfilo login anthropic"):
            await agent.prompt("three")
    assert [request.key for request in server.requests] == ["the-first-made-up-key", *["the-second-made-up-key"] * 2]
    assert server.requests[-1].text.count(MASK) == 2 and "made-up" not in json.dumps(server.requests[-1].body)


async def test_a_key_for_ones_own_server_goes_to_no_other(server, configure):
    config = configure(f"[providers.vllm]\nbase_url = '{server.url}/v1'")
    run(login_command, "vllm", typed=KEY)
    for base_url in (None, f"{server.url}/other/v1"):
        await ask(model := connect("vllm/fake", config, base_url=base_url))
        await model.close()
    assert [request.key for request in server.requests] == [KEY, None]


def verdicts(output):
    return {line.split()[1]: line.split()[0] for line in output.splitlines()}


def test_the_doctor_makes_a_call_in_every_protocol(server, project, protocol, monkeypatch):
    for name, key in server.environ.items():
        monkeypatch.setenv(name, key)
    server.script(ECHO, "done")
    done = run(doctor_command, *server.args(protocol))
    found = verdicts(done.output)
    assert found.pop("sandbox") in ("ok", "warn")
    assert (done.return_value, found) == (0, dict.fromkeys(("settings", "store", "git", "model"), "ok")), done.output
    assert [seen.role for seen in server.requests[1].messages] == ["user", "assistant", "tool"]


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        (["ready"], "made no tool call"),
        (['<tool_call>{"name": "echo"}</tool_call>'], "as text"),
        ([Reply(calls=[call("echo")])], "wrong name or arguments"),
        ([ECHO, Failure("invalid", "No tool role here")], "No tool role here"),
        ([Failure.bad_key()], "playfilo login lab"),
    ],
)
def test_the_doctor_names_a_models_failure_and_no_key(server, project, configure, steps, words):
    configure(f"[providers.lab]\nbase_url = '{server.url}/v1'\ndefault_model = 'fake'")
    run(login_command, "lab", typed=KEY)
    server.script(*steps)
    done = run(doctor_command)
    assert (done.return_value, verdicts(done.output)["model"]) == (1, "FAIL")
    assert words in done.output and KEY not in done.output


def test_the_doctor_starts_no_git_from_the_project(project, monkeypatch):
    (project / "git").write_text("#!/bin/sh\necho git version planted")
    (project / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(project), prepend=":")
    output = run(doctor_command).output
    assert verdicts(output)["git"] == "ok" and "planted" not in output


def test_the_doctor_goes_on_after_each_failure(project, configure, home, monkeypatch):
    configure("[retry]\nattemps = 1")
    (home / "playfilo.db").write_text("This is no database. " * 100)
    monkeypatch.setenv("PATH", str(project))
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        done = run(
            doctor_command, "--model", "ollama/m", "--base-url", f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        )
    assert [name for name, verdict in verdicts(done.output).items() if verdict == "FAIL"] == [
        "settings",
        "store",
        "git",
        "model",
    ]
    assert all(way in done.output for way in ("retry.attempts", "playfilo fsck", "Install git", "cannot connect"))
