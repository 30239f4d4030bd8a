"""Pi's placeholders in prompt templates."""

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


def split_arguments(text: str) -> list[str]:
    return [
        match["quoted"].replace("\\" + quote, quote) + match["rest"] if (quote := match["quote"]) else match[0]
        for match in _ARGUMENT.finditer(text)
    ]


def substitute(template: str, arguments: list[str], typed: str) -> str:
    def value(match: re.Match[str]) -> str:
        if match["start"]:
            chosen = arguments[max(int(match["start"]) - 1, 0) :]
            return " ".join(chosen[: int(match["length"])] if match["length"] else chosen)
        name = match["plain"] or match["optional"]
        chosen = arguments[int(name) - 1 : int(name)] if name.isdigit() else arguments
        return " ".join(chosen) or match["default"] or ""

    text, used = _PLACEHOLDER.subn(value, template)
    # What the user typed is never dropped just because the template has no place for it.
    return text if used or not typed else f"{text}\n\n{typed}"
