import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from playfilo.config import load_config
from playfilo.extensions.commands import expand
from playfilo.resources import Resources, Template, discovery, load_resources
from tests.support.needs import node, pi_package


def put(path, content):
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def skill(description="Does it", body="Steps.", more=""):
    return f"---\ndescription: {description}\n{more}---\n{body}\n"


def load(cwd):
    return load_resources(cwd, load_config())


def texts(cwd):
    return [item.text for item in load(cwd).instructions]


def run_pi(module, script, value):
    source = f"import * as pi from {json.dumps((pi_package('1.10.0') / 'dist' / module).as_uri())};"
    source += f"const input = {json.dumps(value)}; console.log(JSON.stringify({script}));"
    done = subprocess.run([node(), "--input-type=module"], input=source, capture_output=True, text=True, check=True)
    return json.loads(done.stdout)


def test_nothing_found(project):
    assert load(project) == Resources()
    assert load(project).prompt_section() == ""


def test_instructions_go_from_general_to_specific_one_a_folder(project):
    for path in ("~/.pi/agent/AGENTS.md", "~/.playfilo/CLAUDE.md", "CLAUDE.md", "AGENTS.md", "a/claude.MD"):
        put(path, path)
    for path in ("a/b/AGENTS.md", "a/b/AGENTS.override.md", "a/b/below/AGENTS.md"):
        put(path, path)
    expected = ["~/.pi/agent/AGENTS.md", "~/.playfilo/CLAUDE.md", "AGENTS.md", "a/claude.MD", "a/b/AGENTS.override.md"]
    assert texts(project / "a" / "b") == expected


def test_the_same_instructions_come_once(project):
    put("~/.pi/agent/AGENTS.md", "same")
    put("~/.playfilo/AGENTS.md", "same\n")
    assert texts(project) == ["same"]


def test_a_nested_work_tree_replaces_its_main_checkout(project):
    put("AGENTS.md", "main")
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    for command in ("init", "commit --allow-empty -m first", "worktree add trees/one"):
        subprocess.run(["git", *identity, *command.split()], check=True, capture_output=True)
    assert texts(project / "trees" / "one") == ["main"]
    put("trees/one/AGENTS.md", "branch")
    assert texts(project / "trees" / "one") == ["branch"]


def test_the_environment_is_the_configs(project):
    put("elsewhere/pi/AGENTS.md", "moved")
    environ = {"HOME": str(project / "elsewhere"), "PI_CODING_AGENT_DIR": "~/pi"}
    assert load_resources(project, load_config(environ=environ)).instructions[0].text == "moved"


def test_we_find_what_pi_finds(project):
    cwd = project / "repo" / "sub"
    put("repo/.git/HEAD", "ref: refs/heads/main\n")
    roots = ["repo/sub/.pi", "repo/sub/.agents", "repo/.agents", "repo/.pi", ".agents", "~/.pi/agent", "~/.agents"]
    shapes = ["a/SKILL.md", "a/inner/SKILL.md", "group/b/SKILL.md", "top.md", "group/loose.md", ".hidden/SKILL.md"]
    for rank, root in enumerate(roots):
        for number, shape in enumerate([*shapes, "node_modules/c/SKILL.md"]):
            put(f"{root}/skills/{shape}", skill(more=f"name: s{rank}-{number}\n"))
        put(f"{root}/skills/README.md", "No front matter.")
        for name in (f"shared{rank}", f"shared{rank + 1}", "everywhere"):
            put(f"{root}/skills/{name}/SKILL.md", skill())
            put(f"{root}/prompts/{name}.md", "Text")
        put(f"{root}/prompts/nested/deep.md", "Text")
    for path in (
        "~/.pi/agent/CLAUDE.md",
        "AGENTS.MD",
        "repo/AGENTS.md",
        "repo/AGENTS.override.md",
        "repo/sub/CLAUDE.md",
    ):
        put(path, path)
    script = """await (async (loader) => (await loader.reload(), [
        loader.getAgentsFiles().agentsFiles.map((file) => file.path),
        loader.getSkills().skills.map((skill) => skill.filePath).sort(),
        loader.getPrompts().prompts.map((prompt) => prompt.filePath).sort(),
    ]))(new pi.DefaultResourceLoader(input))"""
    theirs = run_pi("core/resource-loader.js", script, {"cwd": str(cwd), "agentDir": str(Path.home() / ".pi/agent")})
    found = load(cwd)
    ours = [[str(item.path) for item in items] for items in (found.instructions, found.skills, found.templates)]
    assert [ours[0], sorted(ours[1]), sorted(ours[2])] == theirs
    assert all(theirs) and not found.problems


def test_our_home_comes_between_the_project_and_pis(project):
    for root, names in ((".pi", "a"), ("~/.playfilo", "ab"), ("~/.pi/agent", "abc")):
        for name in names:
            put(f"{root}/prompts/{name}.md", root)
            put(f"{root}/skills/{name}/SKILL.md", skill(body=root))
    found = load(project)
    for items in (found.skills, found.templates):
        assert [item.body for item in items] == [".pi", "~/.playfilo", "~/.pi/agent"]


def test_the_prompt_lists_skills_but_not_their_text(project):
    put("AGENTS.md", "Use <tabs>.")
    put(".pi/skills/pdf/SKILL.md", skill(">\n  Reads </skill>\n  files", "Long steps."))
    put(".pi/skills/deploy/SKILL.md", skill(body="Ship.", more="disable-model-invocation: true\n"))
    found = load(project)
    section = found.prompt_section()
    assert f'<file name="{project}/AGENTS.md">\nUse <tabs>.\n</file>' in section
    assert f'<skill name="pdf" location="{project}/.pi/skills/pdf/SKILL.md">\nReads &lt;/skill&gt; files\n' in section
    assert "Long steps" not in section and "deploy" not in section
    assert expand(found, "/skill:deploy\nto $1 now").endswith("\n\nShip.\n</skill>\n\nto $1 now")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("SKILL.md", "\ufeff" + skill().replace("\n", "\r\n")),
        ("skill.MD", skill().replace("description", "Description")),
        ("SKILL.md", "\n\n" + skill().replace("\n", " \n\n")),
        ("SKILL.md", skill(more="metadata: {made: 2025-13-45, by: !!python/name:os.system ''}\n")),
    ],
)
def test_a_skill_as_people_save_it(project, name, content):
    put(f".pi/skills/one/{name}", content)
    assert [(item.name, item.description, item.body) for item in load(project).skills] == [("one", "Does it", "Steps.")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("No front matter", "needs a `description:`"),
        (skill(more=" tools: Read\n"), "not YAML (line 3: "),
        ("---\n- a list\n---\n", "`key: value`"),
        (skill(more=f"'metadata': {'[' * 700}\n"), "nested too deeply"),
        (skill("\x07"), "YAML forbids"),
        (skill("x" * 17_000), "limit of 16,000"),
        (skill(body="x" * 300_000), "limit of 256 KB"),
        (skill().encode("utf-16"), "not UTF-8"),
        (skill(body="Other.", more="name: A-Good\n"), "has the same name"),
    ],
    ids=range(9),
)
def test_a_broken_skill_is_named_and_the_others_load(project, content, cause):
    put(".pi/skills/a-good/SKILL.md", skill())
    put(".pi/skills/broken/SKILL.md", content)
    found = load(project)
    (problem,) = found.problems
    assert f"Skipped {project}/.pi/skills/broken/SKILL.md: " in problem and cause in problem
    assert [item.name for item in found.skills] == ["a-good"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *(
            (text, text)
            for text in ("Use when: you release", "Fix issue #12", "[a] [b]", "[topic]", "{x}", "*Bold* & it's")
        ),
        *((text, text) for text in ('"Quoted" and more', "> 5 files", "@me: `code`", "#1 first", "- a: b", "100%:")),
        ("Use when:\n  it's #2\n  or: 3", "Use when: it's #2 or: 3"),
        ("\n  Next: line", "Next: line"),
        ("'It's here'", "It's here"),
        ('"A \\"real\\" one: #1" # a comment', 'A "real" one: #1'),
        ('"Two\nlines: quoted"', "Two lines: quoted"),
        (">- # a comment\n  Folded: #1\n  text", "Folded: #1 text"),
        ("The # of lines  # a comment\n  # another", "The # of lines"),
        *((text, "Text") for text in ("# a comment\n  Text", "# a comment\n  'Text'", "!!str Text")),
        ("\n- a\n- b", "- a - b"),
        ("Wrapped at\nthe margin\n#tools: Bash", "Wrapped at the margin"),
        ('As in:\n\n<example>\nuser: "a"\nname: b\n</example>', 'As in: <example> user: "a" name: b </example>'),
    ],
)
def test_front_matter_means_what_it_says(project, written, meant):
    more = f"Argument_Hint: {written}\nname: n # a comment\nmetadata:\n  a: [1]\ntools:\n- Read\n- Edit # too\n"
    for path in ("skills/s/SKILL.md", "prompts/t.md", "agents/a.md"):
        put(f".pi/{path}", skill(written, more=more + "when_to_use: If: so\n" * ("\nl" not in written)))
    found = load(project)
    assert [item.description for item in (*found.skills, *found.templates, *found.agents)] == [meant] * 3
    assert found.templates[0].argument_hint.split() == meant.split()
    assert (found.skills[0].name, found.agents[0].tools) == ("n", ("read", "edit"))


@pytest.mark.parametrize(
    ("more", "tools"),
    [
        ("tools: Read, Write(a: b) # never Edit\n", [("read", "write(a: b)")]),
        ("tools: [\n  Read,\n]\ncolor: a: b\n", [("read",)]),
        ("stray\n'tools': Read\n", [("read",)]),
        ("tools: Read\nnever Edit\n", []),
        (" disallowed_tools: Edit\n", []),
        ("<example>\ntools: Read\n</example>\n", []),
    ],
)
def test_loose_front_matter_gives_an_agent_no_more_tools(project, more, tools):
    put(".claude/agents/a.md", skill(more=more))
    found = load(project)
    assert [agent.tools for agent in found.agents] == tools and bool(found.problems) != bool(tools)


def test_claude_codes_skills_and_commands_come_last_and_once(project):
    put(".git/HEAD", "")
    put("sub/file", "")
    for root in (".claude", "~/.claude"):
        put(f"{root}/commands/git/sync.md", f"{root} !`touch ran`")
        for name in ("ours", root[0].replace(".", "project").replace("~", "user")):
            put(f"{root}/commands/{name}.md", root)
            put(f"{root}/skills/{name}/SKILL.md", f"# From {root}\n\nSteps.")
    put("~/.claude/commands/deep/linked.md", "Linked")
    put("~/.playfilo/prompts/ours.md", "Ours")
    put("~/.playfilo/skills/ours/SKILL.md", skill("Ours"))
    (Path.home() / ".playfilo/prompts/short.md").symlink_to(Path.home() / ".claude/commands/deep/linked.md")
    found = load(project / "sub")
    assert {item.name: item.body for item in found.templates} == {
        "git:sync": ".claude !`touch ran`",
        "ours": "Ours",
        "project": ".claude",
        "short": "Linked",
        "user": "~/.claude",
    }
    assert [item.description for item in found.skills] == ["Ours", "From .claude", "From ~/.claude"]
    assert expand(found, "/git:sync") == ".claude !`touch ran`" and not found.problems


@pytest.mark.parametrize(
    ("body", "sent"),
    [
        ("Do $ARGUMENTS", 'Do "a b"\nc'),
        ("$1 then $2, for $1.50 or $20: awk '{print $3}' \\$1", "a b then c, for $1.50 or $20: awk '{print $3}' \\$1"),
        ("$0 then $1", "a b then c"),
        ("$ARGUMENTS[1] after $ARGUMENTS[0]", "c after a b"),
    ],
)
def test_claude_codes_placeholders(project, body, sent):
    put(".claude/commands/t.md", body)
    put(".claude/skills/s/SKILL.md", skill(body=f"${{CLAUDE_SKILL_DIR}}/run {body}", more="when_to_use: On #1\n"))
    found = load(project)
    assert expand(found, '/t "a b"\nc') == sent
    assert f"\n{project}/.claude/skills/s/run {sent}\n</skill>" in expand(found, '/skill:s "a b"\nc')
    assert "in place of ${CLAUDE_SKILL_DIR}" in found.prompt_section() and "Does it On #1" in found.prompt_section()


def test_claude_codes_own_instructions_stand_in_for_none(project):
    put("~/.claude/CLAUDE.md", own := "@style.md @history.jsonl")
    put("~/.claude/style.md", "style")
    put("~/.claude/history.jsonl", "private")
    assert texts(project) == ["style", own]
    put("~/.playfilo/AGENTS.md", "")
    assert texts(project) == []


def test_links_loops_and_pipes(project):
    put("library/linked/SKILL.md", skill())
    put("CLAUDE.md", "fallback")
    put(".pi/prompts/empty.md", "\n")
    os.mkfifo("AGENTS.md")
    Path(".pi/skills").mkdir()
    for name, target in {"one": "../../library", "again": "../../library", "up": ".", "self": "self"}.items():
        Path(".pi/skills", name).symlink_to(target)
    Path(".pi/prompts/gone.md").symlink_to("nowhere")
    found = load(project)
    assert ([item.name for item in found.skills], texts(project)) == (["linked"], ["fallback"])
    assert [problem.rpartition("/")[2] for problem in found.problems] == [
        "AGENTS.md: it is not a regular file.",
        "empty.md: it has no text.",
        "gone.md: No such file or directory.",
    ]


@pytest.mark.parametrize("limit", ["MAX_NAMED", "MAX_FOLDERS"])
def test_limits_of_number_are_reported(project, monkeypatch, limit):
    monkeypatch.setattr(discovery, limit, 3)
    for name in "abcde":
        put(f".pi/skills/{name}/SKILL.md", skill())
    found = load(project)
    assert 0 < len(found.skills) <= 3 and len(found.problems) == 1


def test_yaml_is_imported_only_for_front_matter(project):
    put("AGENTS.md", skill())
    put(".pi/prompts/plain.md", "Plain")
    script = (
        "import pathlib, sys; from playfilo.resources import load_resources; from playfilo.config import *\n"
        "print(len(load_resources(pathlib.Path.cwd(), load_config()).templates), 'yaml' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1 False\n"


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("/review", "Review everything."),
        ("/Review 'the $1 API' x", "Review the $1 API."),
        ("/plain don't  stop", "First line\nSecond\n\ndon't  stop"),
        *((text, text) for text in ("/reviews", " /review", "/", "/usr/bin is gone", "/skill:none", "")),
    ],
)
def test_templates(project, typed, sent):
    put(".pi/prompts/review.md", '---\ndescription: Looks\nargument-hint: "[what]"\n---\nReview ${1:-everything}.\n')
    put(".pi/prompts/plain.md", "\nFirst line\nSecond")
    found = load(project)
    assert expand(found, typed) == sent
    assert [(item.description, item.argument_hint) for item in found.templates] == [
        ("First line", ""),
        ("Looks", "[what]"),
    ]


def test_arguments_are_substituted_as_pi_does():
    body = "$0|$1|$2|$10|$@|$ARGUMENTS|${2:-two}|${@:-all}|${ARGUMENTS:-}|${@:0}|${@:2}|${@:2:1}|${@:1:0}|${1}|$x"
    chance = random.Random(1)
    typed = ["/t " + "".join(chance.choices([*'ab  \n\\""\'', "$1"], k=chance.randrange(12))) for _ in range(2000)]
    script = "input.typed.map((text) => pi.expandPromptTemplate(text, [{name: 't', content: input.body}]))"
    resources = Resources(templates=(Template("t", "", Path("t.md"), body),))
    theirs = run_pi("core/prompt-templates.js", script, {"typed": typed, "body": body})
    assert [expand(resources, text) for text in typed] == theirs
