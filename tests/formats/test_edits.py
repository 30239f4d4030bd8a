import pytest

from playfilo.formats.edits import Written, written_by
from playfilo.history.messages import ToolCall

PATCH = """*** Begin Patch
*** Add File: new.py
+one
+two
*** Delete File: gone.py
*** Update File: old.py
*** Move to: moved.py
@@ def f():
 kept
-was
+is
@@
+more
*** End of File
*** End Patch"""


def written(name, **arguments):
    return written_by(ToolCall("t", name, arguments))


@pytest.mark.parametrize(
    ("name", "path", "text"),
    [
        ("write", "path", "content"),
        ("Write", "file_path", "content"),
        ("write_file", "file_path", "content"),
        ("write", "filePath", "content"),
        ("create", "path", "file_text"),
    ],
)
def test_a_whole_file(name, path, text):
    assert written(name, **{path: "a.py", text: "x\n"}) == [Written("a.py", "x\n", None)]


@pytest.mark.parametrize(
    ("name", "path", "old", "new"),
    [
        ("edit", "path", "oldText", "newText"),
        ("MultiEdit", "file_path", "old_string", "new_string"),
        ("replace", "file_path", "old_string", "new_string"),
        ("edit", "filePath", "oldString", "newString"),
        ("str_replace_editor", "path", "old_str", "new_str"),
    ],
)
def test_passages(name, path, old, new):
    assert written(name, **{path: "a.py", old: "x", new: ""}) == [Written("a.py", "", "x")]
    edits = [{old: "x", new: "y"}, None, {old: "p", new: "q"}]
    assert written(name, **{path: "a.py"}, edits=edits) == [Written("a.py", "y", "x"), Written("a.py", "q", "p")]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("apply_patch", {"input": PATCH}),
        ("apply_patch", {"patchText": PATCH.replace("\n", "\r\n")}),
        ("shell", {"command": ["apply_patch", PATCH]}),
        ("exec_command", {"cmd": f"apply_patch <<'EOF'\n{PATCH}\nEOF\n"}),
    ],
)
def test_a_patch(name, arguments):
    assert written(name, **arguments) == [
        Written("new.py", "one\ntwo\n", None),
        Written("moved.py", "kept\nis\n", "kept\nwas\n"),
        Written("moved.py", "more\n", ""),
    ]


def test_other_calls_write_nothing():
    assert written("read", path="a.py", content="x") == written("write", path=1, content="x") == []
    assert written("bash", command=f"echo '{PATCH}'") == written("apply_patch", input=[None]) == []
