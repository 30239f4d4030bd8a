import os

import pytest

pytest.register_assert_rewrite("tests.hosts.openclaw.driving")

collect_ignore = [] if os.environ.get("PLAYFILO_TEST_OPENCLAW") else ["test_real.py"]
