import pytest

pytest.register_assert_rewrite("tests.hosts.pi.driving")

from tests.hosts.pi.driving import RELEASES, Pi  # noqa: E402


@pytest.fixture(params=RELEASES)
def pi(request, server, project, tmp_path_factory):
    return Pi(request.param, server, project, tmp_path_factory.getbasetemp() / "node-cache")
