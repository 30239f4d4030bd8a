"""What the user and the model are told about files."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from playfilo.history.nodes import short
from playfilo.text import count, one_line
from playfilo.travel.authorship import Trail
from playfilo.travel.plan import Evidence, Plan, Why, authored_changes, not_covered
from playfilo.workspace.diff import Change
from playfilo.workspace.workspace import Recovery, listing

_MAX_NAMES = 30
_MAX_COMMITS = 5
_YOU, _OTHERS, _BOTH = "you", "the user or another session", "you, and also the user or another session"
_LEFT_ALONE: dict[Why, str] = {
    "not covered": "Not restored, as snapshots do not cover them",
    "repository": "Left alone, as they are a repository's own data",
    "last copy": "Left alone, as they may be the only copies of files that snapshots do not cover",
    "database": "Left alone, as a database moves only together with its side files, and snapshots lack some",
    "blocked": "Left alone, as something that stays is in their place",
}


@dataclass(frozen=True)
class Wording:
    from_cwd: Callable[[str], str]

    def restored(self, plan: Plan, way_back: str | None, gap: str | None) -> str:
        lines = ["No file that snapshots cover had to be restored."]
        if plan.changes:
            lines = [f"Restored {count(len(plan.changes), 'file')}: {self._by_kind(plan.changes)}."]
        for why, phrase in _LEFT_ALONE.items():
            if paths := [path for path, reason in plan.left_alone.items() if reason == why]:
                lines.append(f"{phrase}: {self._names(paths)}.")
        if plan.theirs:
            lines.append(f"That reverted edits made outside this session, in {self._names(plan.theirs)}.")
        if commits := _commits(plan.evidence):
            lines.append(commits + " A restore changes only files, so `git status` may list them." * bool(plan.changes))
        lines += filter(None, [gap])
        if plan.changes and way_back:
            lines.append(f"To get the files back: {_command(way_back)}")
        elif plan.changes:
            lines.append("To get the files back as you left them, jump to the node you came from with files: restore.")
        return "\n".join(lines)

    def merged(self, changes: Sequence[Change]) -> str:
        if not changes:
            return "No file had to change."
        return f"Changed {count(len(changes), 'file')}: {self._names([change.path for change in changes])}."

    def refusal(self, plan: Plan) -> str:
        return (
            "Restoring would revert changes that the user or another session made, outside your tool calls: "
            f"{self._names(plan.theirs)}. Jump with files: keep and undo your own edits by hand, or ask the user."
        )

    def kept(self, evidence: Evidence | None) -> str:
        """After a jump that keeps the files. `None` if there is no telling how they differ."""
        kept = "The jump did not change the files."
        if evidence is None:
            return f"{kept} They may differ from what you remember here, so read before you edit."
        authored = authored_changes(evidence)
        lines = [f"{kept} Some differ from what you remember here."]
        if not authored:
            lines = [f"{kept} Those that snapshots cover are as you remember them here."]
        for author in (_YOU, _OTHERS, _BOTH):
            if changes := [each.reversed() for each, trail in authored.items() if _author(trail) == author]:
                lines.append(f"By {author}: {self._by_kind(changes)}.")
        if uncovered := not_covered(evidence):
            lines.append(f"These may differ too, and snapshots do not cover them: {self._names(uncovered)}.")
        return "\n".join([*lines, *filter(None, [_commits(evidence)])])

    def differences(self, differing: Sequence[Change]) -> str:
        return (
            "[From Playfilo, not from the user] Some files are not as the conversation above left them: "
            f"{self._by_kind(differing)}. Read them again before you rely on them."
        )

    def recovered(self, recovery: Recovery, way_back: str | None) -> str:
        if not recovery.was_taken_back:
            return (
                "A restore was cut short, and the files or the repository may have been changed since, so nothing was "
                "touched. Some files may be half way."
                + (f" To get them as they were before it: {_command(way_back)}" if way_back else "")
            )
        kept = f" Edited since, and so left alone: {self._names(recovery.edited_since)}." * bool(recovery.edited_since)
        return f"A restore was cut short, so the files are back as they were before it.{kept}"

    def _by_kind(self, changes: Sequence[Change]) -> str:
        kinds = {
            kind: [each.path for each in changes if each.kind == kind] for kind in ("modified", "added", "deleted")
        }
        return "; ".join(f"{kind} {self._names(paths)}" for kind, paths in kinds.items() if paths)

    def _names(self, paths: Iterable[str]) -> str:
        return listing(list(map(self.from_cwd, paths)), _MAX_NAMES)


def _command(way_back: str) -> str:
    return f"playfilo rewind {short(way_back)} --files-only"


def _author(trail: Trail) -> str:
    return _YOU if not trail.theirs else _BOTH if trail.ours else _OTHERS


def _commits(evidence: Evidence) -> str | None:
    then, now, commits = evidence.target.git_head, evidence.present.git_head, evidence.commits
    if commits:
        named = listing([one_line(commit, 70) for commit in commits], _MAX_COMMITS)
        return f"The {'commit made since stays' if len(commits) == 1 else 'commits made since stay'}: {named}."
    if then and now and then != now:
        return f"git's HEAD stays at commit {now[:7]}, though it was at {then[:7]} then."
    return None
