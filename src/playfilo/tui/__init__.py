"""The terminal app. It is inline, so the terminal's own scrollback, search and copy keep working."""

from playfilo.tui.start import run_app

__all__ = ["run_app"]
