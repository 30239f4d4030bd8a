import json
import shutil
import tarfile
from types import SimpleNamespace

import pytest

from tests.support.needs import DATA
from tests.support.postgres import execute


@pytest.fixture
def released_home(home, tmp_path):
    """A home that commit 37a169b wrote in /home/user, with a dump of the PostgreSQL store that shared it.

    Each store has a session that wrote `bed` three times around a jump, a forgotten session and a forgotten text.
    """
    with tarfile.open(DATA / "format-1" / "home.tar.xz") as archive:
        archive.extractall(tmp_path / "released", filter="data")
    shutil.move(tmp_path / "released" / "home", home)
    return tmp_path / "released"


@pytest.fixture(params=["sqlite", "postgres"])
def released(request, released_home, home):
    """One of those stores, still at format 1."""
    url = str(home / "playfilo.db")
    if request.param == "postgres":
        url = request.getfixturevalue("postgres_url")
        execute(url, (released_home / "postgres.sql").read_text())
    return SimpleNamespace(url=url, **json.loads((released_home / "expected.json").read_text())[request.param])
