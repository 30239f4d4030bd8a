import pytest

pytest.register_assert_rewrite("tests.hosts.pi.driving")

from tests.hosts.pi.driving import RELEASES, Pi  # noqa: E402


@pytest.fixture(params=RELEASES)
def pi(request, server, project, tmp_path_factory):
    node_cache = request.config.cache.mkdir("node")  # Shared by the workers, and kept for the next run.
    return Pi(request.param, server, project, tmp_path_factory.getbasetemp(), node_cache)
