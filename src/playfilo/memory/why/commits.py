"""`why` for a commit: the prompts whose work is in it. It goes by content, so it does not matter who committed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from playfilo.config import Config
from playfilo.errors import PlayfiloError
from playfilo.memory.view import View
from playfilo.memory.why.answers import Blame, CommitStory, Credit, Work
from playfilo.memory.why.files import read_file
from playfilo.memory.why.inquiry import Inquiry
from playfilo.memory.why.lines import Line, Replay, State
from playfilo.memory.why.revisions import Cause, Revision
from playfilo.text import one_line
from playfilo.workspace.blame import is_binary, lines_of, work_tree_here
from playfilo.workspace.project import work_tree_of
from playfilo.workspace.repository.user_commits import Commit, CommittedFile, UserCommits
from playfilo.workspace.settings import SnapshotSettings

MAX_FILES = 2000


class _Share(NamedTuple):
    credit: Credit
    path: str
    added: int = 0
    removed: int = 0


@dataclass(frozen=True)
class _File:
    """One file of a commit, in terms of our history."""

    path: str
    names: set[str]
    lines: Sequence[Line]
    added: Sequence[Line]
    removals: Sequence[Revision]
    """For each line that went with nothing in its place, the revision that removed it."""
    rename: Revision | None


def repository(config: Config, cwd: Path) -> UserCommits:
    return UserCommits(work_tree_of(cwd), config.environ, config.section("snapshots", SnapshotSettings).timeout_seconds)


def why_commit(config: Config, view: View, cwd: Path, name: str) -> CommitStory:
    root, git = work_tree_of(cwd), repository(config, cwd)
    if not (commit := git.find(name)):
        reason = f"git says: {one_line(git.refusal, 300)}" if git.refusal else "For a line of a file, write PATH:LINE."
        raise PlayfiloError(f"There is no commit {one_line(name, 80)!r} in {root}. {reason}")
    if len(changed := git.files(commit)) > MAX_FILES:
        raise PlayfiloError(f"That commit changes more than the limit of {MAX_FILES:,} files. Use `playfilo blame`.")
    inquiry, tree = Inquiry(config, view, root), work_tree_here(config, root)
    inquiry.record.read({path for each in changed for path in (each.old_path, each.path)})
    files = [file for each in changed if (file := _trace(inquiry, git, commit, each, tree))]
    shares = list(_shares(inquiry, files, commit))
    others = sum(share.added for share in shares if share.credit.author != "model")
    return CommitStory(commit.id, commit.subject, _by_prompt(shares), others)


def commit_with(config: Config, cwd: Path, blame: Blame) -> str | None:
    """HEAD, if it has the file as it is on disk."""
    git, on_disk = repository(config, cwd), read_file(cwd, work_tree_of(cwd) / blame.path)[2]
    head = git.find("HEAD")
    return head.id if head and lines_of(git.content(f"{head.id}:{blame.path}")) == lines_of(on_disk) else None


def _trace(inquiry: Inquiry, git: UserCommits, commit: Commit, file: CommittedFile, tree: str) -> _File | None:
    contents = git.content(file.old), git.content(file.new)
    if any(map(is_binary, contents)):
        return None
    old, new = map(lines_of, contents)
    replay = inquiry.replay(file.path, file.old_path)
    state = _state_at(inquiry, replay, new, commit)
    past = [each.revision for each in replay.states[: replay.states.index(state) + 1]] if state else []
    known = set(past)
    removers = {line.text: edit.revision for edit in replay.edits if edit.revision in known for line in edit.removed}
    cause: Cause = "skipped" if not replay.states else "outside"
    lines = replay.apply(Revision(file.path, tree, cause, None, file.new, (), whole=new), state.lines if state else ())
    added: list[Line] = []
    removals: list[Revision] = []
    shift = 0
    for start, count, texts in inquiry.compare(old, new):
        added += lines[start + shift : start + shift + len(texts)]
        removals += [removers[text] for text in old[start : start + count] if text in removers and not texts]
        shift += len(texts) - count
    renames = [each for each in past if each.renamed_from and each.path == file.path != file.old_path]
    names = {each.revision.path for each in replay.states}
    return _File(file.path, names, lines, added, removals, renames[-1] if renames else None)


def _state_at(inquiry: Inquiry, replay: Replay, texts: Sequence[bytes], commit: Commit) -> State | None:
    """The version that the commit was made from. Where a file was the same twice, the commit's time decides."""
    closest = replay.closest(texts)
    in_time = (state for state in reversed(closest) if (inquiry.credit(state.revision).time or 0) <= commit.time)
    return next(in_time, closest[0] if closest else None)


def _shares(inquiry: Inquiry, files: Sequence[_File], commit: Commit) -> Iterator[_Share]:
    names, added = {name for file in files for name in file.names}, [line for file in files for line in file.added]
    edits = [edit for edit in inquiry.edit_calls(names, added) if edit.reply.timestamp <= commit.time]
    for file in files:
        matched = inquiry.matched(edits, file.names, file.lines)
        yield from (_Share(inquiry.credit_of(line, matched.get(line)), file.path, added=1) for line in file.added)
        yield from (_Share(inquiry.credit(revision), file.path, removed=1) for revision in file.removals)
        if file.rename:
            yield _Share(inquiry.credit(file.rename), file.path)


def _by_prompt(shares: Sequence[_Share]) -> tuple[Work, ...]:
    groups = defaultdict(list)
    for share in sorted(shares, key=lambda share: share.credit.time or 0):
        if share.credit.author == "model":
            groups[share.credit.session, share.credit.prompt_node, share.credit.basis].append(share)
    return tuple(
        Work(
            **vars(group[-1].credit),
            files=sorted({share.path for share in group}),
            added=sum(share.added for share in group),
            removed=sum(share.removed for share in group),
        )
        for group in groups.values()
    )
