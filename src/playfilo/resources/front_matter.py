"""Front matter: YAML, but for the values that people write as plain text."""

import re

from playfilo.resources.files import Unusable

# A key at the margin, and its value with the indented lines that follow.
_ENTRY = re.compile(r"^(?P<key>\w[\w-]*)[ \t]*:(?P<value>.*(?:\n(?:[ \t]*\n)*[ \t]+\S.*)*)", re.MULTILINE)
# YAML would cut these at ` #`, and make a list of `[topic]`.
_PROSE = ("description", "argumenthint")
_QUOTED_OR_BLOCK = re.compile(r"""\s*(["']|[|>][-+\d]*[ \t]*(#.*)?(\n|$))""")
# Taking one of these for text would give an agent tools that its author meant to withhold.
_INDENTED_FIELD = re.compile(r"\n[ \t]+(tools|disallowed-?tools|disable-model-invocation):", re.IGNORECASE)


def front_matter(source: str) -> dict[str, object]:
    """Keys are in lower case, and have no `-` or `_`."""
    if not source:
        return {}
    source = _ENTRY.sub(lambda entry: _as_text(entry) if _is_prose(entry) else entry[0], source)
    try:
        table = _yaml(source)
    except Unusable:
        table = _yaml(_ENTRY.sub(lambda entry: entry[0] if _is_yaml(entry[0]) else _as_text(entry), source))
    if not isinstance(table, dict):
        raise Unusable("its front matter is not made of `key: value` lines")
    return {_bare(key): value for key, value in table.items()}


def _bare(key: str) -> str:
    return re.sub("[-_]", "", key.lower())


def _is_prose(entry: re.Match[str]) -> bool:
    return _bare(entry["key"]) in _PROSE and not _QUOTED_OR_BLOCK.match(entry["value"])


def _as_text(entry: re.Match[str]) -> str:
    """In single quotes, which keep every character and the numbers of the lines."""
    if _INDENTED_FIELD.search(value := entry["value"]):
        return entry[0]
    if wrapped := re.fullmatch(r"""\s*(["'])(.*)\1\s*""", value):  # As in 'It's here'.
        value = wrapped[2]
    return "{}: '{}'".format(entry["key"], value.replace("'", "''"))


def _is_yaml(entry: str) -> bool:
    try:
        return isinstance(_yaml(entry), dict)
    except Unusable:
        return False


def _yaml(source: str) -> object:
    import yaml

    try:
        # BaseLoader builds nothing but strings, lists and dicts, so `name: no` is a name.
        return yaml.load(source, yaml.BaseLoader) or {}
    except yaml.MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise Unusable(
            f"its front matter is not YAML ({where}{error.problem}); start each field at the margin, as `key: value`"
        ) from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise Unusable("its front matter has a character that YAML forbids, such as a colour code") from None
    except RecursionError:
        raise Unusable("its front matter is nested too deeply") from None
