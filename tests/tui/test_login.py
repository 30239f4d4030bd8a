from tests.support.fake_server import ANTHROPIC

KEY = "sk-made-up-0123456789abcdef"


def test_a_first_start_offers_login_and_the_key_is_typed_unseen(launch, server, home):
    app = launch(protocol=None, env={"ANTHROPIC_BASE_URL": server.url})
    app.sees("/login", "ollama", "/demo")
    app.submit("/login", then="Provider:")
    app.press("1\r")
    app.sees("API key for anthropic")
    app.press(f"{KEY}\r")
    app.sees("Saved the key", "The model is anthropic/")
    app.submit("hello", then="OK.")
    assert (server.requests[0].protocol, server.requests[0].key) == (ANTHROPIC, KEY)
    app.submit("/logout anthropic", then="Removed the key for anthropic.")
    assert KEY not in app.text
    assert not [file for file in home.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]


def test_a_key_typed_after_login_is_not_kept_among_the_prompts(launch, home):
    app = launch()
    app.submit("hello", then="OK.")
    app.submit(f"/Login {KEY}", then="looks like a key")
    [kept] = home.glob("history/*.jsonl")
    assert kept.read_text() == '"hello"\n'
