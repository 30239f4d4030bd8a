"""Colouring code a line at a time, at a cost that does not grow with the block."""

from contextlib import suppress

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String, _TokenType, is_token_subtype
from pygments.util import ClassNotFound
from rich.text import Text

_STYLES = (
    (Comment.Preproc, "magenta"),
    (Comment, "dim"),
    (String, "green"),
    (Number, "yellow"),
    (Keyword.Type, "cyan"),
    (Keyword, "magenta"),
    (Operator.Word, "magenta"),
    (Name.Function, "blue"),
    (Name.Class, "blue"),
    (Name.Tag, "blue"),
    (Name.Builtin, "cyan"),
    (Name.Decorator, "cyan"),
    (Generic.Inserted, "green"),
    (Generic.Deleted, "red"),
    (Generic.Subheading, "cyan"),
)
# A lexer cannot be paused, so a line is lexed with this after it. If its x lands in a string or a comment, that is
# still open. Some lexers see a block comment only once it is closed.
_PROBE = "\nx */\n"


class Highlighter:
    def __init__(self, language: str) -> None:
        self._lexer: Lexer | None = None
        self._opener = ""
        """The line that began the string or comment that is still open."""
        with suppress(ClassNotFound):
            self._lexer = get_lexer_by_name(language) if language else None

    def take(self, line: str) -> Text:
        text, still_open = self._lex(line)
        self._opener = (self._opener or line + "\n") if still_open else ""
        return text

    def peek(self, line: str) -> Text:
        return self._lex(line)[0]

    def _lex(self, line: str) -> tuple[Text, bool]:
        text, end = Text(line), -len(self._opener)
        for _, kind, value in self._lexer.get_tokens_unprocessed(self._opener + line + _PROBE) if self._lexer else ():
            start, end = end, end + len(value)
            if end > 0 and (style := _style_of(kind)):
                text.stylize(style, max(start, 0), end)
            if end > len(line) + 1:
                return text, is_token_subtype(kind, String) or is_token_subtype(kind, Comment)
        return text, False


def _style_of(kind: _TokenType) -> str:
    return next((style for family, style in _STYLES if is_token_subtype(kind, family)), "")
