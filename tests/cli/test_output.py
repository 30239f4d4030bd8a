import sys

from playfilo.cli.output import show_wrapped


def test_only_a_terminal_gets_long_lines_wrapped(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    show_wrapped(text := f"head\n  {'word ' * 8}--some-flag")
    assert capsys.readouterr().out == f"{text}\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    show_wrapped(text)
    assert capsys.readouterr().out == f"head\n {' word' * 7}\n    word --some-flag\n"
