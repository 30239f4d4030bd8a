"""A real PostgreSQL server on loopback."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from tests.support.needs import need, time_for

PASSWORD = "a-password-for-tests"


def server_programs():
    found = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb")) or [shutil.which("initdb")]  # noqa: PTH207
    return Path(found[-1]).parent if found[-1] else None


class Postgres:
    def __init__(self, *, durable=False):
        time_for("PostgreSQL")
        self._programs = server_programs()
        self._durable = durable
        self._user = "postgres" if os.geteuid() == 0 else None  # The server will not run as root.
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="playfilo-postgres-"))
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "-D", "data", "-U", "tester", "-A", "password", "--pwfile=password", "-E", "UTF8", "-N")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={'on' if self._durable else 'off'}"
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        """As a crash does."""
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def url(self, database):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"store_{uuid.uuid4().hex[:8]}"
        execute(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    def _run(self, program, *arguments):
        command, environment = [self._programs / program, *arguments], {"LANG": "C.UTF-8"}
        done = subprocess.run(command, cwd=self._folder, env=environment, user=self._user, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()


def execute(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statement)


@pytest.fixture(scope="session")
def postgres():
    need(server_programs(), "PostgreSQL's server")
    with Postgres() as running:
        yield running


@pytest.fixture
def postgres_url(postgres):
    """An empty schema, which is much quicker to make than a database."""
    name = f"store_{uuid.uuid4().hex[:8]}"
    execute(postgres.url("postgres"), f"CREATE SCHEMA {name}")
    return f"{postgres.url('postgres')}?options=-csearch_path%3D{name}"


@pytest.fixture(params=["sqlite", "postgres"])
def any_store_url(request, tmp_path):
    """Runs the test once on each kind of store, both empty."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else str(tmp_path / "store.db")
