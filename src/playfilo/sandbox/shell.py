"""Which programs a shell command runs, as far as its text tells."""

import re
import shlex
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from playfilo.text import well_formed

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

Words = tuple[str, ...]

_JOINING = {"program", "list", "pipeline", "redirected_statement", "&&", "||", "|", ";", "&"}
_LITERAL = {"command_name", "concatenation", "word", "number", "raw_string", "string", "string_content", '"'}
# Where the grammar and bash have been known to part ways: controls, spaces beyond ASCII, and continued lines.
_DOUBTFUL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]|[^\S \t\n]|\\\s")
_WRAPPERS = {
    *("command", "doas", "env", "exec", "find", "nice", "nohup", "setsid", "stdbuf", "sudo", "time", "timeout"),
    *("watch", "xargs", "bunx", "npx", "uvx"),
}
# As in `uv run pytest`, `bundle exec rake` and `python -m pip`.
_RUNNERS = re.compile(r"(bundle|conda|npm|pdm|pipenv|pnpm|poetry|uv|yarn) (run|exec|dlx)|python[\d.]* -m")
_SHELLS = {"bash", "dash", "eval", "sh", "zsh"}
_MAX_NESTING = 4
_MAX_SKIPPED = 12


def plain_commands(text: str) -> list[Words] | None:
    """`None` unless it is nothing but commands of literal words, joined by `;`, `&&`, `|` and their like."""
    root = _parse(text)
    if root.has_error or _DOUBTFUL.search(text):
        return None
    commands, ahead = [], [root]
    while ahead:
        node = ahead.pop()
        if node.type == "command" and _is_literal(node):
            commands.append(_words(node))
        elif node.type in _JOINING:
            ahead += reversed(node.children)
        elif node.text != b"2>&1":  # It opens no file.
            return None
    return commands or None


def possible_commands(text: str, depth: int = 0) -> Iterator[Words]:
    """Every command in it, however nested, in each spelling that a rule against it might have."""
    for node in _below(_parse(text.replace("\\\n", ""))):
        if node.type not in ("command", "ERROR") or not (words := _words(node)):
            continue
        for start in _starts(words, is_broken=node.type == "ERROR"):
            program, *rest = words[start:]
            yield (program, *rest)
            yield from ((_name(program), *tail) for tail in _without_leading_options(rest))
            if _name(program) in _SHELLS and depth < _MAX_NESTING and not (start and words[start - 1] in _SHELLS):
                yield from possible_commands(" ".join(rest) if program == "eval" else _script(rest, node), depth + 1)


def _starts(words: Words, *, is_broken: bool) -> list[int]:
    """Where among the words a command may begin."""
    program = _name(words[0])
    if not (is_broken or program in _WRAPPERS or _RUNNERS.fullmatch(" ".join((program, *words[1:2])))):
        return [0]
    late = [at + 1 for at in range(_MAX_SKIPPED, len(words) - 1) if words[at] in ("-exec", "-execdir")]
    return [*range(min(len(words), _MAX_SKIPPED)), *late[:_MAX_SKIPPED]]


def _script(arguments: list[str], shell: "Node") -> str:
    """What follows its `-c`, else its arguments and its here-document."""
    for index, word in enumerate(arguments):
        if re.fullmatch(r"-\w*c\w*", word):
            return " ".join(word for word in arguments[index + 1 :] if word != "--")
    redirects = shell.parent.children_by_field_name("redirect") if shell.parent else ()
    bodies = (_text(node) for each in redirects for node in each.children if node.type == "heredoc_body")
    return "\n".join([" ".join(arguments), *bodies])


def _without_leading_options(words: list[str]) -> Iterator[list[str]]:
    """So that `git -C .. push` is also `git push`."""
    yield words
    for index, word in enumerate(words[:_MAX_SKIPPED]):
        if not (word.startswith("-") or (index and words[index - 1].startswith("-"))):
            return
        yield words[index + 1 :]


def _is_literal(command: "Node") -> bool:
    for node in _below(command):
        if node is not command and node.type not in _LITERAL:
            return False
        if node.type in ("word", "string_content") and re.search("[$`]", _text(node)):
            return False
    try:
        # A second opinion on where the words end, and no line break between them.
        return tuple(shlex.split(_text(command))) == _words(command) and not any(
            one.end_point.row != other.start_point.row or (other.type == "word" and "\n" in _text(other))
            for one, other in zip(command.children, command.children[1:], strict=False)
        )
    except ValueError:
        return False


def _words(command: "Node") -> Words:
    parts = [node for node in command.children if node.type != "variable_assignment" and "redirect" not in node.type]
    # The grammar takes the `push` of `git > log push` for a part of the redirection.
    for redirect in command.parent.children_by_field_name("redirect") if command.parent else ():
        parts += redirect.children_by_field_name("destination")[1:]
    return tuple(_unquoted(_text(node)) for node in parts)


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word)) if len(word) < 10_000 and re.search(r"""['"\\]""", word) else word
    except ValueError:
        return word


def _name(program: str) -> str:
    return program.rpartition("/")[2]


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _below(root: "Node") -> Iterator["Node"]:
    ahead = [root]
    while ahead:
        yield (node := ahead.pop())
        ahead += node.children


def _parse(text: str) -> "Node":
    return _parser().parse(well_formed(text).encode()).root_node


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))
