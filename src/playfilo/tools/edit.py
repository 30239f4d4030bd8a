"""The `edit` tool."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from playfilo.agent.tool import ToolContext, ToolError, redactor_of
from playfilo.history.jsontext import JsonObject
from playfilo.redaction import Redactor
from playfilo.text import clip_middle, count, well_formed
from playfilo.tools.files import BOM, PATH_PARAMETER
from playfilo.tools.matching import Finder, Place
from playfilo.tools.saving import Change, changing_tool, diff_for_user, in_style_of, load, newline_of

MAX_EDITS = 200


@dataclass(frozen=True)
class _Edit:
    label: str
    old: str
    new: str


def _edits_in(arguments: JsonObject) -> list[_Edit]:
    given = {f"edits[{index}].oldText": edit for index, edit in enumerate(arguments.get("edits") or [])}
    # The older form, which a model picks up from imported sessions.
    if arguments.get("oldText") and "newText" in arguments:
        given["oldText"] = arguments
    if not 0 < len(given) <= MAX_EDITS:
        raise ToolError(f'Give from 1 to {MAX_EDITS} changes, as "edits": [{{"oldText": "…", "newText": "…"}}].')
    return [
        _Edit(label, *(well_formed(edit[key]).replace("\r\n", "\n") for key in ("oldText", "newText")))
        for label, edit in given.items()
    ]


def _place_all(name: str, text: str, edits: list[_Edit], redactor: Redactor) -> list[tuple[Place, _Edit]]:
    """In the file's order. Reports the faults together, so that one more call can mend them."""
    finder, placed, faults = Finder(text), [], []
    for edit in edits:
        try:
            if not edit.old:
                raise ToolError("is empty. To insert, quote a neighbouring line and repeat it in newText.")
            placed.append((finder.find(edit.old), edit))
        except ToolError as error:
            faults.append(clip_middle(redactor.mask(f"{edit.label} {error}"), 3000))
            if len(faults) == 5:
                break
    placed.sort(key=lambda pair: pair[0].start)
    for (first, one), (second, other) in pairwise(placed):
        if second.start < first.end:
            faults.append(f"{one.label} and {other.label} overlap at line {second.line}. Make them one edit.")
    if faults:
        raise ToolError("\n\n".join([f"Nothing was changed in {name}.", *faults]))
    return placed


def _apply(text: str, placed: list[tuple[Place, _Edit]]) -> str:
    pieces, done = [], 0
    for place, edit in placed:
        whole_lines = text[place.start : text.find("\n", place.end - 1) + 1] or text
        replacement = in_style_of(text[place.start : place.end], edit.old, edit.new, newline_of(whole_lines))
        pieces += [text[done : place.start], replacement]
        done = place.end
    return "".join(pieces) + text[done:]


def _plan(path: Path, arguments: JsonObject, context: ToolContext) -> Change:
    name, edits = arguments["path"], _edits_in(arguments)
    before = load(path)
    bom = BOM if before.startswith(BOM) else ""
    text = before.removeprefix(BOM)
    placed = _place_all(name, text, edits, redactor_of(context))
    after = bom + _apply(text, placed)
    if after == before:
        raise ToolError(f"Nothing was changed in {name}: it already reads as newText does.")
    lines = ", ".join(str(place.line) for place, _ in placed)
    report = f"Made {count(len(placed), 'edit')} in {name}, at line{'s' * (len(placed) > 1)} {lines}."
    if not all(place.exact for place, _ in placed):
        report += " The file's quotes, dashes or spaces differed a little from oldText."
    diff = diff_for_user(name, before, after, context)
    # Pi's clients look for the unified form under `patch`.
    return Change(path, before, after, report, diff, {"patch": diff, "firstChangedLine": placed[0][0].line})


EDIT = changing_tool(
    "edit",
    "Replace passages of a file that you have read. Copy each oldText from it exactly, just long enough to occur "
    "only once. Put all your changes to a file in one call: each is looked up in the file as it was before the call, "
    "they must not overlap, and either all are made or none.",
    {
        "type": "object",
        "properties": {
            "path": PATH_PARAMETER,
            "edits": {
                "type": "array",
                "items": {
                    "type": "object",
                    "properties": {
                        "oldText": {"type": "string", "description": "The passage as it is now."},
                        "newText": {"type": "string", "description": "What takes its place."},
                    },
                    "required": ["oldText", "newText"],
                },
            },
            "oldText": {"type": "string", "description": "With newText, a short form for a single change."},
            "newText": {"type": "string"},
        },
        "required": ["path"],
    },
    _plan,
)
