"""Reading Markdown files and their front matter."""

import re
import stat
from pathlib import Path

MAX_FILE_BYTES = 256_000
MAX_FRONT_MATTER = 16_000
MAX_DESCRIPTION = 1024

_OPENING = re.compile(r"---[ \t]*\n")
_CLOSING = re.compile(r"^---[ \t]*$", re.MULTILINE)


class Unusable(Exception):
    """The message is the cause, to follow the file's name."""


def read_text(path: Path) -> str:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Unusable("it is not a regular file")
        if status.st_size > MAX_FILE_BYTES:
            raise Unusable(f"it is over the limit of {MAX_FILE_BYTES // 1000} KB; move details to files that it names")
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    except OSError as error:
        raise Unusable(error.strerror) from None
    if "\0" in text:
        raise Unusable("it is not UTF-8 text; save it as UTF-8")
    return text


def command_name(name: str) -> str:
    return "-".join(name.split())[:64]


def read_document(path: Path) -> tuple[dict[str, str], str]:
    """The front matter's text fields, with keys in lower case, and the body."""
    source, body = split_document(path)
    return {key: value.strip() for key, value in front_matter(source).items() if isinstance(value, str)}, body


def split_document(path: Path) -> tuple[str, str]:
    """The text of the front matter, and the body."""
    text = read_text(path)
    opening = _OPENING.match(text, len(text) - len(text.lstrip()))
    closing = opening and _CLOSING.search(text, opening.end())
    if not opening or not closing:
        return "", text.strip()
    # Blank lines in place of the opening keep YAML's line numbers those of the file.
    source = "\n" * text.count("\n", 0, opening.end()) + text[opening.end() : closing.start()]
    if len(source) > MAX_FRONT_MATTER:
        raise Unusable(f"its front matter is over the limit of {MAX_FRONT_MATTER:,} characters")
    return source, text[closing.end() :].strip()


def front_matter(source: str) -> dict[str, object]:
    """With keys in lower case."""
    if not source:
        return {}
    import yaml

    try:
        # BaseLoader builds nothing but strings, lists and dicts, so `name: no` is a name.
        table = yaml.load(source, yaml.BaseLoader) or {}
    except yaml.MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise Unusable(f"its front matter is not YAML ({where}{error.problem}); try quotes around the value") from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise Unusable("its front matter has a character that YAML forbids, such as a colour code") from None
    except RecursionError:
        raise Unusable("its front matter is nested too deeply") from None
    if not isinstance(table, dict):
        raise Unusable("its front matter is not made of `key: value` lines")
    return {key.lower(): value for key, value in table.items()}
