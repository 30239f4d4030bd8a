"""The extension file: what is written into it, and putting it in Pi's folder."""

import json
import sys
from collections.abc import Callable, Mapping
from hashlib import sha256
from pathlib import Path
from typing import NoReturn

from playfilo.agent.system_prompt import MEMORY, SEED, TAGS, TRAVEL
from playfilo.agent.tool import Tool
from playfilo.errors import PlayfiloError
from playfilo.fs import replacing
from playfilo.history.briefing import BRIEFING
from playfilo.history.entries import HEAD_MARKER
from playfilo.history.jsontext import JsonObject
from playfilo.memory.view import View
from playfilo.tools.memory import reading_tools
from playfilo.tools.search import search_tool
from playfilo.tools.tobe import tobe_tool
from playfilo.transfer.pi_jumps import CARRIER

_TEMPLATE = Path(__file__).with_name("extension.js")
_SETUP = "const SETUP = {};"


def agent_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser().absolute()


def extension_file(environ: Mapping[str, str]) -> Path:
    return agent_folder(environ) / "extensions" / "playfilo.js"


def memory_tools(view: Callable[[], View]) -> list[Tool]:
    return [*reading_tools(view), search_tool(view, head_is_context=True), tobe_tool(view)]


def edition() -> str:
    """Changes whenever an installed extension would be out of date."""
    return sha256(_TEMPLATE.read_bytes() + json.dumps(_setup()).encode()).hexdigest()[:12]


def install(file: Path) -> bool:
    """Returns whether anything changed."""
    # Not resolved: a virtual environment's interpreter is a link to one that lacks our package.
    setup = {"python": sys.executable, "edition": edition(), **_setup()}
    text = _TEMPLATE.read_text("utf-8").replace(_SETUP, f"const SETUP = {json.dumps(setup)};").encode()
    if _installed(file, "Move it away, and run this again.") == text:
        return False
    file.parent.mkdir(parents=True, exist_ok=True)
    # A Pi that starts now must not load half a file.
    with replacing(file.resolve(), file.resolve().with_name(".playfilo.partial"), mode=0o666) as stream:
        stream.write(text)
    return True


def uninstall(file: Path) -> bool:
    """Returns whether it was there."""
    if _installed(file, "It was left as it is.") is None:
        return False
    file.unlink()
    return True


def _installed(file: Path, way_out: str) -> bytes | None:
    if not (file.exists() or file.is_symlink()):
        return None
    text = file.read_bytes() if file.is_file() else b""
    if _TEMPLATE.read_bytes().splitlines()[0] not in text[:200]:
        raise PlayfiloError(f"{file} is not Playfilo's extension. {way_out}")
    return text


def _setup() -> JsonObject:
    """Pi needs the tools as it loads the extension, and should not wait for Python to start."""
    tools = [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in memory_tools(_no_view)
    ]
    guidance = MEMORY.partition("\n\n")[2] + f"\n{TRAVEL}\n{TAGS}"  # In Pi's list, a heading is out of place.
    return {
        "carrier": CARRIER,
        "headMarker": HEAD_MARKER,
        "briefing": BRIEFING,
        "seed": SEED,
        "guidance": guidance,
        "tools": tools,
    }


def _no_view() -> NoReturn:
    raise PlayfiloError("These tools are only being described.")
