"""Installing and removing the plugin, through OpenClaw's own commands, which keep its other settings."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playfilo.errors import PlayfiloError
from playfilo.text import clip_middle
from playfilo.version import VERSION

_PLUGIN = Path(__file__).with_name("plugin")
_ID = "playfilo"
_PATIENCE_SECONDS = 600


def write_plugin(folder: Path) -> Path:
    shutil.copytree(_PLUGIN, folder)
    package = json.loads((folder / "package.json").read_bytes())
    (folder / "package.json").write_text(json.dumps(package | {"version": VERSION}, indent=2))
    # Not resolved: a virtual environment's interpreter is a link to one that lacks our package.
    (folder / "setup.json").write_text(json.dumps({"python": sys.executable}))
    return folder


def install() -> None:
    with tempfile.TemporaryDirectory() as folder:
        _openclaw("plugins", "install", str(write_plugin(Path(folder) / _ID)), "--force", "--accept-capabilities")
    _openclaw("plugins", "enable", _ID, "--accept-capabilities")  # An uninstall leaves it switched off.


def uninstall() -> bool:
    """Returns whether it was there."""
    try:
        installed = _ID in [plugin["id"] for plugin in json.loads(_openclaw("plugins", "list", "--json"))["plugins"]]
    except (ValueError, LookupError, TypeError):
        raise PlayfiloError(
            f"Cannot read OpenClaw's list of plugins. Run `openclaw plugins uninstall {_ID}`."
        ) from None
    if installed:
        _openclaw("plugins", "uninstall", _ID, "--force")
    return installed


def _openclaw(*arguments: str) -> str:
    if not (program := shutil.which("openclaw")):
        raise PlayfiloError("There is no `openclaw` on the PATH. Install OpenClaw, or add its folder to the PATH.")
    name = f"`openclaw {' '.join(arguments[:2])}`"
    try:
        done = subprocess.run(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise PlayfiloError(f"{name} did not end in {_PATIENCE_SECONDS} s. `openclaw doctor` may say why.") from None
    if done.returncode:
        raise PlayfiloError(f"{name} failed:\n{clip_middle((done.stdout + done.stderr).strip(), 4000)}")
    return done.stdout
