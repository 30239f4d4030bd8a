"""Markdown and code as HTML. This is the only HTML that the page takes in; all else reaches it as text."""

from functools import cache, lru_cache
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

# Characters. Both libraries are slow on some long inputs, so longer text is shown plain.
MAX_MARKDOWN = 100_000
MAX_HIGHLIGHTED = 20_000

_FORMATTER = HtmlFormatter(nowrap=True, classprefix="t-")


def markdown_html(text: str) -> str:
    return str(_parser().render(text)) if len(text) <= MAX_MARKDOWN else f"<pre>{escape(text)}</pre>"


def code_html(code: str, language: str) -> str:
    """`language` is a name or a file's extension."""
    lexer = _lexer(language.lower()) if language and len(code) <= MAX_HIGHLIGHTED else None
    return highlight(code, lexer, _FORMATTER) if lexer else escape(code)


@lru_cache(maxsize=256)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        # A relative link would lead into our own server, or among the files beside an export.
        return url.lower().startswith(("https://", "http://", "mailto:"))


class _Renderer(RendererHTML):
    def renderAttrs(self, token: Token) -> str:  # type: ignore[override]
        if token.type == "link_open":
            token.attrs |= {"target": "_blank", "rel": "noopener noreferrer", "title": token.attrs["href"]}
        if style := token.attrs.pop("style", None):  # A cell's alignment. The page's policy forbids inline styles.
            token.attrs["class"] = str(style).removeprefix("text-align:")
        return super().renderAttrs(token)


@cache
def _parser() -> MarkdownIt:
    options: dict[str, Any] = {"breaks": True, "highlight": lambda code, language, _: code_html(code, language)}
    # This preset has tables and takes no raw HTML. Without the image rule, an image is a link.
    return _Parser("js-default", options, renderer_cls=_Renderer).disable("image")
