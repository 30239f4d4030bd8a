"""Front matter: YAML, but for the values that people write as plain text."""

import re

from playfilo.resources.files import Unusable

_KEY = r"^(?P<key>\w[\w-]*)[ \t]*:"
# The value goes on in lines that are indented, are items of a list, or close a bracket.
_ENTRY = re.compile(_KEY + r"(?P<value>.*(?:\n(?:[ \t]*\n)*(?:[ \t]+\S|- |[]}]).*)*)", re.MULTILINE)
# Or it goes on at the margin, up to the next field. The `user:` of a dialogue in an example is none.
_LOOSE_ENTRY = re.compile(
    _KEY + r"""(?P<value>(?:<example>[\s\S]*?</example>|.|\n(?!#|["']?[\w-]+["']?[ \t]*:))*)""", re.MULTILINE
)
# YAML would cut these at ` #`, and make a list of `[topic]`.
_PROSE = ("description", "argumenthint", "whentouse")
_MEANT_AS_YAML = re.compile(r"""\s*(["']|[|>][-+\d]*[ \t]*$|!!\w+\s|&\w+\s|\*\w+$)""", re.MULTILINE)
_COMMENT = re.compile(r"[ \t]#.*")
# In prose, `colour #fa0` and `the # of lines` are text. A comment starts its line, or follows two spaces.
_COMMENT_IN_PROSE = re.compile(r"(^[ \t]*|  )#( .*)?$", re.MULTILINE)
# Taking one of these for text would give an agent tools that its author meant to withhold.
_INDENTED_FIELD = re.compile(r"\n[ \t]+(tools|disallowed.?tools|disable.?model.?invocation)[ \t]*:", re.IGNORECASE)


def front_matter(source: str) -> dict[str, object]:
    """Keys are in lower case, and have no `-` or `_`."""
    if not source:
        return {}
    try:
        table = _yaml(_ENTRY.sub(_with_prose_quoted, source))
    except Unusable:
        table = _yaml(_ENTRY.sub(_made_valid, _LOOSE_ENTRY.sub(_with_prose_indented, source)))
    if not isinstance(table, dict):
        raise Unusable("its front matter is not made of `key: value` lines")
    return {_bare(key): value for key, value in table.items()}


def _bare(key: str) -> str:
    return re.sub("[-_]", "", key.lower())


def _is_prose(entry: re.Match[str]) -> bool:
    return _bare(entry["key"]) in _PROSE and not _MEANT_AS_YAML.match(_COMMENT.sub("", entry["value"]))


def _with_prose_quoted(entry: re.Match[str]) -> str:
    return _quoted(entry) if _is_prose(entry) else entry[0]


def _with_prose_indented(entry: re.Match[str]) -> str:
    return re.sub(r"\n(?=\S)", "\n ", entry[0]) if _is_prose(entry) else entry[0]


def _made_valid(entry: re.Match[str]) -> str:
    return _quoted(entry) if _is_prose(entry) or not _is_yaml(entry[0]) else entry[0]


def _quoted(entry: re.Match[str]) -> str:
    """In single quotes, which keep every character and the numbers of the lines."""
    if _INDENTED_FIELD.search(entry["value"]):
        return entry[0]
    value = (_COMMENT_IN_PROSE if _bare(entry["key"]) in _PROSE else _COMMENT).sub("", entry["value"])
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
