"""What a confined tool may read and write, and the variables that its commands get."""

import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from playfilo.redaction import Redactor
from playfilo.sandbox.environment import real
from playfilo.sandbox.layout import Layout, Mount
from playfilo.sandbox.project import Project, user_home
from playfilo.sandbox.settings import PermissionSettings

TMP = Path("/tmp")

_CREDENTIALS = (
    *(".ssh", ".gnupg", ".password-store", ".local/share/keyrings", "Library/Keychains", ".netrc", ".pgpass"),
    *(".aws", ".azure", ".config/gcloud", ".kube", ".docker", ".terraform.d/credentials.tfrc.json", ".vault-token"),
    *(".git-credentials", ".config/git/credentials", ".config/gh", ".config/glab-cli"),
    *(".npmrc", ".pypirc", ".cargo/credentials.toml", ".gem/credentials", ".cache/huggingface/token"),
    *(".playfilo", ".claude.json", ".claude/.credentials.json", ".codex/auth.json", ".pi/agent/auth.json"),
    *(".mozilla", ".config/google-chrome", ".config/chromium", ".bash_history", ".zsh_history"),
)
_TOKENS = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "GH_TOKEN", "GITHUB_TOKEN", "SSH_AUTH_SOCK", "PLAYFILO_STORE")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")
# These tools fail when they cannot write their cache. XDG_CACHE_HOME would also take away what others have downloaded.
_CACHES = {"npm_config_cache": "npm", "UV_CACHE_DIR": "uv", "PIP_CACHE_DIR": "pip", "GOCACHE": "go"}
# Where services keep their sockets, each of which is a way out.
_RUN = Path("/run")


def plain_layout(
    project: Project, home: Path, settings: PermissionSettings, variables: Mapping[str, str], *, read_only: bool
) -> Layout:
    """Every path is the machine's own. `home` is Playfilo's."""
    user = user_home(variables)
    own = _existing([*project.folders, *_named(settings.writable, project.root, user)])
    layout = Layout().plus(Mount(path, "read" if read_only else "write") for path in own)
    layout = layout.protecting([user] if user not in own else [])
    hidden = hidden_paths(project.root, home, settings, user)
    layout = layout.plus(Mount(path, "hidden") for path in hidden if path not in own)
    layout = layout.plus(Mount(real(home) / "skills", "read", path) for path in _existing([home / "skills"]))
    readable = _existing(_named(settings.readable, project.root, user))
    return layout.plus(Mount(path, "read") for path in readable if path not in own)


def hidden_paths(root: Path, home: Path, settings: PermissionSettings, user: Path) -> list[Path]:
    return _existing([home, *(user / name for name in _CREDENTIALS), *_named(settings.hidden, root, user)])


def _named(names: Iterable[str], root: Path, user: Path) -> list[Path]:
    return [real(user / name[2:] if name.partition("/")[0] == "~" else root / name) for name in names]


def _existing(paths: Iterable[Path]) -> list[Path]:
    return [real(path) for path in paths if os.path.exists(path)]  # noqa: PTH110 (the method can raise)


def with_private_folders(layout: Layout, temporary: Path, variables: Mapping[str, str]) -> Layout:
    """With `/tmp` replaced and `/run` emptied, but for what the project, the user's home and `PATH` have there."""
    programs = [Path(folder) for folder in os.get_exec_path(variables) if Path(folder).is_absolute()]
    programs.append(Path(sys.prefix))
    needed = [*layout.mounts, user_home(variables), *programs, real("/etc/resolv.conf"), _RUN / "current-system"]
    kept = {TMP / path.parts[2] for path in needed if TMP in path.parents}
    kept |= {path for path in needed if _RUN in path.parents}
    shown = [Mount(path, "read", real(path)) for path in kept - layout.mounts.keys() if os.access(path, os.F_OK)]
    private = [Mount(TMP, "write", temporary), *([Mount(_RUN, "hidden")] if _RUN.is_dir() else [])]
    layout = layout.plus([*shown, *(mount for mount in private if mount.path not in layout.mounts)])
    sockets = [path for path in _sockets() if layout.at(path).access == "read" and layout.on_host(path) == path]
    return layout.plus(Mount(path, "hidden") for path in sockets)


def _sockets() -> set[Path]:
    """A read-only mount does not keep a command from connecting to one."""
    with suppress(OSError):
        names = {line.partition(b" /")[2] for line in Path("/proc/net/unix").read_bytes().splitlines()}
        return {real(path) for name in names if name and os.access(path := "/" + os.fsdecode(name), os.W_OK)}
    return set()


def confined_variables(
    variables: Mapping[str, str], redactor: Redactor, temporary: Path, *, network: bool
) -> dict[str, str]:
    def passes(name: str, value: str) -> bool:
        secret = name in _TOKENS or value.strip() in redactor.keys or redactor.mask_keys(value) != value
        return not secret and (network or name.lower() not in _PROXIES)

    caches = {name: str(temporary / ".cache" / folder) for name, folder in _CACHES.items()}
    return (
        {name: value for name, value in variables.items() if passes(name, value)} | caches | {"TMPDIR": str(temporary)}
    )
