"""The rules that the answer "always" has added, kept in the user's home for each project."""

import json
from pathlib import Path

from playfilo.errors import PlayfiloError
from playfilo.fs import private_folder, private_opener
from playfilo.text import strict_json


def answers_file(home: Path) -> Path:
    return home / "permissions.jsonl"


def remembered(home: Path, project: str) -> list[str]:
    file = answers_file(home)
    try:
        lines = strict_json(file.read_text("utf-8-sig")).split("\n")
    except FileNotFoundError:
        return []
    except (OSError, ValueError) as error:
        raise PlayfiloError(f"Cannot read {file}: {error}. Save it as UTF-8, or move it away.") from None
    rules = []
    for number, line in enumerate(lines, 1):
        match _parsed(line):
            case {"project": str(owner), "allow": str(rule)}:
                rules += [rule] * (owner == project)
            case _ if line.strip():
                raise PlayfiloError(f'{file}, line {number}, is not {{"project": …, "allow": …}}. Mend or delete it.')
    return rules


def remember(home: Path, project: str, rule: str) -> None:
    with open(answers_file(private_folder(home)), "a+b", opener=private_opener) as file:
        file.seek(0)
        # An editor may have saved it without a last line break.
        start = b"" if file.read()[-1:] in (b"", b"\n") else b"\n"
        file.write(start + json.dumps({"project": project, "allow": rule}).encode() + b"\n")


def _parsed(line: str) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None
