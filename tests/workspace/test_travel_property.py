import random
import shutil

import pytest

from playfilo.workspace import capture
from tests.support.trees import git, open_workspace, state, travel

NAMES = ["a", "b", "c d", "-rf", ":(top)*", 'q"\\', "new\nline", "日本", "git~1", "dot.", ".gitattributes"]
CONTENTS = [b"", b"one\n", b"two\n", b"crlf\r\n", b"\0\xff\xfe", b"$Id$", b"* text eol=crlf ident\n", b"data 1\ndone\n"]


def clear(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def free_path(root, rng):
    """A random path with nothing at it. Files in its way become folders."""
    path = root
    for name in rng.choices(NAMES[: rng.choice([2, len(NAMES)])], k=rng.randint(1, 3)):
        if path.is_symlink() or not path.is_dir():
            clear(path)
            path.mkdir()
        path /= name
    clear(path)
    return path


def change(root, outside, rng):
    files = [root / name for name in sorted(state(root))]
    regular = [file for file in files if not file.is_symlink()]
    action = rng.choice(["create", "create", "edit", "delete", "rename", "chmod", "symlink", "empty folder"])
    if action == "symlink":
        free_path(root, rng).symlink_to(rng.choice([outside, "a", "..", "nowhere"]))
    elif action == "empty folder":
        free_path(root, rng).mkdir()
    elif action == "create" or not regular:
        free_path(root, rng).write_bytes(rng.choice(CONTENTS))
    elif action == "edit":
        rng.choice(regular).write_bytes(rng.choice(CONTENTS))
    elif action == "chmod":
        (file := rng.choice(regular)).chmod(file.stat().st_mode ^ 0o111)
    elif action == "delete":
        rng.choice(files).unlink()
    else:
        moving = rng.choice([*files, *(file.parent for file in files if file.parent != root)])
        moving.rename(root.parent / "moving").rename(free_path(root, rng))


@pytest.mark.parametrize("seed", range(3))
def test_random_travel_gets_every_tree_back_byte_for_byte(project, tmp_path, monkeypatch, seed):
    rng, outside = random.Random(seed), tmp_path / "outside"
    outside.mkdir()
    monkeypatch.setattr(capture, "_REBASE_FILES", [0, 4, 50][seed % 3])
    if seed % 2:
        git(project, "init", "-q")
    sessions = [open_workspace(project), open_workspace(project)]
    seen = [(sessions[0].snapshot(), {})]
    for _ in range(14):
        for _ in range(rng.randint(1, 6)):
            change(project, outside, rng)
        seen.append((rng.choice(sessions).snapshot(), state(project)))
        if rng.random() < 0.5:
            snapshot, files = rng.choice(seen)
            travel(rng.choice(sessions), snapshot)
            assert state(project) == files
    for snapshot, files in rng.sample(seen, 6):
        assert travel(rng.choice(sessions), snapshot).left_alone == {}
        assert state(project) == files
    assert not list(outside.iterdir())
