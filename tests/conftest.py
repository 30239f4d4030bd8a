import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.fake_server import FakeServer

gc.set_threshold(200_000)  # As the command does: the providers' libraries make each collection slow.

# A run in the background starts with Ctrl-C ignored, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest_plugins = ["tests.support.postgres", "tests.support.quick"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Everything else goes, so that no test can see a real key, base URL, proxy or agent history.
_KEPT = ("PATH", "CI", "TMPDIR", "LD_LIBRARY_PATH", "PYTEST_", "PLAYFILO_TEST_")


def pytest_sessionfinish():
    # Pytest and the interpreter would each walk those libraries several times more on the way out.
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def scratch_environment(tmp_path_factory, monkeypatch):
    for name in list(os.environ):
        if not name.startswith(_KEPT):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("user")))
    monkeypatch.setenv("LANG", "C.UTF-8")
    # Without credentials, the clouds' libraries would ask a metadata address for some.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")


@pytest.fixture
def home(scratch_environment):
    """Playfilo's default home under the scratch `HOME`. It does not exist yet."""
    return Path.home() / ".playfilo"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty folder, which is also the working folder."""
    folder = (tmp_path / "project").resolve()
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def server():
    with FakeServer() as fake:
        yield fake
