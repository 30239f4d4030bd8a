import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from playfilo.history.messages import Text, ToolCall, ToolResultMessage
from playfilo.store.outline import Link
from playfilo.tui.completion import file_suggestions
from playfilo.tui.drawing.cards import diff_card, tool_card
from playfilo.tui.drawing.diffs import stat_lines
from playfilo.tui.drawing.markdown import MarkdownStream, render_markdown
from playfilo.tui.drawing.outline import outline
from playfilo.types import Change, FileDiff, Version

PIECES = ["\n", "\n\n", "\r\n", "```", "```python\n", '"""', "| a | b |\n", "|-|-|\n", "|", "- ", "1. ", "> ", "# "]
PIECES += ["**", "*", "__", "`", "[x](y)", "![x](y)", "~~", "word ", "漢", "\t", "\x1b", "&#13;", "long " * 300]
sources = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


def texts(lines):
    return ["".join(text for _, text in line) for line in lines]


@given(sources, st.integers(1, 400), st.integers(1, 60))
def test_a_reply_looks_the_same_however_it_was_cut_into_tokens(source, size, width):
    stream, lines = MarkdownStream(lambda: width), []
    for start in range(0, len(source), size):
        lines += stream.feed(source[start : start + size])
    stream.pending()
    assert lines + stream.close() == render_markdown(source, width)
    assert all(text.replace("\t", "").isprintable() for text in texts(lines))


@pytest.mark.parametrize("opening", ["", "```python\n", '```python\n"""\n', "| a |\n|-|\n"])
@pytest.mark.parametrize("token", ["| some words |\n", "word ", "x" * 5])
def test_what_is_redrawn_for_a_token_does_not_grow(opening, token):
    stream = MarkdownStream(lambda: 80)
    stream.feed(opening + token * 1000)
    assert len(stream.pending()) < 50


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("Edit __init__.py, a_b_c and 2 * 3 * 4", ["Edit __init__.py, a_b_c and 2 * 3 * 4"]),
        ("[docs](https://example.com/x)", ["docs (https://example.com/x)"]),
        ("- " + "word " * 9, ["• word word word word word word word", "  word word"]),
        ("````\n```\n# kept\n````\n# Title", ["````", "```", "# kept", "````", "Title"]),
        ("| not | a table |\ntext", ["| not | a table |", "text"]),
        ("| a |\n|-|\n| b | extra |", ["| a |", "|-|", "| b | extra |"]),
        ("```make\n\t" + "x" * 50, ["```make", "\t" + "x" * 50]),
    ],
)
def test_markdown_loses_no_text(source, shown):
    assert texts(render_markdown(source, 40)) == ["", *shown]


@pytest.mark.parametrize(
    ("code", "inside"), [('python\n"""\nif\n"""\nif', "ansigreen"), ("ts\n/**\nif\n*/\nif", "dim")]
)
def test_strings_and_comments_keep_their_colour_across_lines(code, inside):
    lines = render_markdown(f"```{code}", 40)
    assert (lines[3], lines[5]) == ([(inside, "if")], [("ansimagenta", "if")])


def test_a_diff_is_numbered_and_a_removed_line_of_dashes_is_no_header():
    patch = "--- a\n+++ a\n@@ -9,2 +9,2 @@\n same\n--- old\n+new\n@@ -20 +20 @@\n-x\n"
    shown = ["9   same", "10 - -- old", "10 + new", "⋮", "20 - x"]
    assert [text.strip() for text in texts(diff_card(patch, 40).lines)] == shown


@pytest.mark.parametrize("name", ["bash", "read", "other"])
@pytest.mark.parametrize("is_error", [False, True])
@pytest.mark.parametrize("output", ["漢" * 100_000, "line\n" * 100_000], ids=["wide", "long"])
def test_a_card_is_compact_whatever_it_holds(name, is_error, output):
    card = tool_card(
        ToolCall("1", name, {"command": output}), ToolResultMessage("1", name, (Text(output),), is_error), 40
    )
    assert card.shortened and len(card.lines) <= 13 and max(map(cell_len, texts(card.lines))) <= 40


def test_the_path_to_the_head_runs_straight_and_branches_are_indented():
    parents = {"a": None, "b": "a", "hidden": "a", "c": "hidden", "d": "c", "e": "c", "marker": "b"}
    links = [Link(name, parent, "user" if len(name) == 1 else "custom") for name, parent in parents.items()]
    rows = outline(links, "marker", ["user"], ())
    assert [row.guide + row.id + "*" * row.is_here for row in rows] == ["a", "├ c", "│ ├ d", "│ e", "b*"]


def test_a_deep_session_needs_no_recursion():
    links = [Link(str(number), str(number - 1), "user") for number in range(30_000)]
    assert outline(links, "29999", None, ())[-1].is_here


def test_files_whose_name_matches_come_first():
    files = ["docs/billing/index.md", "b/i/l/l.py", "src/my bill.py", "src/bill.py", "other"]
    found = [each.text for each in file_suggestions("Bill", files)]
    assert found == ["@src/bill.py ", '@"src/my bill.py" ', "@docs/billing/index.md ", "@b/i/l/l.py "]


def test_a_card_spends_its_few_rows_on_what_tells():
    def card(tool, output):
        result = ToolResultMessage("c", tool, (Text(output),))
        return texts(tool_card(ToolCall("c", tool), result, 80).lines)

    failure = "Traceback\nAssertionError: 1 != 2\n- 1\n?  ^\n+ 2\n\n" + "-" * 70 + "\nRan 1 test\nFAILED"
    assert card("bash", failure)[2] == "  AssertionError: 1 != 2"
    assert card("read", "a\nb\n\n[Lines 1-2 of 9. To go on, use offset=3.]")[1] == "  lines 1-2 of 9"


def test_a_stat_keeps_a_files_name_and_tells_a_new_mode():
    change = Change("two  spaces\n.sh", Version("100644", "a"), Version("100755", "a"))
    assert texts(stat_lines([FileDiff(change, b"")], 80)) == ["M  two  spaces\\n.sh  +0 -0 now executable"]
