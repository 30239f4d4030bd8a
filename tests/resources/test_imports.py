from pathlib import Path

import pytest

from playfilo.resources import imports
from tests.resources.test_resources import load, put, texts
from tests.support.running import configure

MENTIONS = """\
See @docs/style.md, (@./my\\ notes.md#top) and **@pkg/__init__.py**.
Not me@no.md, @scope/package, @docs, `@no.md`, ``a ` @no.md`` or <!-- @no.md -->.

- item
  ```
  @no.md
  ```

~~~
@no.md
~~~
"""


def test_a_mention_in_prose_brings_the_file_in_once(project):
    put(".git/HEAD", "")
    put("CLAUDE.md", MENTIONS.replace("\n", "\r\n"))
    put("docs/style.md", "\ufeffstyle @more.md @../CLAUDE.md")
    put("docs/more.md", "more @style.md")
    for name in ("my notes.md", "pkg/__init__.py", "no.md"):
        put(name, name)
    assert texts(project / "docs")[:-1] == [
        "style @more.md @../CLAUDE.md",
        "my notes.md",
        "pkg/__init__.py",
        "more @style.md",
    ]
    found = load(project)
    assert f'<file name="{project}/docs/more.md">' in found.prompt_section() and not found.problems


def test_nothing_private_or_outside_is_brought_in(project, home):
    configure(home, '[permissions]\nhidden = ["vault"]\ndeny = ["read(*.csv)"]')
    causes = {
        **dict.fromkeys(["../out.md", "~/out.md", "out-link.md"], "outside the project"),
        **dict.fromkeys([".env", "a/.env.local", "env-link.md", "secrets.yaml", ".git/config"], "may hold secrets"),
        "vault/a.md": "hidden from the model",
        "people.csv": "read(*.csv) forbids",
    }
    for link, target in {"out-link.md": "../out.md", "env-link.md": ".env", "AGENTS.md": ".env"}.items():
        Path(link).symlink_to(target)
    for name in causes:
        put(name, "private")
    put("key.txt", "-----BEGIN PRIVATE KEY-----")
    causes |= {"key.txt": "a private key", "gone.md": "no such file"}
    put(".env.example", "example")
    put("CLAUDE.md", own := " ".join(f"@{name}" for name in [*causes, ".env.example"]))
    assert texts(project) == ["example", own]
    linked, *problems = load(project).problems
    assert "AGENTS.md: such a file" in linked
    for (name, cause), problem in zip(causes.items(), problems, strict=True):
        assert problem.startswith(f"Skipped @{name} in {project}/CLAUDE.md: ") and cause in problem


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (".env", "may hold secrets"),
        ("~/.config/app/config.yaml", "a link out of the project"),
        ("~/diary/today.md", "hidden from the model"),
        *((target, None) for target in (".cursorrules", "~/shared.md", "~/.playfilo/shared.md")),
    ],
)
def test_a_projects_link_to_what_is_private_is_skipped(project, home, target, cause):
    configure(home, '[permissions]\nhidden = ["~/diary"]')
    put(target, "Text")
    Path(".claude/skills/s").mkdir(parents=True)
    for link in ("AGENTS.md", ".claude/skills/s/SKILL.md"):
        Path(link).symlink_to(Path(target).expanduser().absolute())
    found = load(project)
    assert len(found.skills) == len(found.instructions) == (0 if cause else 1)
    assert [cause in problem for problem in found.problems] == [True, True] * bool(cause)


def test_the_users_own_file_brings_in_text_from_its_folder(project, home):
    configure(home, "# settings")
    put("~/out.md", "out")
    put(home / "rules/a.md", "rules")
    put(home / "AGENTS.md", own := "@rules/a.md @config.toml @../out.md")
    assert texts(project) == ["rules", own] and len(load(project).problems) == 2


@pytest.mark.parametrize(("limit", "value"), [("MAX_DEPTH", 3), ("MAX_FILES", 3), ("MAX_BYTES", 15)])
def test_limits_are_reported(project, monkeypatch, limit, value):
    monkeypatch.setattr(imports, limit, value)
    for number in range(9):
        put(f"{number}.md" if number else "AGENTS.md", f"@{number + 1}.md")
    assert texts(project) == ["@2.md", "@3.md", "@4.md", "@1.md"]
    assert [problem.split()[1] for problem in load(project).problems] == ["@4.md"]
