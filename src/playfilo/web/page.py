"""The page as one HTML document. The server and the export differ only in where its data comes from."""

import base64
import re
from hashlib import sha256
from html import escape
from importlib.resources import files
from typing import NamedTuple

from playfilo.history.jsontext import JsonObject, dumps

_STYLES = ("theme", "frame", "graph", "transcript")
# Each imports only from those before it. They become one script, so their top-level names must all differ.
_MODULES = (
    *("dom", "words", "source", "route", "captions", "tree", "layout", "graph", "plot"),
    *("parts", "transcript", "inspector", "sidebar", "keys", "main"),
)
_IMPORT = re.compile(r"(?m)^import .*\n")
_SLOT = re.compile(r"\{\{(\w+)\}\}")


class Page(NamedTuple):
    html: str
    policy: str
    """Its content security policy, which admits its own script and style by their hashes."""


def page(title: str, data: JsonObject | None = None) -> Page:
    """With `data`, the page asks no server for anything."""
    style = "".join(_asset(f"{name}.css") for name in _STYLES)
    script = "".join(_IMPORT.sub("", _asset(f"{name}.js")) for name in _MODULES)
    connect = "'self'" if data is None else "'none'"
    policy = (
        f"default-src 'none'; script-src {_hashed(script)}; style-src {_hashed(style)}; img-src data:; "
        f"connect-src {connect}; base-uri 'none'; form-action 'none'"
    )
    slots = {"title": escape(title), "policy": policy, "style": style, "script": script}
    slots["data"] = dumps(data).replace("<", "\\u003c")  # No stored text can end the element that holds it.
    return Page(_SLOT.sub(lambda slot: slots[slot[1]], _asset("page.html")), policy)


def _asset(name: str) -> str:
    return (files("playfilo.web") / "static" / name).read_text("utf-8")


def _hashed(text: str) -> str:
    return f"'sha256-{base64.b64encode(sha256(text.encode()).digest()).decode()}'"
