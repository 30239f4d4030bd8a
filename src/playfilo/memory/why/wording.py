"""The answers as text, for a person or a model."""

from collections.abc import Iterator, Sequence

from playfilo.history.entries import iso_time
from playfilo.history.nodes import short
from playfilo.memory.why.answers import Basis, Blame, CommitStory, Credit, LineVersion, Why
from playfilo.text import count, one_line

_SHOWN = 5
_CODE, _PROSE, _BRIEF = 200, 600, 100
"""Characters."""

_MATCH = "This is a match with the text of that call, not a record: no snapshots show who wrote the line."
_UNKNOWN: dict[Basis, str] = {
    "before history": "It was written before Playfilo's history of this folder begins. `git blame` may know more.",
    "no snapshots": "Its author is unknown: snapshots left this file out, as they do ignored and large ones.",
    "unfinished step": "Its author is unknown: it appeared in or after a step that has no snapshot at its end.",
    "brought in": "Its author is unknown: git, a restore or an adoption brought it in, and no recorded step wrote it.",
}


def describe_line(why: Why, *, with_text: bool = True) -> list[str]:
    lines = [f"{why.path}:{why.line}" + f"  {_code(why)}" * with_text]
    if why.author == "model":
        by = " ".join(filter(None, ["Written by", why.model or "a model", "on", _when(why)]))
        lines.append(f"{by}, at [{short(why.node)}] in session {why.session}")
        asked = why.prompt and f"[{short(why.prompt_node)}] {why.prompt}"
        facts = {"Asked": asked, "Said": why.said, "Call": why.call, "Answer": why.answer, "Note": why.note}
        lines += [f"  {name + ':':<8}{one_line(text, _PROSE)}" for name, text in facts.items() if text]
        lines += [_MATCH] * (why.basis == "match")
    elif why.author == "user":
        seen = f" It was first seen on {_when(why)}." if why.time else ""
        lines.append(f"Written by the user, or by a program outside the model's steps.{seen}")
    else:
        lines.append(_UNKNOWN[why.basis])
    lines += [f"The file was then {why.written_in}."] * (why.written_in != why.path)
    return [*lines, *_versions("Earlier versions", why.earlier), *_versions("Abandoned attempts", why.attempts)]


def describe_commit(story: CommitStory) -> list[str]:
    lines = [f"{story.commit[:12]} {one_line(story.subject, _CODE)}"]
    for session in dict.fromkeys(work.session for work in story.work):
        lines.append(f"Session {session}")
        for work in (each for each in story.work if each.session == session):
            files = ", ".join(work.files[:_SHOWN]) + f" and {len(work.files) - _SHOWN} more" * (
                len(work.files) > _SHOWN
            )
            match = " (a match, not a record)" * (work.basis == "match")
            lines.append(f"  [{short(work.node)}] {_when(work)}  {one_line(work.prompt or '(no prompt)', _CODE)}")
            sizes = [
                f"{count(n, 'line')} {how}" for n, how in ((work.added, "written"), (work.removed, "deleted")) if n
            ]
            lines.append(f"      {files}: {', '.join(sizes) or 'renamed'}{match}")
    if not story.work:
        lines.append("No recorded session has work in this commit.")
    elif story.other_lines:
        lines.append(f"Added by the user or from elsewhere: {count(story.other_lines, 'line')}.")
    return lines


def describe_file(blame: Blame) -> Iterator[str]:
    """The lines, then what each step was asked."""
    width = len(str(len(blame.lines)))
    for number, (text, credit) in enumerate(blame.lines, 1):
        day = "" if credit.author == "unknown" else _when(credit)[:10]
        yield f"{_name(credit):<13} {day:<10} {number:>{width}}  {text}"
    steps = {_name(credit): credit for _, credit in blame.lines if credit.node}
    yield from [""] * bool(steps)
    for name, credit in sorted(steps.items(), key=lambda step: step[1].time or 0):
        yield f"{name:<13} {one_line(credit.prompt or '(no prompt)', _BRIEF)}"
    if any(credit.basis == "match" for credit in steps.values()):
        yield "? marks a match with the text of a call, not a record."


def _versions(title: str, versions: Sequence[LineVersion]) -> Iterator[str]:
    if versions:
        yield f"{title}, newest first:"
    for version in versions[:_SHOWN]:
        who = f"[{short(version.node)}]" if version.node else _name(version)
        yield f"  {who:<14} {_code(version)}"
        if version.prompt:
            yield f"      Asked: {one_line(version.prompt, _BRIEF)}"
        if version.left_by:
            yield f"      Note:  {one_line(version.note, _PROSE)}" if version.note else "      The user rewound."
    if len(versions) > _SHOWN:
        yield "  and older ones"


def _name(credit: Credit) -> str:
    return short(credit.node) + "?" * (credit.basis == "match") if credit.node else credit.author


def _code(version: LineVersion) -> str:
    if version.text is None:
        return "(removed the line)"
    return version.text[:_CODE] + "…" * (len(version.text) > _CODE) if version.text.strip() else "(blank)"


def _when(credit: Credit) -> str:
    return "" if credit.time is None else f"{iso_time(credit.time)[:16]}Z"
