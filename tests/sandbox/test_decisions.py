"""Modes and rules."""

from pathlib import Path

import pytest

from playfilo.errors import PlayfiloError
from playfilo.sandbox.answers import answers_file, remember, remembered
from playfilo.sandbox.decision import Policy, decide
from playfilo.sandbox.effects import Calling, Reading, Restoring, Running, Writing
from playfilo.sandbox.rules import Call, parse_rule, rules_for
from playfilo.sandbox.settings import PERMISSION_MODES


def bash(command, outside=False):
    return Call("bash", Running(command, outside))


def file(tool, *paths, beyond=None):
    paths = tuple(map(Path, paths))
    return Call(tool, Reading(paths[0]) if tool == "read" else Writing(paths[0], str), paths, beyond)


def verdict(call, mode="ask", allow=(), deny=(), has_sandbox=True):
    allow, deny = ([parse_rule(text, Path("/p"), Path("/u")) for text in texts] for texts in (allow, deny))
    decision = decide(Policy(mode, allow, deny, has_sandbox), call)
    return "limited" if decision.limited and decision.verdict == "allow" else decision.verdict


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (file("read", "/p/a"), "limited limited limited allow"),
        (file("read", "/u/.ssh/id", beyond="hidden"), "ask ask ask allow"),
        (file("edit", "/p/a"), "deny ask limited allow"),
        (file("write", "/p/.envrc", beyond="protected"), "deny ask ask allow"),
        (bash("make"), "limited ask limited allow"),
        (bash("make", outside=True), "deny ask ask allow"),
        (Call("tobe", Restoring()), "deny ask limited allow"),
        (Call("life", Calling(writes=False)), "limited limited limited allow"),
        (Call("deploy", Calling(writes=True)), "deny ask ask allow"),
        (Call("mcp__web__fetch", Calling(writes=False)), "ask ask ask allow"),
    ],
)
def test_each_mode(call, expected):
    assert " ".join(verdict(call, mode) for mode in PERMISSION_MODES) == expected
    assert {verdict(call, mode, allow=["*"], deny=[call.tool.upper()]) for mode in PERMISSION_MODES} == {"deny"}
    if expected.startswith("deny"):
        assert verdict(call, "read-only", allow=["*"]) == "deny"


def test_without_a_sandbox_no_command_runs_unasked():
    assert [verdict(bash("ls"), mode, has_sandbox=False) for mode in PERMISSION_MODES] == [
        "deny",
        "ask",
        "ask",
        "allow",
    ]


@pytest.mark.parametrize(
    "command",
    [
        "git push",
        "git  push origin 'a b' \"c;d\"",
        "'git' push '$(x)'",
        "git push 2>&1 | tail -n 3",
        "git push\ngit push",
    ],
)
@pytest.mark.parametrize("rule", ["bash(git push *)", " Bash(git push:*) "])
def test_a_rule_admits_its_command(command, rule):
    assert verdict(bash(command), allow=[rule, "bash(tail -n 3)"]) == "allow"


@pytest.mark.parametrize(
    "rest",
    [
        *(
            "x",
            "; other",
            " && other",
            " | other",
            " & other",
            "\nother",
            " \\\n\nother",
            " a\\\nb",
            "\rother",
            " 'open",
        ),
        *(
            " $(other)",
            " `other`",
            ' "a`other`"',
            ' "$(other)"',
            " <(other)",
            " ${x:-$(other)}",
            " $x",
            " $[x]",
            " $'a'",
        ),
        *(
            " > f",
            " >> f",
            " < f",
            " 2>&1 > f",
            " 2>&1 x > f",
            " &> f",
            " >&f",
            " <<< x",
            " <<E\n$(other)\nE",
            " a#b;other",
        ),
    ],
)
def test_a_rule_admits_nothing_more(rest):
    assert verdict(bash(f"git push{rest}"), allow=["bash(git push *)"]) == "ask"


@pytest.mark.parametrize("command", ["A=b git push", "./git push", "'git push'", "git -c a=b push", "(git push)", ""])
def test_a_rule_admits_no_other_spelling(command):
    assert verdict(bash(command), allow=["bash(git push *)"]) == "ask"


@pytest.mark.parametrize(
    "command",
    [
        *(
            "git push",
            "ls; git push -f > f",
            "echo $(git push)",
            "if true; then git push; fi",
            "A=b /usr/bin/git 'push'",
        ),
        *("sudo -u me git push", "timeout 5 git push", "bash -lc 'cd x && git push'", "eval git push", "git -C x push"),
        *("git \\\n push", "\\git push", "git push 'open", "git > f push", "git 2>/dev/null push -f"),
        *("bash -euo pipefail -c 'git push'", "bash <<'END'\nset -e\ngit push\nEND", "eval git -c a=b push"),
        *("uv run git push", "python3 -m git push", "npx -y git push", "stdbuf -oL git push"),
        "find . -maxdepth 2 -type d -name .git -not -path './a/*' -not -path './b/*' -execdir git push ';'",
    ],
)
def test_deny_finds_its_command_wherever_it_stands(command):
    assert verdict(bash(command), "full", deny=["bash(git push *)"]) == "deny"


@pytest.mark.parametrize("command", ["echo git push", "git commit -m 'git push'", "git stash push", "(" * 50_000])
def test_deny_leaves_other_commands(command):
    assert verdict(bash(command), "full", deny=["bash(git push *)"]) == "allow"


@pytest.mark.parametrize(
    ("rule", "denied", "others"),
    [
        (
            "git push --force *",
            ["git push origin main --force", "git push -u --force"],
            ["git push --force-with-lease"],
        ),
        ("git push -f", ["git push -uf", "git -C x push -f"], ["git push", "git add -f"]),
        ("rm -rf *", ["rm -fr a", "rm -r -f a", "rm -rfv a", "rm a -rf"], ["rm -r a", "rm -f a", "cp -rf a b"]),
        ("git push origin main", ["git push -u origin main"], ["git push -u origin topic"]),
        ("find -delete *", ["find . -name a -delete"], ["find . -maxdepth 1 -follow"]),
        ("rm -rf /", ["rm -fr /"], ["rm -fr build"]),
        ("git commit --no-verify *", ["git commit -m x --no-verify"], ["git commit -m 'no --no-verify'"]),
    ],
)
def test_only_deny_finds_options_in_any_place_and_order(rule, denied, others):
    rules = [f"bash({rule})"]
    assert [each for each in denied + others if verdict(bash(each), "full", deny=rules) == "deny"] == denied
    assert {verdict(bash(each), allow=rules) for each in denied} == {"ask"}


def test_deny_covers_what_a_link_leads_to(tmp_path):
    (tmp_path / "link").symlink_to("target")
    assert verdict(file("read", tmp_path / "target/key"), "full", deny=[f"read({tmp_path}/link/*)"]) == "deny"


@pytest.mark.parametrize(
    ("rule", "call", "denied", "allowed"),
    [
        ("edit(docs/*)", file("write", "/p/docs/a/b.md"), True, True),
        ("edit(docs/**/*.md)", file("edit", "/p/docs/b.md"), True, True),
        ("Edit(/docs/**)", file("edit", "/p/docs/a"), True, False),
        ("edit(secrets/)", file("edit", "/p/app/secrets/a"), True, False),
        ("Read(//u/a/**)", file("read", "/u/a/b", beyond="hidden"), True, True),
        ("edit(docs)", file("edit", "/p/src/a"), False, False),
        ("edit(app/[id])", file("edit", "/p/app/[id]/page.js"), True, True),
        ("edit(docs/*)", file("edit", "/p/docs/link", "/p/src/a"), True, False),
        ("read(.env)", file("edit", "/p/sub/.env"), True, False),
        ("edit", file("edit", "/p/.git/config", beyond="protected"), True, False),
        ("read(~/.aws)", file("read", "/u/.aws/config", beyond="hidden"), True, True),
        ("read(~/a)", Call("why", Reading(Path("/u/a")), (Path("/u/a"),), "hidden"), True, True),
        ("mcp__db", Call("mcp__db__query", Calling(True)), True, True),
        ("mcp__db__get*", Call("mcp__db__getRow", Calling(True)), True, True),
        ("mcp__db", Call("mcp__db2__query", Calling(True)), False, False),
    ],
)
def test_rules_for_files_and_other_tools(rule, call, denied, allowed):
    assert (verdict(call, deny=[rule]) == "deny", verdict(call, allow=[rule]) != "ask") == (denied, allowed)


@pytest.mark.parametrize(
    ("call", "rules"),
    [
        (bash("git push origin && rm 'a b'"), ("bash(git push *)", "bash(rm 'a b')")),
        (bash(f"cd {'a' * 40} && git push origin"), (f"bash(cd {'a' * 40})", "bash(git push origin)")),
        (bash("uv run x"), ("bash(uv run x)",)),
        (bash("rm *.o"), ()),
        (bash("ls > f"), ()),
        (file("write", "/p/a"), ("edit",)),
        (file("write", "/u/a", beyond="outside"), ("edit(/u/a)",)),
        (Call("mcp__db__query", Calling(True)), ("mcp__db__query",)),
    ],
)
def test_always_adds_rules_that_admit_the_call(call, rules):
    assert rules_for(call) == rules
    assert (verdict(call, allow=rules) != "ask") == bool(rules)


@pytest.mark.parametrize("text", ["", "git push", "bash(ls", "bash(echo ')", "mcp__db(select *)", "read(\0)"])
def test_a_rule_that_cannot_be_read_is_named(text):
    with pytest.raises(PlayfiloError, match="rule"):
        parse_rule(text, Path("/p"), Path("/u"))


def test_answers_are_kept_for_their_project_and_may_be_edited(home):
    remember(home, "/p", "edit")
    remember(home, "/other", "bash")
    file = answers_file(home)
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().strip().replace(b"\n", b"\r\n\r\n"))
    remember(home, "/p", "bash(ls é)")
    assert remembered(home, "/p") == ["edit", "bash(ls é)"]
    file.write_text("\nbash(ls)")
    with pytest.raises(PlayfiloError, match="line 2"):
        remembered(home, "/p")
