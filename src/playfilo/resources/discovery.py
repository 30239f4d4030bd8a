"""Where instructions, skills, templates and named agents are looked for, and which wins."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

from playfilo.config import Config
from playfilo.resources.agents import read_agent
from playfilo.resources.bounds import Bounds
from playfilo.resources.documents import MAX_DESCRIPTION, command_name, read_document
from playfilo.resources.files import Unusable
from playfilo.resources.instructions import load_instructions
from playfilo.resources.model import NamedAgent, Resources, Skill, Template
from playfilo.sandbox.environment import real
from playfilo.text import one_line

MAX_NAMED = 500
MAX_FOLDERS = 2000

_SKILL_FILE = "skill.md"

Named = TypeVar("Named", Skill, Template, NamedAgent)
Source = tuple[Iterable[Path], Callable[[Path], Named | None]]
"""Files, and how to read one."""


def load_resources(cwd: Path, config: Config) -> Resources:
    user = Path(config.environ.get("HOME") or Path.home())

    def folder_in(variable: str, default: str) -> Path:
        setting = config.environ.get(variable) or default
        return user / setting[2:] if setting.partition("/")[0] == "~" else cwd / setting

    pi, claude = folder_in("PI_CODING_AGENT_DIR", "~/.pi/agent"), folder_in("CLAUDE_CONFIG_DIR", "~/.claude")
    upwards = [cwd, *cwd.parents]
    repository = next((i for i, folder in enumerate(upwards) if os.access(folder / ".git", os.F_OK)), len(upwards))
    in_project = upwards[: repository + 1] if repository < len(upwards) else [cwd]
    # A repository of dotfiles does not make the whole home the project.
    bounds = Bounds(cwd if real(user).is_relative_to(in_project[-1]) else in_project[-1], config)
    in_project = [folder for folder in in_project if folder != user]
    skill_roots = [
        cwd / ".pi" / "skills",
        *(folder / ".agents" / "skills" for folder in upwards[: repository + 1] if folder != user),
        config.home / "skills",
        pi / "skills",
        user / ".agents" / "skills",
    ]
    prompt_roots = [cwd / ".pi" / "prompts", config.home / "prompts", pi / "prompts"]
    claude_folders = [*(folder / ".claude" for folder in in_project), claude]
    own_agent_roots = [config.home / "agents", pi / "agents", claude / "agents"]
    agent_roots = [folder / name / "agents" for folder in in_project for name in (".pi", ".claude")]

    problems: list[str] = []
    instructions = load_instructions([pi, config.home], claude, upwards[::-1], user, bounds, problems)
    skills = _skills(skill_roots, [folder / "skills" for folder in claude_folders], bounds, problems)
    templates = _templates(prompt_roots, [folder / "commands" for folder in claude_folders], bounds, problems)
    agents = _named(
        [
            (_markdown_in(root, problems), partial(read_agent, is_users_own=root in own_agent_roots))
            for root in (*agent_roots, *own_agent_roots)
        ],
        bounds,
        problems,
    )
    return Resources(instructions, skills, templates, tuple(dict.fromkeys(problems)), agents)


def _skills(roots: list[Path], claude_roots: list[Path], bounds: Bounds, problems: list[str]) -> tuple[Skill, ...]:
    ours: list[Source[Skill]] = [(list(_skill_files(root, problems)), _skill) for root in roots]
    theirs = [(_skill_files(root, problems), partial(_skill, is_claudes=True)) for root in claude_roots]
    return _named([*ours, *_not_linked(theirs, ours)], bounds, problems)


def _templates(
    roots: list[Path], claude_roots: list[Path], bounds: Bounds, problems: list[str]
) -> tuple[Template, ...]:
    ours: list[Source[Template]] = [(_markdown_in(root, problems), partial(_template, root)) for root in roots]
    theirs = [(_command_files(root, problems), partial(_template, root, is_claudes=True)) for root in claude_roots]
    return _named([*ours, *_not_linked(theirs, ours)], bounds, problems)


def _not_linked(theirs: Iterable[Source[Named]], ours: list[Source[Named]]) -> list[Source[Named]]:
    linked = {real(path) for paths, _ in ours for path in paths}
    return [([path for path in paths if real(path) not in linked], read) for paths, read in theirs]


def _children(folder: Path, problems: list[str]) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        problems.append(f"Skipped {folder}: {error.strerror}.")
        return []


def _is_markdown(path: Path) -> bool:
    return path.suffix.lower() == ".md"


def _markdown_in(folder: Path, problems: list[str]) -> list[Path]:
    return list(filter(_is_markdown, _children(folder, problems)))


def _walk(root: Path, problems: list[str], ends_at: str = "") -> Iterator[tuple[Path, list[Path]]]:
    """Each folder with its children. Of one that has a file named `ends_at`, that is the only child."""
    waiting, seen = [root], set[Path]()
    while waiting:
        if real(folder := waiting.pop()) in seen:
            continue
        if len(seen) == MAX_FOLDERS:
            problems.append(f"Skipped the rest of {root}: it has more than {MAX_FOLDERS:,} folders.")
            return
        seen.add(real(folder))
        children = _children(folder, problems)
        children = [path for path in children if path.name.lower() == ends_at][:1] or children
        yield folder, children
        # Path.is_dir would raise in a folder that can be listed but not entered.
        waiting += [path for path in reversed(children) if os.path.isdir(path) and path.name != "node_modules"]  # noqa: PTH112


def _skill_files(root: Path, problems: list[str]) -> Iterator[Path]:
    # Loose Markdown files may be skills too: for Pi, below the top of an .agents folder and at the top of any other.
    loose_at_top = root.parent.name != ".agents"
    for folder, children in _walk(root, problems, ends_at=_SKILL_FILE):
        may_be_loose = (folder == root) == loose_at_top
        yield from (
            path for path in children if path.name.lower() == _SKILL_FILE or (may_be_loose and _is_markdown(path))
        )


def _command_files(root: Path, problems: list[str]) -> Iterator[Path]:
    return (path for _, children in _walk(root, problems) for path in children if _is_markdown(path))


def _named(sources: list[Source[Named]], bounds: Bounds, problems: list[str]) -> tuple[Named, ...]:
    """The first of each name. Overriding another source's is a feature; two alike in one source are a mistake."""
    found: dict[str, tuple[int, Named]] = {}
    for rank, (paths, load) in enumerate(sources):
        for path in paths:
            if len(found) == MAX_NAMED:
                problems.append(f"Skipped {path} and those after it: the limit is {MAX_NAMED} of a kind.")
                break
            try:
                bounds.check_link(path)
                if item := load(path):
                    first_rank, first = found.setdefault(item.name.lower(), (rank, item))
                    if first_rank == rank and first.body != item.body:
                        raise Unusable(f"{first.path} has the same name")
            except Unusable as cause:
                problems.append(f"Skipped {path}: {cause}.")
    return tuple(found[name][1] for name in sorted(found))


def _skill(path: Path, *, is_claudes: bool = False) -> Skill | None:
    fields, body = read_document(path)
    declared = path.name.lower() == _SKILL_FILE
    if not (declared or fields.get("description")):
        return None  # A README, or a page that a skill refers to.
    description = fields.get("description", "")
    if is_claudes:  # Claude Code makes do with the first paragraph, and has a second field.
        first_paragraph = body.partition("\n\n")[0].lstrip("# ")
        description = f"{description or first_paragraph} {fields.get('whentouse', '')}".strip()
    if not description:
        raise Unusable("it needs a `description:` line between two `---` lines at the top")
    name = command_name(fields.get("name") or (path.parent.name if declared else path.stem))
    listed = fields.get("disablemodelinvocation", "").lower() not in ("true", "yes", "on", "1")
    return Skill(name, one_line(description, MAX_DESCRIPTION), path, body, listed, is_claudes)


def _template(root: Path, path: Path, *, is_claudes: bool = False) -> Template:
    fields, body = read_document(path)
    if not body:
        raise Unusable("it has no text")
    description = one_line(fields.get("description", ""), MAX_DESCRIPTION) or one_line(body.partition("\n")[0], 60)
    name = command_name(":".join(path.relative_to(root).with_suffix("").parts))
    return Template(name, description, path, body, fields.get("argumenthint", ""), is_claudes)
