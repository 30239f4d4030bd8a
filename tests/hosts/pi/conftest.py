import pytest

pytest.register_assert_rewrite("tests.pi.driving")

from tests.pi.driving import RELEASES, Pi  # noqa: E402


@pytest.fixture(params=RELEASES)
def pi(request, server, project, tmp_path_factory):
    return Pi(request.param, server, project, tmp_path_factory.getbasetemp() / "node-cache")
