"""`pytest --quick`: a sample of every folder's tests, whose length does not grow with the suite's.

A folder's files take turns to give their next test, so a file's first tests should be those of its main job.
"""

from collections import Counter
from pathlib import Path

import pytest

from tests.support import needs

TESTS_PER_FOLDER = 6


def sample(node_ids, size=TESTS_PER_FOLDER):
    """Each test's first case comes before any test's second."""
    cases, places, tests_in, rank = Counter(), {}, Counter(), {}
    for node_id in node_ids:
        test, file = node_id.partition("[")[0], node_id.partition("::")[0]
        if test not in places:
            places[test] = tests_in[file]
            tests_in[file] += 1
        rank[node_id] = cases[test], places[test]
        cases[test] += 1
    taken, chosen = Counter(), set()
    for node_id in sorted(node_ids, key=rank.get):
        if taken[folder := folder_of(node_id)] < size:
            taken[folder] += 1
            chosen.add(node_id)
    return chosen


def folder_of(node_id):
    return Path(node_id.partition("::")[0]).parent


def unreached(root, passed):
    """The packages in whose folder no test passed. One inside another counts if its tests have their own folder."""
    source, tests = root / "src" / "playfilo", root / "tests"
    packages = [file.parent.relative_to(source) for file in source.glob("*/**/__init__.py")]
    due = [package for package in packages if len(package.parts) == 1 or any((tests / package).glob("test_*.py"))]
    folders = set(map(folder_of, passed))
    return sorted(str(each) for each in due if not any(folder.is_relative_to("tests" / each) for folder in folders))


class QuickRun:
    def __init__(self):
        self._passed = []

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config, items):
        chosen = sample([item.nodeid for item in items])
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid not in chosen])
        items[:] = [item for item in items if item.nodeid in chosen]

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and report.passed:
            self._passed.append(report.nodeid)

    def pytest_sessionfinish(self, session, exitstatus):
        config = session.config
        is_whole = config.args_source == config.ArgsSource.TESTPATHS and not hasattr(config, "workerinput")
        if is_whole and exitstatus == 0 and (missed := unreached(config.rootpath, self._passed)):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
            print(
                f"\nFAILED: no quick test in {', '.join(f'tests/{name}/' for name in missed)}. Each package needs one."
            )


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run a sample of each package's tests")


def pytest_configure(config):
    if config.getoption("quick"):
        needs.QUICK = True
        config.pluginmanager.register(QuickRun())
