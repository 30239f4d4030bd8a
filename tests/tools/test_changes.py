"""`write` and `edit`."""

import asyncio
import os
import random
import resource
import subprocess
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playfilo.agent.tool import ToolError
from playfilo.text import MASK
from playfilo.tools.diffs import unified_diff
from playfilo.tools.edit import EDIT
from playfilo.tools.saving import to_the_end
from playfilo.tools.write import WRITE
from tests.support.toolbox import SECRET, call, said


def edits(*pairs):
    return [{"oldText": old, "newText": new} for old, new in pairs]


@pytest.fixture(params=["write", "edit"])
def change(request, project):
    """Turns a file that reads `old` into `new`, with either tool."""
    if request.param == "write":
        return lambda old, new, path="f": call(WRITE, project, path=path, content=new)
    return lambda old, new, path="f": call(EDIT, project, path=path, edits=edits((old, new)))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\nb\nc\xc3\xa9\nd\n", b"a\nB\nB\nc\xc3\xa9\nd\n"),
        (b"\xef\xbb\xbfa\r\nb\r\nc\r\nd", b"\xef\xbb\xbfa\r\nB\r\nB\r\nc\r\nd"),
        (b"a\nb\r\nc\r\nd\n\r\n", b"a\nB\r\nB\r\nc\r\nd\n\r\n"),
        (b"a\r\nb\nc\nd\r\n\n", b"a\r\nB\nB\nc\nd\r\n\n"),
        (b"a\xff\nb\ncaf\xe9\x0c\r.\n", b"a\xff\nB\nB\ncaf\xe9\x0c\r.\n"),
    ],
)
async def test_untouched_lines_stay_byte_for_byte(project, change, before, after):
    (project / "f").write_bytes(before)
    shown = before.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    await change(shown, shown.replace("b\n", "B\nB\n"))
    assert (project / "f").read_bytes() == after


async def test_mode_and_symlink_are_kept_and_the_time_moves_on(project, change):
    real = project / "real"
    real.write_text("old\n")
    real.chmod(0o751)
    os.utime(real, (1000, 1000))
    (project / "f").symlink_to("real")
    result = await change("old\n", "new\n")
    assert (real.read_text(), real.stat().st_mode & 0o777, (project / "f").is_symlink()) == ("new\n", 0o751, True)
    assert real.stat().st_mtime > 1000
    assert result.details["diff"] == "--- f\n+++ f\n@@ -1,1 +1,1 @@\n-old\n+new\n"


@pytest.mark.parametrize(
    ("data", "mode", "old", "new", "message"),
    [
        (b"old", 0o444, "old", "new", "read-only"),
        (b"old", 0o644, "old", f"KEY={MASK}", "hidden from you"),
        (b"caf\xe9 1", 0o644, "caf\ufffd 1", "caf\ufffd 2", "would be lost"),
        (b"caf\xe9\n1", 0o644, "caf\ufffd\n1", "caf\ufffd\né", "not UTF-8, and .é. would put a second encoding"),
    ],
)
async def test_refusals_change_nothing(project, change, data, mode, old, new, message):
    (project / "f").write_bytes(data)
    (project / "f").chmod(mode)
    with pytest.raises(ToolError, match=message):
        await change(old, new)
    assert (project / "f").read_bytes() == data


async def test_a_mask_that_is_already_there_may_stay(project, change):
    (project / "f").write_text(f"{MASK} old")
    await change(f"{MASK} old", f"{MASK} new")
    assert (project / "f").read_text() == f"{MASK} new"


async def test_a_write_that_fails_halfway_leaves_the_old_file_and_no_other(project, change):
    (project / "f").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(ToolError, match="File too large"):
            await change("old", "x" * 200_000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_text() for path in project.iterdir()} == {"f": "old"}


@pytest.mark.parametrize(
    ("path", "message"),
    [(".", "folder"), ("fifo", "pipe"), ("big", "20 MB"), ("long", "500,000 lines"), ("loop", "symbolic links")],
)
async def test_only_regular_files_of_a_sane_size(project, change, path, message):
    os.mkfifo(project / "fifo")
    (project / "loop").symlink_to("loop")
    (project / "long").write_text("a" + "\n" * 500_001)
    with (project / "big").open("wb") as file:
        file.truncate(21 * 2**20)
    with pytest.raises(ToolError, match=message):
        await change("a", "b", path)


async def test_a_clipped_diff_holds_no_part_of_a_secret(project, change):
    (project / "f").write_text(SECRET * 5000 + "old")
    assert "0123" not in (await change("old", "new")).details["diff"]


async def test_an_abort_waits_for_the_write():
    started, release, done = threading.Event(), threading.Event(), []
    task = asyncio.create_task(to_the_end(lambda: (started.set(), release.wait(), done.append(True))))
    await asyncio.to_thread(started.wait)
    task.cancel()
    asyncio.get_running_loop().call_later(0.05, release.set)
    with pytest.raises(asyncio.CancelledError):
        await task
    assert done


async def test_write_creates_folders_and_an_ordinary_file(project):
    assert await said(WRITE, project, path="a/b/c", content="x\r\n\ud83d") == "Created a/b/c (2 lines)."
    (project / "usual").touch()
    assert (project / "a/b/c").read_bytes() == "x\r\n\ufffd".encode()
    assert (project / "a/b/c").stat().st_mode == (project / "usual").stat().st_mode


async def test_edits_are_matched_against_the_original(project):
    (project / "f").write_bytes(b"one\r\ntwo\nthree\r\n")
    report = await said(EDIT, project, path="f", edits=edits(("three", "one\nmore"), ("one", "three"), ("\ntwo", "")))
    assert (project / "f").read_bytes() == b"three\none\r\nmore\r\n"
    assert report == "Made 3 edits in f, at lines 1, 1, 3."


async def test_the_older_arguments(project):
    (project / "f").write_text("a b")
    await call(EDIT, project, path="f", oldText="a", newText="")
    await call(EDIT, project, path="f", oldText="", newText="", edits=edits(("b", "c")))
    assert (project / "f").read_text() == " c"


async def test_look_alikes_match_and_are_kept_where_the_line_stays(project):
    (project / "f").write_text("top \nit’s “so”  \nx = 1\t\nend \n")
    report = await said(EDIT, project, path="f", edits=edits(('it\'s "so"\nx = 1\n', 'it\'s "so"\nx = 2\n')))
    assert (project / "f").read_text() == "top \nit’s “so”  \nx = 2\nend \n"
    assert "differed a little" in report


CODE = "def area(r):\n\treturn 3.14 * r * r\n\ndef half(x):\n\treturn x / 2\n# aaa\n"


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([("return", "yield")], "edits[0].oldText matches more than once, at lines 2, 5."),
        ([("aa", "b")], "at lines 6, 6."),
        ([("def half(x):\n    return x / 2", "")], "line 4, and differs only in whitespace:\ndef half(x):\n\treturn x"),
        ([("area", "a"), ("return 3.1415 * r * r", "")], "edits[1].oldText is not in the file. The nearest text st"),
        ([("return 3.1415 * r * r", "")], "line 2:\n\treturn 3.14 * r * r"),
        ([("import zlib", "")], "The whole file is:\ndef area(r):"),
        ([("def area", "a"), ("area(r)", "b")], "edits[0].oldText and edits[1].oldText overlap at line 1"),
        ([("", "x")], "is empty"),
        ([("area", "area")], "already reads"),
        ([(f"key = {MASK}", "")], "hidden secret"),
        ([], "from 1 to 200 changes"),
    ],
)
async def test_a_failed_edit_says_why_and_changes_nothing(project, pairs, message):
    (project / "f").write_text(CODE)
    with pytest.raises(ToolError) as caught:
        await call(EDIT, project, path="f", edits=edits(*pairs))
    assert message in str(caught.value)
    assert (project / "f").read_text() == CODE


@given(
    st.lists(st.tuples(st.sampled_from(["", " ", "é", "\udcff"]), st.sampled_from(["\n", "\r\n"])), min_size=1),
    st.data(),
)
def test_an_edit_changes_no_byte_outside_its_line(tmp_path, shapes, data):
    lines = [f"<{number}>{rest}{ending}" for number, (rest, ending) in enumerate(shapes)]
    first, target, last = sorted(data.draw(st.integers(0, len(lines) - 1)) for _ in range(3))
    before = "".join(lines).encode(errors="surrogateescape")
    (tmp_path / "f").write_bytes(before)
    old = "".join(lines[first:last]).replace("\udcff", "\ufffd").replace("\r\n", "\n") + f"<{last}>"
    new = old.replace(f"<{target}>", "changed") if target == last else old.replace(f"<{target}>", f"new\n<{target}>")
    asyncio.run(call(EDIT, tmp_path, path="f", oldText=old, newText=new))
    after = (tmp_path / "f").read_bytes().replace(b"changed", b"<%d>" % target)
    assert after != before or target == last
    assert after.replace(b"new\r\n", b"").replace(b"new\n", b"") == before


@pytest.mark.parametrize("seed", range(12))
def test_git_applies_our_diffs(project, seed):
    chance = random.Random(seed)
    size, variety = chance.choice([3, 40, 3000]), chance.choice([3, 10**6])
    old = [str(chance.randrange(variety)) for _ in range(size)]
    new = [*old, "end"]
    for _ in range(size // 10 + 1):
        at = chance.randrange(len(new))
        new[at : at + chance.randrange(3)] = chance.choices(old, k=chance.randrange(1, 3))
    before, after = ("\n".join(lines) + chance.choice(["", "\n"]) for lines in (old, new))
    (project / "f").write_text(before)
    subprocess.run(["git", "apply", "-p0"], input=unified_diff("f", before, after), text=True, check=True)
    assert (project / "f").read_text() == after


def test_a_diff_of_many_scattered_changes_holds_just_those():
    before = "".join(f"line {number}\n" for number in range(20_000))
    diff = unified_diff("f", before, before.replace("0\n", "0!\n"))
    assert (diff.count("\n-line"), diff.count("\n+line")) == (2000, 2000)


async def test_a_miss_in_a_long_file_does_not_show_it(project):
    (project / "f").write_text("line\n" * 50)
    with pytest.raises(ToolError, match=r"Read the file again: it may have changed.$"):
        await call(EDIT, project, path="f", edits=edits(("quite unlike", "x")))
