"""The user's rules, such as `bash(git push *)`: reading them, and whether one covers a call."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from playfilo.errors import PlayfiloError
from playfilo.sandbox.effects import Effect, Reading, Running, Writing
from playfilo.sandbox.shell import Words, plain_commands, possible_commands

_RULE = re.compile(r"\s*([\w*.-]+)\s*(?:\((.+)\))?\s*", re.DOTALL)
_OPTION = re.compile(r"--?\w")
_FILE_TOOLS = ("read", "write", "edit")
# Programs whose first argument says what they will do.
_WITH_SUBCOMMANDS = {"cargo", "gh", "git", "go", "make", "npm", "pip", "pnpm", "uv", "yarn"}
_RUN_ANYTHING = {"api", "config", "dlx", "exec", "run", "tool", "x"}
_SHOWN_LENGTH = 48
"""What a terminal of 80 columns shows of the answer's rules. None that may be cut off admits more than was asked."""


@dataclass(frozen=True)
class Call:
    """All that a decision may depend on."""

    tool: str
    effect: Effect
    paths: tuple[Path, ...] = ()
    """Of a file: as it was named, and last with symlinks followed."""
    beyond: str | None = None
    """Why that file is beyond the sandbox's limits, if it is."""


@dataclass(frozen=True)
class Rule:
    text: str
    tool: str
    words: Words = ()
    path: str | None = None
    """An absolute pattern."""
    reaches_out: bool = False
    """Whether the user wrote the path as an absolute one."""
    other_paths: tuple[str, ...] = ()
    """What else the user may have meant by the path. Only `deny` goes by these."""

    def names(self, call: Call) -> bool:
        name = call.tool.lower()
        if isinstance(call.effect, Writing) and self.tool in ("write", "edit"):
            return True
        if isinstance(call.effect, Reading) and self.tool == "read":
            return True
        return _fits(name, self.tool) or (self.tool.startswith("mcp__") and name.startswith(f"{self.tool}__"))

    def fits_command(self, words: Words) -> bool:
        command, pattern = "\0".join(words), "\0".join(self.words)
        return _fits(command, pattern) or _fits(command, pattern.removesuffix("\0*"))

    def has_parts_in(self, words: Words) -> bool:
        """Whether the command has the rule's options, wherever they stand and however short ones are grouped."""
        given = {form for word in filter(_OPTION.match, words) for form in (word, *_ungrouped(word))}
        # A longer word, such as find's `-delete`, is one option.
        wanted = [
            each
            for word in filter(_OPTION.match, self.words)
            for each in (_ungrouped(word) if len(word) < 5 else [word])
        ]
        if len(self.words) < 2 or not all(any(_fits(each, option) for each in given) for option in wanted):
            return False
        return replace(self, words=_operands(self.words)).fits_command(_operands(words))

    def fits_path(self, path: Path) -> bool:
        pattern = self.path or "*"
        return any(
            _fits(str(path), form) or _fits(str(path), f"{form}/*") for form in (pattern, pattern.replace("/**/", "/"))
        )


def parse_rule(text: str, project: Path, user: Path) -> Rule:
    if not (match := _RULE.fullmatch(text)):
        raise PlayfiloError(
            f"{text!r} is not a rule. Write a tool's name, or one like bash(git push *) or edit(docs/*)."
        )
    tool, pattern = match[1].lower(), (match[2] or "*").strip()
    if "\0" in pattern:
        raise PlayfiloError(f"The rule {text!r} holds a NUL character.")
    if pattern == "*":
        return Rule(text, tool)
    if tool == "bash":
        try:
            # Claude Code's older spelling is `git push:*`. A rule pasted from a page may have no-break spaces.
            pattern = pattern.replace("\N{NO-BREAK SPACE}", " ")
            return Rule(text, tool, words=tuple(shlex.split(re.sub(r":\*$", " *", pattern))) or ("",))
        except ValueError as error:
            raise PlayfiloError(f"The rule {text!r} cannot be read: {error}.") from None
    if tool not in _FILE_TOOLS:
        raise PlayfiloError(f"The rule {text!r} cannot have brackets: only bash, read, write and edit take a pattern.")
    # In Claude Code's rules, as in .gitignore, `/docs` is in the project and `docs/` at any depth. `//etc` is absolute.
    others = [project / pattern[1:]] if re.match("/[^/]", pattern) else []
    others += [project / "**" / pattern] if re.fullmatch("[^/]+/", pattern) else []
    if pattern.partition("/")[0] == "~":
        pattern = f"{user}{pattern[1:]}"
    path = os.path.normpath(project / ("" if "/" in pattern else "**") / re.sub("^/+", "/", pattern))
    # A call may name the target of a link, such as that of `~/.aws` into a folder of dotfiles.
    other_paths = (*map(os.path.normpath, others), os.path.realpath(path))
    return Rule(text, tool, path=path, reaches_out=pattern.startswith("/"), other_paths=other_paths)


def denying(rules: Sequence[Rule], call: Call) -> Rule | None:
    """In doubt, a rule applies."""
    # `edit` quotes the file in its errors, so what may not be read may not be changed either.
    named = [rule for rule in rules if rule.names(call) or (call.paths and rule.tool == "read" and rule.path)]
    if whole := next((rule for rule in named if not rule.words and not rule.path), None):
        return whole
    if isinstance(call.effect, Running) and named:
        pairs = ((rule, words) for words in possible_commands(call.effect.command) for rule in named)
        return next((rule for rule, words in pairs if rule.fits_command(words) or rule.has_parts_in(words)), None)
    readings = (replace(rule, path=path) for rule in named for path in (rule.path, *rule.other_paths) if path)
    return next((rule for rule in readings if any(map(rule.fits_path, call.paths))), None)


def allowing(rules: Sequence[Rule], call: Call) -> bool:
    """In doubt, no rule applies."""
    named = [rule for rule in rules if rule.names(call)]
    if call.paths:
        return any(rule.fits_path(call.paths[-1]) and (rule.reaches_out or not call.beyond) for rule in named)
    if any(not rule.words and not rule.path for rule in named):
        return True
    commands = plain_commands(call.effect.command) if isinstance(call.effect, Running) and named else None
    return commands is not None and all(any(rule.fits_command(words) for rule in named) for words in commands)


def rules_for(call: Call) -> tuple[str, ...]:
    """What the answer "always" would allow. Empty where no rule can say it."""
    match call.effect:
        case Running(command):
            commands = dict.fromkeys((plain_commands(command) if "*" not in command else None) or ())
            wide = tuple(dict.fromkeys(f"bash({_pattern_for(words)})" for words in commands))
            is_in_view = len(", ".join(wide)) <= _SHOWN_LENGTH
            return wide if is_in_view else tuple(f"bash({shlex.join(words)})" for words in commands)
        case Reading() | Writing():
            tool, path = "read" if isinstance(call.effect, Reading) else "edit", str(call.paths[-1])
            return (tool,) if not call.beyond else () if "*" in path else (f"{tool}({path})",)
    return (call.tool,)


def _pattern_for(words: Words) -> str:
    if words[0] in _WITH_SUBCOMMANDS and words[1:] and words[1].isalpha() and words[1] not in _RUN_ANYTHING:
        return f"{words[0]} {words[1]} *"
    return shlex.join(words)


def _ungrouped(option: str) -> list[str]:
    """`-rf` is `-r` and `-f`."""
    return [f"-{letter}" for letter in option[1:]] if option[1:].isalpha() else [option]


def _operands(words: Words) -> Words:
    return tuple(word for word in words if not _OPTION.match(word))


def _fits(text: str, pattern: str) -> bool:
    """Only `*` is special."""
    return fnmatchcase(text, re.sub(r"[\[?]", r"[\g<0>]", pattern))
