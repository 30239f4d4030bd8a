"""How each thing that happens looks in the transcript."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from rich.text import Text

from playfilo.events import Jumped
from playfilo.history.describe import call_summary
from playfilo.history.entries import as_object, as_text
from playfilo.history.jsontext import JsonObject, dumps
from playfilo.history.messages import Image, Message, ToolCall, ToolResultMessage
from playfilo.history.nodes import short
from playfilo.history.plan import PLAN_FIELD, PlanStep, read_plan
from playfilo.text import count, one_line
from playfilo.tui.drawing.diffs import diff_rows, file_names
from playfilo.tui.drawing.paint import Line, clipped, compact_number, paint, plain

OUTPUT_LINES = 5
_DIFF_LINES = 24
_COMMAND_LINES = 6
_PROMPT_LINES = 20
_SHELL_LINES = 40
_STEPS = {"completed": ("✓", "dim"), "in_progress": ("▸", "bold"), "pending": ("·", "")}
_SKILL = re.compile(r'<skill name="([^"\n]*)" location=.*?\n</skill>\s*', re.DOTALL)
_TASK_OUTCOME = re.compile(r"^(?:(Task \d+ \[\w{12}\]:?)\s(.*)|(Changed (?:no|[\d,]+) file.*))", re.MULTILINE)
_PAGE_OF_A_FILE = re.compile(r"\[Lines (\d+-\d+ of [^.\n]*)\. To go on.*\Z")
_WORDLESS = re.compile(r"[\s=*_#~─^?-]*")
_LINE_END = re.compile(r"\r\n|[\r\n]")
_ARCHIVE_MARKS = re.compile(r"\A--- archive: .*\n|\n--- end of archive ---\Z")


@dataclass(frozen=True)
class Card:
    lines: list[Line]
    shortened: bool = False


def prompt_card(message: Message, width: int, whole: bool = False) -> Card:
    text = message.text.strip("\n")
    if not whole and (skill := _SKILL.match(text)):
        text = f"/skill:{skill[1]} {text[skill.end() :]}"
    if images := sum(isinstance(part, Image) for part in message.content):
        text = f"{text}\n({count(images, 'image')})".lstrip("\n")
    return _opening(Text(), text, "bold", Text("> ", "bold cyan"), None if whole else _PROMPT_LINES, width)


def call_card(call: ToolCall, mark: Text, width: int, whole: bool = False) -> Card:
    name = plain(one_line(call.name, 40), "bold") + " "
    argument = as_text(call.arguments.get("command")) or call_summary(call, 500).partition(" ")[2]
    if isinstance(offset := call.arguments.get("offset"), int) and call.name == "read":
        argument += f":{offset}"
    if call.name == "delegate":  # Each task has a row of its own.
        argument = one_line(argument, max(width - 12, 10))
    if whole and call.name not in ("read", "write", "edit", "bash"):
        argument = dumps(call.arguments)
    return _opening(name, argument.strip(), "", mark + " ", None if whole else _COMMAND_LINES, width)


def tool_card(call: ToolCall, result: ToolResultMessage, width: int, whole: bool = False) -> Card:
    if not result.is_error and (plan := read_plan(as_object(result.details).get(PLAN_FIELD))):
        steps = [line for step in plan for line in paint(_step_text(step), width, _step_mark(step))]
        return Card([clipped(Text.assemble(("● ", "green"), ("plan", "bold")), width), *steps])
    head = call_card(call, Text("✗", "red") if result.is_error else Text("●", "green"), width, whole)
    output, is_shell = _ARCHIVE_MARKS.sub("", result.text), call.name.lower() == "bash"
    if not result.is_error and (patch := as_text(as_object(result.details).get("diff"))):
        body = diff_card(patch, width, None if whole else _DIFF_LINES)
    elif call.name.lower() == "read" and not (whole or result.is_error):
        is_image = any(isinstance(part, Image) for part in result.content)
        page = _PAGE_OF_A_FILE.search(output[-200:])
        size = "an image" if is_image else f"lines {page[1]}" if page else count(len(output.splitlines()), "line")
        body = Card([clipped(Text(f"  {size}", "dim"), width)], not is_image)
    elif call.name == "delegate" and result.details and not whole:
        body = _answers_card(output, width)
    elif result.is_error and not is_shell:  # Its cause is prose, and so is wrapped.
        body = _opening(Text(), output.strip(), "red", Text("  "), None if whole else OUTPUT_LINES, width)
    elif whole:
        body = output_card(output, width, None)
    else:
        body = _excerpt_card(output, width, end=is_shell)
    return Card(head.lines + body.lines, head.shortened or body.shortened)


def _excerpt_card(output: str, width: int, *, end: bool) -> Card:
    """Where lines must go, rules go first: a test runner's would take the rows of its error."""
    lines = [line for line in output_lines(output) if line.strip()]
    is_long = len(lines) > OUTPUT_LINES
    telling = [line for line in lines if not (is_long and _WORDLESS.fullmatch(line))] or lines
    card = output_card("\n".join(telling), width, OUTPUT_LINES, end=end)
    return Card(card.lines, card.shortened or is_long)


def _answers_card(report: str, width: int) -> Card:
    """A row for each task, and one for its files."""
    rows = [one_line(" ".join(filter(None, found.groups())), width) for found in _TASK_OUTCOME.finditer(report)]
    marked = (plain(f"  {row}", "dim") if row.startswith("Task") else plain(f"    {row}", "dim") for row in rows)
    return Card([*(clipped(row, width) for row in marked), _more(0, "", width)], True)


def open_steps(plan: Sequence[PlanStep], width: int, limit: int) -> list[Line]:
    """The next steps of a plan, one row each. Nothing once all are done."""
    ahead = [step for step in plan if step.state != "completed"]
    heading = Text(f"Plan · {len(plan) - len(ahead)} of {len(plan)} done", "dim")
    rows = [heading, *(_step_mark(step) + _step_text(step) for step in ahead[:limit])]
    return [clipped(row, width) for row in rows] if ahead else []


def _step_mark(step: PlanStep) -> Text:
    return Text.assemble((f"  {_STEPS[step.state][0]} ", "green" if step.state == "completed" else "cyan"))


def _step_text(step: PlanStep) -> Text:
    return plain(one_line(step.text, 500), _STEPS[step.state][1])


def shell_card(message: JsonObject, width: int, whole: bool = False) -> Card:
    """The user's own command, whose output they asked to see."""
    code, cancelled = message.get("exitCode"), message.get("cancelled")
    mark = Text("! ", "bold red" if code or cancelled else "bold green")
    head = paint(plain(str(message.get("command", "")), "bold"), width, mark)
    output = as_text(message.get("output")) or ""
    body = output_card(output, width, None if whole or len(output) < 3000 else _SHELL_LINES, "", end=True)
    notes = (
        cancelled and "stopped",
        code and f"exit code {code}",
        message.get("fullOutputPath") and f"all of it is in {message['fullOutputPath']}",
        message.get("excludeFromContext") and "not shown to the model",
    )
    foot = paint(plain("; ".join(filter(None, notes)), "dim"), width, Text("  ")) if any(notes) else []
    return Card(head + body.lines + foot, body.shortened)


def output_card(output: str, width: int, limit: int | None, style: str = "dim", *, end: bool = False) -> Card:
    """Its first `limit` lines, or with `end` its last, each cut to one row."""
    lines = output_lines(output)
    if limit is None:
        return Card([row for line in lines for row in paint(plain(line, style), width, Text("  "))])
    kept = [plain(f"  {line[: width * 2]}", style) for line in (lines[-limit:] if end else lines[:limit])]
    rows, left = [clipped(text, width) for text in kept], max(len(lines) - limit, 0)
    if left:
        rows.insert(0 if end else len(rows), _more(left, "earlier" if end else "more", width))
    return Card(rows, bool(left) or any(text.cell_len > width for text in kept))


def output_lines(output: str) -> list[str]:
    """A carriage return, as a progress bar writes, ends a line too."""
    return _LINE_END.split(output.strip("\r\n")) if output.strip() else []


def diff_card(patch: str, width: int, limit: int | None = None) -> Card:
    rows, lines, cut = iter(diff_rows(patch)), [], False
    for margin, text in islice(rows, limit):
        cut = cut or bool(limit and len(text) > width * 3)
        lines += paint(text[: width * 3] + "…" if limit and len(text) > width * 3 else text, width, margin)
    left = sum(1 for _ in rows)
    return Card([*lines, _more(left, "more", width)], True) if left or cut else Card(lines)


def jump_card(jump: Jumped, ends: tuple[str, str], width: int) -> Card:
    """`ends` describe the node that was left and the target."""
    before, after = jump.tokens_before, jump.tokens_after
    change = f"{abs(before - after):,} tokens {'shed' if after <= before else 'gained'}"
    files = f"{count(len(jump.restored), 'file')} restored: {file_names(jump.restored)}"
    facts = [
        ("from", plain(short(jump.left), "yellow") + " " + plain(one_line(ends[0], max(width - 24, 8)), "dim")),
        ("to", plain(short(jump.target), "yellow") + " " + plain(one_line(ends[1], max(width - 24, 8)), "dim")),
        ("note", plain(jump.note.strip())),
        ("context", plain(f"{compact_number(before)} → {compact_number(after)}, {change}")),
        ("files", plain(files if jump.restored else "left as they are")),
    ]
    return facts_card("Jumped", facts, width, "magenta")


def note_card(note: str, width: int) -> Card:
    """A jump of the past, of which only the note is on the path."""
    return facts_card("Jumped here", [("note", plain(note.strip()))], width, "magenta")


def facts_card(title: str, facts: list[tuple[str, Text]], width: int, colour: str) -> Card:
    bar = Text.assemble(("│ ", colour))
    lines = [clipped(Text.assemble(("╭─ ", colour), (title, f"bold {colour}")), width)]
    for name, value in facts:
        lines += paint(value, width, bar + plain(f"{name:8}", colour), bar + " " * 8)
    return Card([*lines, clipped(Text("╰─", colour), width)])


def _opening(title: Text, text: str, style: str, mark: Text, limit: int | None, width: int) -> Card:
    start = text[: limit and width * (limit + 1)]
    lines = paint(title + plain(start, style), width, mark)
    if not limit or (len(lines) <= limit and len(start) == len(text)):
        return Card(lines)
    return Card([*lines[:limit], _more(0, "", width)], True)


def _more(lines: int, which: str, width: int) -> Line:
    amount = count(lines, f"{which} line") if lines else "more"
    return clipped(Text(f"  … {amount} (ctrl+o)", "dim italic"), width)
