import os
import subprocess

import pytest
from click.testing import CliRunner

from playfilo.cli.upkeep.forget import forget_command
from playfilo.cli.upkeep.fsck import fsck_command
from playfilo.cli.upkeep.gc import gc_command
from playfilo.config import load_config
from playfilo.store.opening import open_store

COMMANDS = {"fsck": fsck_command, "forget": forget_command, "gc": gc_command}


@pytest.fixture
def run():
    """A command in this process, which is quicker. A `PlayfiloError` is raised, not printed."""

    def invoke(name, *arguments, stdin="", code=0):
        done = CliRunner().invoke(
            COMMANDS[name], list(map(str, arguments)), stdin, catch_exceptions=False, standalone_mode=False
        )
        assert (done.return_value or 0) == code, done.output
        return done.output

    return invoke


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, home, monkeypatch):
    """The default store of every command and agent in the test, once of each kind."""
    if request.param == "postgres":
        monkeypatch.setenv("PLAYFILO_STORE", request.getfixturevalue("postgres_url"))
    with open_store(load_config(), create=True) as opened:
        yield opened


@pytest.fixture
def traces(home):
    """Where a text can still be found: in a file under the home, in a git object there, or in a PostgreSQL table."""

    def find(text):
        data = text.encode()
        # In a process of its own, since closing a SQLite file here would drop the locks of our connections.
        found = subprocess.run(["grep", "-rliaF", text, home], capture_output=True, text=True).stdout.split()
        for objects in home.glob("snapshots/**/objects"):
            dump = ["git", "--git-dir", objects.parent, "cat-file", "--batch-all-objects", "--batch"]
            found += [objects] * (data in subprocess.run(dump, capture_output=True, check=True).stdout)
        if "PLAYFILO_STORE" in os.environ:
            with open_store(load_config()) as opened:
                sql = "SELECT schemaname, tablename FROM pg_tables WHERE tableowner = current_user AND schemaname !~ ?"
                for schema, table in opened.query(sql, "^(pg_|information)"):
                    rows = f"SELECT 1 FROM {schema}.{table} t WHERE strpos(lower(CAST(t AS TEXT)), lower(?)) > 0"
                    found += [table] * bool(opened.query(rows, text))
        return found

    return find
