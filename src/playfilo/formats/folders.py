"""Where Pi, Claude Code and Codex keep their sessions."""

from collections.abc import Mapping
from pathlib import Path


def usual_folders(environ: Mapping[str, str]) -> dict[str, list[Path]]:
    """By origin. The folders may not exist."""
    home = Path(environ.get("HOME") or Path.home())

    def folder(variable: str, default: Path) -> Path:
        value = Path(environ.get(variable) or default)
        return home.joinpath(*value.parts[1:]) if value.parts[:1] == ("~",) else value

    pi, codex = folder("PI_CODING_AGENT_DIR", home / ".pi" / "agent"), folder("CODEX_HOME", home / ".codex")
    return {
        "pi": [folder("PI_CODING_AGENT_SESSION_DIR", pi / "sessions")],
        "claude-code": [folder("CLAUDE_CONFIG_DIR", home / ".claude") / "projects"],
        "codex": [codex / "sessions", codex / "archived_sessions"],
    }
