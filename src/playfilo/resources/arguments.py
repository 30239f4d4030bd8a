"""Placeholders in prompt templates: Pi's, and Claude Code's."""

import re

# Not shlex: an apostrophe inside a word, a quote that is never closed and a backslash are all plain text here.
_ARGUMENT = re.compile(
    r"""(?P<quote>["'])(?P<quoted>(?:\\(?P=quote)|(?!(?P=quote)).)*+)(?P=quote)(?P<rest>\S*)|\S+""", re.S
)
_PLACEHOLDER = re.compile(
    r"""\$(?P<plain>ARGUMENTS|@|[0-9]{1,9})
      | \$\{(?P<optional>ARGUMENTS|@|[0-9]{1,9}):-(?P<default>[^}]*)\}
      | \$\{@:(?P<start>[0-9]{1,9})(?::(?P<length>[0-9]{1,9}))?\}""",
    re.VERBOSE,
)
_CLAUDES = re.compile(r"(?<!\\)\$(?:ARGUMENTS\[(?P<index>[0-9]{1,9})\]|ARGUMENTS|(?P<number>[0-9])(?!\w|[.,][0-9]))")


def _split_arguments(text: str) -> list[str]:
    return [
        match["quoted"].replace("\\" + quote, quote) + match["rest"] if (quote := match["quote"]) else match[0]
        for match in _ARGUMENT.finditer(text)
    ]


def substitute(template: str, typed: str) -> str:
    arguments = _split_arguments(typed)

    def value(match: re.Match[str]) -> str:
        if match["start"]:
            chosen = arguments[max(int(match["start"]) - 1, 0) :]
            return " ".join(chosen[: int(match["length"])] if match["length"] else chosen)
        name = match["plain"] or match["optional"]
        chosen = arguments[int(name) - 1 : int(name)] if name.isdigit() else arguments
        return " ".join(chosen) or match["default"] or ""

    return _PLACEHOLDER.sub(value, template)


def substitute_as_claude(template: str, typed: str) -> str:
    """Claude Code now counts from `$0`. A file that shows no sign of that was written when it counted from `$1`."""
    arguments = _split_arguments(typed)
    first = 0 if any(match["number"] == "0" or match["index"] for match in _CLAUDES.finditer(template)) else 1

    def value(match: re.Match[str]) -> str:
        if not (match["index"] or match["number"]):
            return typed
        place = int(match["index"]) if match["index"] else int(match["number"]) - first
        return arguments[place] if place < len(arguments) else match[0]  # It may be a price, or awk's.

    return _CLAUDES.sub(value, template)
