"""Where instructions, skills, templates and named agents are looked for, and which wins."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from playfilo.config import Config
from playfilo.resources.agents import read_agent
from playfilo.resources.documents import MAX_DESCRIPTION, Unusable, command_name, read_document, read_text
from playfilo.resources.model import Instructions, NamedAgent, Resources, Skill, Template
from playfilo.text import one_line

MAX_NAMED = 500
MAX_SKILL_FOLDERS = 2000

_INSTRUCTION_NAMES = ("agents.override.md", "agents.md", "claude.md")

Named = TypeVar("Named", Skill, Template, NamedAgent)


def load_resources(cwd: Path, config: Config) -> Resources:
    user = Path(config.environ.get("HOME") or Path.home())
    pi_setting = config.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"
    pi = user / pi_setting[2:] if pi_setting.partition("/")[0] == "~" else cwd / pi_setting
    upwards = [cwd, *cwd.parents]
    repository = next((i for i, folder in enumerate(upwards) if os.access(folder / ".git", os.F_OK)), len(upwards))
    skill_roots = [
        cwd / ".pi" / "skills",
        *(folder / ".agents" / "skills" for folder in upwards[: repository + 1] if folder != user),
        config.home / "skills",
        pi / "skills",
        user / ".agents" / "skills",
    ]
    prompt_roots = [cwd / ".pi" / "prompts", config.home / "prompts", pi / "prompts"]
    own_agent_roots = [config.home / "agents", pi / "agents", user / ".claude" / "agents"]
    in_project = upwards[: repository + 1] if repository < len(upwards) else [cwd]
    agent_roots = [folder / name / "agents" for folder in in_project if folder != user for name in (".pi", ".claude")]

    problems: list[str] = []
    instructions = _instructions([pi, config.home, *reversed(upwards)], problems)
    skills = _named([_skill_files(root, problems) for root in skill_roots], _skill, problems)
    templates = _named([filter(_is_markdown, _children(root, problems)) for root in prompt_roots], _template, problems)
    agents = _named(
        [filter(_is_markdown, _children(root, problems)) for root in (*agent_roots, *own_agent_roots)],
        lambda path: read_agent(path, is_users_own=path.parent in own_agent_roots),
        problems,
    )
    return Resources(instructions, skills, templates, tuple(dict.fromkeys(problems)), agents)


def _instructions(folders: list[Path], problems: list[str]) -> tuple[Instructions, ...]:
    found: dict[Path, Instructions] = {}
    for folder in folders:
        for path in _instruction_files(folder):
            try:
                found[folder.resolve()] = Instructions(path, read_text(path).strip())
            except Unusable as cause:
                problems.append(f"Skipped {path}: {cause}.")
                continue
            # A work tree inside its main checkout has its own version of the same file.
            if main := _main_checkout(folder):
                found.pop(main, None)
            break
    return tuple({item.text: item for item in found.values() if item.text}.values())


def _instruction_files(folder: Path) -> list[Path]:
    try:
        names = sorted(path.name for path in folder.iterdir() if path.name.lower() in _INSTRUCTION_NAMES)
    except OSError:  # Parents that the user may not list are common, and no fault of theirs.
        return []
    return [folder / name for wanted in _INSTRUCTION_NAMES for name in names if name.lower() == wanted]


def _main_checkout(folder: Path) -> Path | None:
    with suppress(Unusable):
        git_dir = Path(os.path.realpath(folder / read_text(folder / ".git").removeprefix("gitdir:").strip()))
        if git_dir.parts[-3:-1] == (".git", "worktrees"):
            return git_dir.parents[2]
    return None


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


def _skill_files(root: Path, problems: list[str]) -> Iterator[Path]:
    # Loose Markdown files may be skills too: for Pi, below the top of an .agents folder and at the top of any other.
    loose_at_top = root.parent.name != ".agents"
    waiting, seen = [root], set[str]()
    while waiting:
        folder = waiting.pop()
        if (real := os.path.realpath(folder)) in seen:
            continue
        if len(seen) == MAX_SKILL_FOLDERS:
            problems.append(f"Skipped the rest of {root}: it has more than {MAX_SKILL_FOLDERS:,} folders.")
            return
        seen.add(real)
        children = _children(folder, problems)
        if declared := [path for path in children if path.name.lower() == "skill.md"]:
            yield declared[0]
            continue
        if (folder == root) == loose_at_top:
            yield from filter(_is_markdown, children)
        # Path.is_dir would raise in a folder that can be listed but not entered.
        waiting += [path for path in reversed(children) if os.path.isdir(path) and path.name != "node_modules"]  # noqa: PTH112


def _named(
    sources: list[Iterable[Path]], load: Callable[[Path], Named | None], problems: list[str]
) -> tuple[Named, ...]:
    """The first of each name. Overriding another source's is a feature; two alike in one source are a mistake."""
    found: dict[str, tuple[int, Named]] = {}
    for rank, paths in enumerate(sources):
        for path in paths:
            if len(found) == MAX_NAMED:
                problems.append(f"Skipped {path} and those after it: the limit is {MAX_NAMED} of a kind.")
                break
            try:
                if item := load(path):
                    first_rank, first = found.setdefault(item.name.lower(), (rank, item))
                    if first_rank == rank and first.body != item.body:
                        raise Unusable(f"{first.path} has the same name")
            except Unusable as cause:
                problems.append(f"Skipped {path}: {cause}.")
    return tuple(found[name][1] for name in sorted(found))


def _skill(path: Path) -> Skill | None:
    fields, body = read_document(path)
    declared = path.name.lower() == "skill.md"
    if not fields.get("description"):
        if not declared:
            return None  # A README, or a page that a skill refers to.
        raise Unusable("it needs a `description:` line between two `---` lines at the top")
    name = command_name(fields.get("name") or (path.parent.name if declared else path.stem))
    listed = fields.get("disable-model-invocation", "").lower() not in ("true", "yes")
    return Skill(name, one_line(fields["description"], MAX_DESCRIPTION), path, body, listed)


def _template(path: Path) -> Template:
    fields, body = read_document(path)
    if not body:
        raise Unusable("it has no text")
    description = one_line(fields.get("description", ""), MAX_DESCRIPTION) or one_line(body.partition("\n")[0], 60)
    return Template(command_name(path.stem), description, path, body, fields.get("argument-hint", ""))
