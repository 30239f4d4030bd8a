"""Building and reading folders of files, with and without a repository."""

import os
import stat
import subprocess
from pathlib import Path

from playfilo.config import load_config
from playfilo.travel.plan import Evidence, plan_restore
from playfilo.workspace.workspace import Workspace


def git(folder, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always")
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True).stdout


def write(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def repository(folder, files):
    write(folder, files)
    git(folder, "init", "-q")
    git(folder, "add", "--force", "--", *files)
    git(folder, "commit", "-qm", "Start")


def state(folder, *, with_git=False):
    """Each file's kind and exact bytes, by path."""
    found = {}
    for parent, folders, files in os.walk(folder):
        if not with_git:
            folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in folders + files if with_git or name != ".git"):
            mode = path.lstat().st_mode
            if stat.S_ISLNK(mode):
                found[str(path.relative_to(folder))] = ("link", bytes(path.readlink()))
            elif stat.S_ISREG(mode):
                found[str(path.relative_to(folder))] = ("program" if mode & 0o100 else "file", path.read_bytes())
    return found


def texts(folder):
    return {name: content.decode() for name, (_, content) in state(folder).items()}


def open_workspace(folder, cwd=None, **settings):
    if settings:
        lines = "".join(f"{name} = {str(value).lower()}\n" for name, value in settings.items())
        write(load_config().home, {"config.toml": f"[snapshots]\n{lines}"})
    return Workspace(load_config(), folder, cwd)


def plan(workspace, present_id, target_id):
    present, target, differences = workspace.compare([(present_id, target_id)])[present_id, target_id]
    return plan_restore(Evidence(present, target, differences, workspace.survey(differences, 0)))


def restoring(workspace, planned, ticket=""):
    return workspace.restoring(planned.changes, planned.snapshots, ticket)


def travel(workspace, target, **options):
    planned = plan(workspace, workspace.snapshot(**options).id, target.id)
    with restoring(workspace, planned):
        return planned
