"""What tells one repository from another, wherever it lies. Nothing here writes to it."""

import hashlib
import os
import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from playfilo.fs import user_path
from playfilo.text import one_line
from playfilo.workspace.disk import signature
from playfilo.workspace.project import common_folder, git_folder
from playfilo.workspace.repository.user_git import UserGit
from playfilo.workspace.snapshot import NO_COMMIT

ANY_ROOT = "unknown"
"""The root of a shallow clone, or of a history that is too long to walk now."""

_PATIENCE_SECONDS = 5
_NEVER_REWRITTEN = ("description", "refs/tags", "refs")
_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:[^/]*@)?(\[[^]]*\]|[^/:]*)(?::\d*)?(.*)", re.IGNORECASE | re.DOTALL)
_SCP_LIKE = re.compile(r"(?:[^/:]*@)?(\[[^]]*\]|[^/:]+):(.*)", re.DOTALL)
_HOST_ALIASES = {
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "ssh.dev.azure.com": "dev.azure.com",
}


class Stamps(NamedTuple):
    """What the file system knows of a folder. It costs no process."""

    inode: str
    repository: str
    """A rename keeps it, and no copy has it. Empty outside git."""
    device: str
    made: str
    """When the repository was made. A move to another device keeps only this."""


class Lineage(NamedTuple):
    root: str | None
    origin: str | None
    """A hash of its address, which may hold a password."""
    author: str


def stamps_of(folder: Path) -> Stamps:
    """Raises `OSError` if the folder is not there."""
    status, git_dir = folder.stat(), _git_dir(folder)
    for name in _NEVER_REWRITTEN if git_dir else ():
        with suppress(OSError):
            file = Path(git_dir or "", name).stat()  # Inodes are used again, but not with the same time.
            return Stamps(
                *map(str, (status.st_ino, f"{file.st_ino}:{file.st_ctime_ns}", file.st_dev, file.st_mtime_ns))
            )
    return Stamps(str(status.st_ino), "", str(status.st_dev), "")


def version_of(folder: Path, environ: Mapping[str, str], *, has_root: bool) -> str:
    """Differs whenever `lineage_of` may. Once there is a root, a commit does not count."""
    user_home = Path(environ.get("HOME", "/"))
    files = [user_home / ".gitconfig", Path(environ.get("XDG_CONFIG_HOME") or user_home / ".config", "git", "config")]
    if git_dir := _git_dir(folder):
        tips = () if has_root else ("refs/heads", "logs/HEAD", "packed-refs", "reftable")
        files += [git_dir / name for name in ("config", "shallow", "refs/remotes", *tips)]
    return _hash(repr([*map(signature, files), environ.get("GIT_AUTHOR_NAME"), environ.get("GIT_AUTHOR_EMAIL")]))


def lineage_of(folder: Path, environ: Mapping[str, str]) -> Lineage:
    git, git_dir = UserGit(folder, environ, _PATIENCE_SECONDS), _git_dir(folder)
    root, origin, user = ANY_ROOT if git_dir else None, None, {}
    with suppress(OSError, subprocess.TimeoutExpired):
        settings = git.ask("config", "-z", "--get-regexp", r"^user\.(name|email)$").decode(errors="replace")
        user = dict(setting.partition("\n")[::2] for setting in settings.split("\0"))
        if git_dir:
            address = os.fsdecode(git.ask("remote", "get-url", "origin")).strip()  # With `insteadOf` applied.
            origin = _hash(plain_address(address, folder)) if address else None
            if not (git_dir / "shallow").exists():
                root = _root(git) or (ANY_ROOT if git.refusal else None)
    name = environ.get("GIT_AUTHOR_NAME") or user.get("user.name") or environ.get("USER") or environ.get("LOGNAME")
    email = environ.get("GIT_AUTHOR_EMAIL") or user.get("user.email")
    return Lineage(root, origin, one_line(f"{name or ''} <{email}>" if email else name or "", 200))


def current_commit(work_tree: Path, environ: Mapping[str, str]) -> str | None:
    with suppress(OSError, subprocess.TimeoutExpired):
        if (commit := UserGit(work_tree, environ, _PATIENCE_SECONDS).head()) != NO_COMMIT:
            return commit or None
    return None


def plain_address(address: str, folder: Path) -> str:
    """The same for every spelling of a remote's address. A relative one starts at `folder`."""
    host, path = "", address
    if url := _URL.fullmatch(address):
        host, path = "" if address.lower().startswith("file:") else url[1], unquote(url[2])
    elif scp_like := _SCP_LIKE.fullmatch(address):
        host, path = scp_like.groups()
    if host:
        host = host.lower().removeprefix("www.")
        host, path = _HOST_ALIASES.get(host, host), re.sub("/+", "/", path.lower()).strip("/")
        if host == "dev.azure.com":
            path = path.removeprefix("v3/").replace("/_git/", "/")
    else:
        path = os.path.realpath(folder / user_path(path))
    return f"{host}/{path.removesuffix('.git').strip('/')}"


def _root(git: UserGit) -> str | None:
    """Of the origin's default branch if that is known, since the one checked out may be an orphan."""
    for tip in ("refs/remotes/origin/HEAD", "HEAD"):
        question = ("rev-list", "--max-parents=0", "--first-parent", "--ignore-missing", tip, "--")
        if root := git.ask("--no-replace-objects", *question).decode(errors="replace").strip():
            return root
    return None


def _git_dir(folder: Path) -> Path | None:
    """`folder` is a main work tree, or the bare repository of linked ones."""
    if git_dir := git_folder(folder):
        return common_folder(git_dir)
    return folder if os.path.lexists(folder / "HEAD") and os.path.lexists(folder / "worktrees") else None


def _hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]
