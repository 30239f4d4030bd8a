"""The programs whose history can be imported. To add one, write its reader and give it a row here."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from playfilo.formats.parsing.records import Record
from playfilo.formats.readers import aider, claude_code, codex, copilot, gemini, openclaw, opencode, pi, qwen
from playfilo.formats.source import Report, Source


class Reader(Protocol):
    """A module of `readers`."""

    def recognises(self, path: Path, record: Record) -> bool:
        """Whether a session of its program starts at this record. `read.py` says what stands in for one."""

    def read(self, path: Path, first: Record, report: Report) -> Iterable[Source]:
        """The file's sessions, oldest first."""


@dataclass(frozen=True)
class Surroundings:
    environ: Mapping[str, str]
    cwd: Path

    def folder(self, variable: str, default: str | Path = "") -> Path:
        """`default` is relative to the user's home."""
        home = Path(self.environ.get("HOME") or Path.home())
        value = Path(self.environ.get(variable) or home / default)
        return home.joinpath(*value.parts[1:]) if value.parts[:1] == ("~",) else value


@dataclass(frozen=True)
class Program:
    title: str
    reader: Reader
    home: Callable[[Surroundings], Path]
    places: tuple[str, ...]
    """The folders or files under `home` that hold its sessions, as patterns."""
    names: tuple[str, ...] = ("*.jsonl",)
    """Patterns for the names of those files."""


# The first that recognises a file gets it, so a program comes before the one whose format it borrowed.
PROGRAMS = (
    Program(
        "OpenClaw",
        openclaw,
        lambda at: at.folder("OPENCLAW_STATE_DIR", at.folder("OPENCLAW_HOME") / ".openclaw"),
        ("agents/*/sessions", "agents/*/agent/openclaw-agent.sqlite"),
        ("*.jsonl", "*.jsonl.reset.*", "openclaw-agent.sqlite"),
    ),
    Program(
        "Pi",
        pi,
        lambda at: at.folder("PI_CODING_AGENT_SESSION_DIR", at.folder("PI_CODING_AGENT_DIR", ".pi/agent") / "sessions"),
        ("",),
    ),
    Program(
        "Qwen Code", qwen, lambda at: at.folder("QWEN_RUNTIME_DIR", at.folder("QWEN_HOME", ".qwen")), ("projects",)
    ),
    Program("Claude Code", claude_code, lambda at: at.folder("CLAUDE_CONFIG_DIR", ".claude"), ("projects",)),
    Program(
        "Codex",
        codex,
        lambda at: at.folder("CODEX_HOME", ".codex"),
        ("sessions", "archived_sessions"),
        ("*.jsonl", "*.jsonl.zst"),
    ),
    Program(
        "Gemini CLI",
        gemini,
        lambda at: at.folder("GEMINI_CLI_HOME") / ".gemini",
        ("tmp/*/chats",),
        ("*.jsonl", "session-*.json"),
    ),
    Program("GitHub Copilot CLI", copilot, lambda at: at.folder("COPILOT_HOME", ".copilot"), ("session-state",)),
    Program(
        "opencode",
        opencode,
        lambda at: at.folder("XDG_DATA_HOME", ".local/share") / "opencode",
        ("storage/session", "opencode*.db"),
        ("ses_*.json", "opencode*.db"),
    ),
    Program("aider", aider, lambda at: aider.history_folder(at.cwd), (aider.FILE_NAME,), (aider.FILE_NAME,)),
)


def usual_places(environ: Mapping[str, str], cwd: Path) -> Iterator[tuple[Program, Path, list[Path]]]:
    """For each program: where to look, and the folders and files of sessions that are there."""
    for program in PROGRAMS:
        home = program.home(Surroundings(environ, cwd))
        found = [path for place in program.places for path in (sorted(home.glob(place)) if place else [home])]
        yield program, home, [path for path in found if path.exists()]
