"""Results go to stdout and all else to stderr. On a terminal, stored text is never obeyed."""

import json
import os
import shutil
import sys
import textwrap
from typing import Any

import click

from playfilo.text import printable, well_formed


def show(text: str) -> None:
    # `color` keeps click from stripping escape sequences out of what a pipe should get as it is.
    click.echo(printable(text) if sys.stdout.isatty() else well_formed(text), color=True)


def show_wrapped(text: str) -> None:
    """On a terminal, a long line breaks between words and goes on under its own indent."""
    if sys.stdout.isatty():
        width = max(shutil.get_terminal_size().columns, 40)
        text = "\n".join(_wrapped(line, width) for line in printable(text).split("\n"))
    show(text)


def _wrapped(line: str, width: int) -> str:
    indent = " " * min(len(line) - len(line.lstrip()) + 2, width // 2)
    return textwrap.fill(line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def show_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def tell(text: str, **style: Any) -> None:
    click.echo(styled(text, **style), err=True)


def warn(text: str) -> None:
    tell(f"warning: {text}", fg="yellow")


def complain(text: str) -> None:
    tell(f"playfilo: {text}", fg="red")


def styled(text: str, **style: Any) -> str:
    return click.style(printable(text), **style) if style and not os.environ.get("NO_COLOR") else printable(text)
