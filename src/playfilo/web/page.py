"""The page as one HTML document. The server and the export differ only in where its data comes from."""

import base64
import re
from collections.abc import Iterable, Iterator
from hashlib import sha256
from html import escape
from importlib.resources import files
from typing import Any, NamedTuple

from playfilo.history.jsontext import dumps

_STYLES = ("theme", "frame", "graph", "transcript", "changes")
# Each imports only from those before it. They become one script, so their top-level names must all differ.
_MODULES = (
    *("dom", "words", "source", "route", "preferences", "captions", "tree", "layout", "graph", "plot"),
    *("highlight", "inline", "markdown", "parts", "articles", "transcript", "patch", "changes", "command"),
    *("header", "sidebar", "keys", "main"),
)
_IMPORT = re.compile(r"(?m)^import .*\n")
_SLOT = re.compile(r"\{\{(\w+)\}\}")


class Page(NamedTuple):
    start: str
    end: str
    """An export's data goes between the two."""
    policy: str
    """Its content security policy, which admits its own script and style by their hashes."""


def page(title: str, *, connects: bool) -> Page:
    style = "".join(_asset(f"{name}.css") for name in _STYLES)
    script = "".join(_IMPORT.sub("", _asset(f"{name}.js")) for name in _MODULES)
    connect = "'self'" if connects else "'none'"
    policy = (
        f"default-src 'none'; script-src {_hashed(script)}; style-src {_hashed(style)}; img-src data:; "
        f"connect-src {connect}; base-uri 'none'; form-action 'none'"
    )
    slots = {"title": escape(title), "policy": policy, "style": style, "script": script}
    start, end = (_SLOT.sub(lambda slot: slots[slot[1]], half) for half in _asset("page.html").split("{{data}}"))
    return Page(start, end, policy)


def page_with(title: str, records: Iterable[tuple[str, Any]]) -> Iterator[str]:
    """A page that asks no server for anything, in pieces. Each record has a kind."""
    start, end, _ = page(title, connects=False)
    yield start
    for kind, value in records:
        text = dumps(value).replace("<", "\\u003c")  # No stored text can end the element that holds it.
        yield f'<script type="application/json" data-kind="{kind}">{text}</script>\n'
    yield end


def _asset(name: str) -> str:
    return (files("playfilo.web") / "static" / name).read_text("utf-8")


def _hashed(text: str) -> str:
    return f"'sha256-{base64.b64encode(sha256(text.encode()).digest()).decode()}'"
