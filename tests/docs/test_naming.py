"""All that the manual names exists, and it names all that a user can type. This covers what no test can run."""

import dataclasses
import re
import shlex
import tomllib
import typing
from inspect import signature

import click
import pytest

from playfilo import events, open_agent
from playfilo.agent.runtime import BriefingSettings, CompactionSettings, Limits, RetrySettings
from playfilo.cli.commands import COMMANDS, load_command
from playfilo.cli.prompt_words import NotForThisCommand, is_prompt
from playfilo.config import convert
from playfilo.extensions.mcp.settings import McpSettings
from playfilo.history.messages import ThinkingLevel
from playfilo.llm.providers import Provider
from playfilo.sandbox.settings import PermissionSettings
from playfilo.store.base import StoreSettings
from playfilo.tasks.settings import TaskSettings
from playfilo.tui import commands as slash
from playfilo.tui.attention import TerminalSettings
from playfilo.workspace.settings import SnapshotSettings
from tests.docs.pages import PAGES, anchors, blocks, code_spans, links, name_of, table_under
from tests.support.needs import ROOT

TEXTS = {page: page.read_text("utf-8") for page in PAGES}
SPANS = [(name_of(page), span) for page, text in TEXTS.items() for span in code_spans(text)]
BLOCKS = [(name_of(page), block) for page, text in TEXTS.items() for block in blocks(text)]

TABLES = {
    "limits": Limits,
    "retry": RetrySettings,
    "compaction": CompactionSettings,
    "briefing": BriefingSettings,
    "store": StoreSettings,
    "permissions": PermissionSettings,
    "tasks": TaskSettings,
    "snapshots": SnapshotSettings,
    "mcp": McpSettings,
    "terminal": TerminalSettings,
}
CONFIG = dataclasses.make_dataclass(
    "Config",
    [
        (name, kind, None)
        for name, kind in {
            **TABLES,
            "providers": dict[str, Provider],
            "model": str,
            "thinking": ThinkingLevel,
            "scope": typing.Literal["project", "all"],
        }.items()
    ],
)

AGENT = load_command(None)
SHOWN_AS_PROMPTS = {"playfilo why is this failing", "playfilo try harder", "playfilo session"}
FLAGS_OF_OTHERS = {
    "--api-key",
    "--force",
    "--name",
    "--session-dir",
    "--output-format",
    "--dangerously-skip-permissions",
}
NOT_COMMANDS = {"/tmp", "/run", "/docs", "/review", "/release"}
IN_THE_HOME = {"snapshots/shared/"}
ABOUT_OTHER_PROGRAMS = {"evaluation", "performance", "openclaw"}


def flags_of(command):
    options = [each for each in command.params if isinstance(each, click.Option) and not each.hidden]
    return {flag for option in options for flag in option.opts + option.secondary_opts}


def fault_in(line, *, is_whole=True):
    """In running text, a command may lack its arguments."""
    lexer = shlex.shlex(
        re.sub(r"\[(.*?)\]|\b2(?=>)", lambda found: found[1] or "", line), posix=True, punctuation_chars=True
    )
    lexer.whitespace_split = True
    words = ["1" if word in ("N", "SECONDS") else word for word in lexer][1:]
    words = words[: next((index for index, word in enumerate(words) if word[:1] in "|&;<>)"), None)]
    command = load_command(words.pop(0)) if words and words[0] in COMMANDS else AGENT
    if line in SHOWN_AS_PROMPTS:
        return None if command is AGENT or is_prompt(command, words) else "it is a command"
    if command is AGENT and words and words[0].isalpha():
        return "there is no such command"
    try:
        if isinstance(command, click.Group) and words:
            command = command.commands[words.pop(0)]
        command.make_context("playfilo", [word for word in words if word != "--help"]).close()
    except (click.MissingParameter, click.BadOptionUsage) as error:
        return error.format_message() if is_whole else None
    except NotForThisCommand:  # It names a file or a node that is not here.
        return None
    except (click.UsageError, KeyError) as error:
        return str(error)
    return None


def test_every_command_line_parses(project):
    scripts = [block.text.replace("\\\n", "") for _, block in BLOCKS if block.language == "sh"]
    lines = {
        line: True for script in scripts for line in re.findall(r"(?:^|(?<=\s))playfilo(?: (?!--? ).*|$)", script, re.M)
    }
    lines |= {span: False for _, span in SPANS if span.startswith("playfilo ")}
    assert len(lines) > 100
    assert {line: fault for line, is_whole in lines.items() if (fault := fault_in(line, is_whole=is_whole))} == {}
    wrong = [
        "playfilo serch x",
        "playfilo life --depth 3",
        "playfilo --thinking hard",
        "playfilo recall",
        "playfilo gc x",
    ]
    assert all(map(fault_in, wrong))


def test_every_link_leads_somewhere_and_the_readme_leads_everywhere():
    broken, reached = [], set()
    for page, text in TEXTS.items():
        for link in links(text):
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            if "://" not in link and not (target.exists() and (not anchor or anchor in anchors(TEXTS[target]))):
                broken.append((name_of(page), link))
            if page == PAGES[0]:
                reached.add(target)
    assert broken == []
    assert set(PAGES[1:]) - reached == set()
    assert TEXTS[PAGES[0]].partition("## Manual")[0].count("\n") <= 70


def test_the_subcommands_and_flags_are_the_real_ones():
    real = set().union(flags_of(AGENT), *(flags_of(load_command(name)) for name in COMMANDS), ["--help"])
    spans = [span for page, span in SPANS if page not in ABOUT_OTHER_PROGRAMS and span.startswith("--")]
    assert {span.split()[0] for span in spans} - real - FLAGS_OF_OTHERS == set()
    everything = "\n".join(TEXTS.values())
    assert [name for name in COMMANDS if f"playfilo {name}" not in everything] == []
    assert {flag for flag in real if flag.startswith("--")} - set(re.findall(r"--[\w-]+", everything)) == set()


def test_the_slash_commands_are_the_real_ones():
    def named(pages):
        return {found[0] for page, span in SPANS if page in pages and (found := re.match(r"/[a-z]+(?= |$)", span))}

    built_in = {f"/{name}" for name in [*slash.COMMANDS, *slash._ALIASES]}
    assert named({name_of(page) for page in PAGES} - ABOUT_OTHER_PROGRAMS) - built_in - NOT_COMMANDS == {"/mcp"}
    assert built_in - named({"terminal"}) == set()


def test_every_setting_loads_and_every_default_is_the_real_one():
    shown = set()
    for page, block in BLOCKS:
        if block.language == "toml":
            with_examples = tomllib.loads(re.sub(r"^# (?=\w+ = )", "", block.text, flags=re.MULTILINE))
            convert(with_examples, CONFIG, page)
            shown |= {f"{name}.{key}" for name in TABLES for key in with_examples.get(name, ())}
            for name in tomllib.loads(block.text).keys() & TABLES.keys() - {"permissions", "mcp"}:
                assert convert(tomllib.loads(block.text)[name], TABLES[name], name) == TABLES[name](), page
    real = {f"{name}.{field.name}" for name, kind in TABLES.items() for field in dataclasses.fields(kind)}
    named = {found[0] for _, span in SPANS if (found := re.match(rf"({'|'.join(TABLES)})\.(?!json)\w+", span))}
    assert (named - real, real - shown) == (set(), set())
    with pytest.raises(ValueError, match="did you mean"):
        convert({"limits": {"jump": 1}}, CONFIG, "example")


def test_the_source_files_exist():
    named = {span for _, span in SPANS if re.fullmatch(r"\w+/[\w/]*(\w\.py|/)", span)} - IN_THE_HOME
    assert {"agent/loop.py", "tests/docs/"} <= named
    assert {path for path in named if not any((top / path).exists() for top in (ROOT, ROOT / "src/playfilo"))} == set()


def test_open_agent_has_the_arguments_that_the_manual_gives_it():
    rows = table_under(TEXTS[ROOT / "docs" / "api.md"], "open_agent")
    assert {name for names, _ in rows for name in re.findall(r"`(\w+)", names)} == set(signature(open_agent).parameters)


def test_the_events_have_the_fields_that_the_manual_gives_them():
    rows = table_under(TEXTS[ROOT / "docs" / "api.md"], "Events")
    shown = {name: re.findall(r"`(\w+)`", fields) for names, fields, _ in rows for name in re.findall(r"\w+", names)}
    kinds = typing.get_args(events.Event)
    assert shown == {kind.__name__: [field.name for field in dataclasses.fields(kind)] for kind in kinds}
