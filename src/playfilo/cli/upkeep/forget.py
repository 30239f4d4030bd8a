"""`forget`."""

import getpass
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import click

from playfilo.cli.options import store_option
from playfilo.cli.output import show, warn
from playfilo.config import Config, load_config
from playfilo.errors import PlayfiloError, UsageError
from playfilo.history.describe import full_text, speaker
from playfilo.history.nodes import Node, short
from playfilo.redaction.secret import MAX_LENGTH, Secret
from playfilo.store.base import Store
from playfilo.store.opening import open_store
from playfilo.text import MASK, count, one_line
from playfilo.upkeep import home
from playfilo.upkeep.forget_session import forget_session, hold_session, plan_session, session_id_for
from playfilo.upkeep.forget_text import TextPlan, forget_text, plan_text

_MAX_FILES = 8
_OUT_OF_REACH = (
    "Out of reach: your own files, other tools' session files, exports, other stores and machines, "
    "and whatever a model's provider was sent."
)


# Extra arguments are taken, or click's complaint would repeat a secret that was given as one.
@click.command("forget", context_settings={"ignore_unknown_options": True}, options_metavar="--text | --session ID")
@click.option("--text", is_flag=True, help="Mask a secret everywhere. It is read from stdin, hidden on a terminal.")
@click.option("--session", metavar="ID", help="Drop a session, with the nodes that no other session needs.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@store_option
@click.argument("extra", nargs=-1, metavar="")
def forget_command(text: bool, session: str | None, yes: bool, store: str | None, extra: Sequence[str]) -> None:
    """Remove a secret or a session for good. It shows what will go, and asks."""
    if extra:
        raise UsageError(
            "forget takes only --text, --session ID, --yes and --store. A secret is read from stdin, never from an "
            "argument; if you just typed one, it is in your shell's history now."
        )
    if text == (session is not None):
        raise UsageError("Give either --text or --session ID.")
    config = load_config()
    if config.environ.get("PLAYFILO_AGENT"):
        raise PlayfiloError("Only the user can forget. Run this in a terminal of your own, not in an agent's shell.")
    secret = _read_secret() if text else None
    # A mistyped path must not become a new store, in which there is nothing to find.
    open_store(config, store, access="write").close()
    with open_store(config, store, create=text) as opened:
        if secret:
            _forget_text(config, opened, secret, yes)
        else:
            _forget_session(config, opened, session or "", yes)


def _read_secret() -> Secret:
    try:
        if sys.stdin.isatty():
            return Secret(getpass.getpass("The secret (hidden; pipe in one of several lines): "))
        return Secret(sys.stdin.buffer.read(MAX_LENGTH * 8).decode("utf-8-sig"))
    except EOFError:
        raise click.Abort from None
    except UnicodeError:
        raise PlayfiloError("The secret is not UTF-8 text. Convert it, or type it in.") from None


def _forget_text(config: Config, store: Store, secret: Secret, yes: bool) -> None:
    plan = plan_text(config, store, secret)
    _describe(plan, secret)
    _confirm("Forget it?", yes, stdin_is_spent=not sys.stdin.isatty())
    left = forget_text(config, store, secret, plan)
    show("Forgotten. From now on it is masked wherever it turns up.")
    for file in (*left, *(source for source in plan.sources if source not in left)):
        warn(secret.mask(f"It is still in {file}{_why_left(file, store)}"))
    server = " So are the database server's log and backups." if store.dialect != "sqlite" else ""
    show(f"{_OUT_OF_REACH}{server} If it is a key or a password, replace it.")


def _describe(plan: TextPlan, secret: Secret) -> None:
    if plan.is_empty:
        show("That text is nowhere in the history. It can be kept out of it from now on.")
    if plan.nodes:
        show(f"To be masked in {count(plan.nodes, 'node')}{', such as' * (plan.nodes > len(plan.examples))}:")
        for node in plan.examples:
            show(f"  [{short(node.id)}] {speaker(node)}: {_around_mask(node)}")
    if plan.other_rows:
        show(f"To be masked in {count(plan.other_rows, 'other row')}, such as titles, labels and system prompts.")
    _list_files("To be masked in", "file", [secret.mask(str(file)) for file in plan.files])
    if plan.snapshots:
        show(f"Files that have it are to be taken out of {count(plan.snapshots, 'snapshot')}; yours stay as they are.")
    _list_files("To be deleted:", "backup", plan.backups)


def _around_mask(node: Node) -> str:
    before, mask, after = full_text(node).partition(MASK)
    return one_line(f"{'…' * (len(before) > 30)}{before[-30:]}{mask}{after}", 80) if mask else "(in its details)"


def _why_left(file: Path, store: Store) -> str:
    if str(file) == store.location:
        return ", most likely in the path of a project or of a session's file, which has to stay."
    if file.suffix == ".db":
        return f". If that is another store, run this again with --store {file}"
    return ", which was left as it is."


def _forget_session(config: Config, store: Store, name: str, yes: bool) -> None:
    session_id = session_id_for(config, store, name)
    with hold_session(config, store, session_id):
        plan = plan_session(config, store, session_id)
        if plan.session:
            show(f"Session {plan.id}: {one_line(plan.session.name or plan.session.title or '(no prompt)', 60)}")
            show(f"To be deleted: {count(plan.nodes, 'node')}, and the snapshots that nothing else needs.")
        else:
            show(f"Session {plan.id} is no longer in the store. What may be left of it is to be cleared away.")
        if plan.tasks:
            show(f"Those nodes include the work of its {count(len(plan.tasks), 'task')}.")
        if plan.shared:
            show(f"To stay: {count(plan.shared, 'node')} on the branches of other sessions.")
        _list_files("To be deleted:", "file", plan.files)
        _list_files("To be deleted:", "backup", home.backup_names(store))
        _confirm("Forget this session?", yes)
        forget_session(config, store, plan)
    show("Forgotten. No import or pull brings it back.")
    if plan.source:
        warn(f"It is still in {plan.source}, which was left as it is.")
    show(f"{_OUT_OF_REACH} What other sessions quoted from it stays; `playfilo forget --text` reaches that.")


def _list_files(lead: str, noun: str, files: Sequence[Path | str]) -> None:
    if files:
        show(f"{lead} {count(len(files), noun)}{', such as' * (len(files) > _MAX_FILES)}:")
        for file in files[:_MAX_FILES]:
            show(f"  {file}")


def _confirm(question: str, yes: bool, *, stdin_is_spent: bool = False) -> None:
    if yes:
        return
    with ExitStack() as stack:
        try:
            answers = stack.enter_context(Path("/dev/tty").open()) if stdin_is_spent else sys.stdin
        except OSError:
            raise PlayfiloError("Nothing was changed, as there is no terminal to ask on. Add --yes.") from None
        sys.stdout.flush()
        click.echo(f"{question} This cannot be undone. [y/N] ", nl=False, err=True)
        answer = answers.readline()
    if answer.strip().lower() not in ("y", "yes"):
        raise PlayfiloError("Nothing was changed." + " Add --yes to go ahead without an answer." * (not answer))
