"""What was found, and the text that it adds to prompts."""

import html
from dataclasses import dataclass
from pathlib import Path

from playfilo.resources.arguments import substitute, substitute_as_claude

_INSTRUCTIONS = (
    "# Instructions from the user and the project\n\n"
    "Follow these files. They go from general to specific, so where two disagree the later one holds."
)
_SKILLS = (
    "# Skills\n\n"
    "Each skill is a file of instructions for one kind of work. When a task fits a description, read that file before "
    "you start. Paths in it start from the file's own folder."
)
_OWN_FOLDER = "${CLAUDE_SKILL_DIR}"


@dataclass(frozen=True)
class Instructions:
    path: Path
    text: str


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    path: Path
    body: str
    listed: bool = True
    """Whether the model is told of it. The user can call it either way."""
    is_claudes: bool = False
    """If so, it has Claude Code's placeholders."""

    def prompt(self, typed: str) -> str:
        body = self.body.replace(_OWN_FOLDER, str(self.path.parent))
        body = substitute_as_claude(body, typed) if self.is_claudes else body
        block = self.tagged(f"Paths in this skill start from {self.path.parent}.\n\n{body}")
        return f"{block}\n\n{typed}" if typed else block

    def tagged(self, content: str) -> str:
        # Pi's clients fold a message of this shape.
        return f'<skill name="{html.escape(self.name)}" location="{_attribute(self.path)}">\n{content}\n</skill>'


@dataclass(frozen=True)
class Template:
    name: str
    description: str
    path: Path
    body: str
    argument_hint: str = ""
    is_claudes: bool = False
    """If so, it has Claude Code's placeholders."""

    def prompt(self, typed: str) -> str:
        text = substitute_as_claude(self.body, typed) if self.is_claudes else substitute(self.body, typed)
        # What the user typed is never dropped just because the template has no place for it.
        return f"{text}\n\n{typed}" if typed and text == self.body else text


@dataclass(frozen=True)
class NamedAgent:
    name: str
    description: str
    path: Path
    body: str
    tools: tuple[str, ...] | None = None
    """As permission rules, such as `read` or `bash(git diff *)`. `None` is all that its parent has."""
    without: tuple[str, ...] = ()
    model: str | None = None
    is_users_own: bool = False
    """If not, it came with the project, and may not choose a provider."""


@dataclass(frozen=True)
class Resources:
    instructions: tuple[Instructions, ...] = ()
    skills: tuple[Skill, ...] = ()
    templates: tuple[Template, ...] = ()
    problems: tuple[str, ...] = ()
    """One line for each file that was skipped, with the cause."""
    agents: tuple[NamedAgent, ...] = ()

    def prompt_section(self) -> str:
        """For the system prompt. Empty if there is nothing to say."""
        files = [f'<file name="{_attribute(item.path)}">\n{item.text}\n</file>' for item in self.instructions]
        skills = [skill.tagged(html.escape(skill.description, quote=False)) for skill in self.skills if skill.listed]
        names_its_folder = any(skill.listed and _OWN_FOLDER in skill.body for skill in self.skills)
        about_skills = _SKILLS + f" Write that folder in place of {_OWN_FOLDER}." * names_its_folder
        sections = ((_INSTRUCTIONS, files), (about_skills, skills))
        return "\n\n".join(block for heading, blocks in sections if blocks for block in (heading, *blocks))

    def expand(self, name: str, rest: str) -> str | None:
        """The prompt that the command `/name rest` stands for, if it names a template or `skill:` and a skill."""
        for skill in self.skills:
            if name.lower() == f"skill:{skill.name.lower()}":
                return skill.prompt(rest)
        for template in self.templates:
            if name.lower() == template.name.lower():
                return template.prompt(rest)
        return None


def _attribute(path: Path) -> str:
    return str(path).replace('"', "&quot;")
