import pytest

from evaluation import intervals
from evaluation.report import report
from evaluation.results import Result

ARMS = ["baseline", "memory"]


def result(task, arm, solved=True, *, ending="finished", kind="plain", **figures):
    return Result(task, kind, "", arm, 1, ending, solved, **figures)


def rows(text):
    cells = [[cell.strip() for cell in line.strip("|").split("|")] for line in text.splitlines() if line[:1] == "|"]
    return {row[0]: dict(zip(cells[0], row, strict=True)) for row in cells[2:]}


@pytest.mark.parametrize(
    ("estimate", "expected"),
    [
        (intervals.rate([1] * 5 + [0] * 5), (0.5, 0.2366, 0.7634)),
        (intervals.rate([0] * 20), (0, 0, 0.1611)),
        (intervals.mean([1, 2, 3, 4, 5]), (3, 1.0371, 4.9629)),
        # With cells b = 6.5, c = 1.5 and n = 22: (b - c) / n ± z * sqrt(b + c - (b - c)² / n) / n.
        (intervals.rate_difference([1] * 6 + [-1] + [0] * 13), (0.25, -0.0061, 0.4607)),
        (intervals.rate_difference([0] * 5), (0, -0.28, 0.28)),
        (intervals.ratio([0.5, 1, 2]), (1, 0.1787, 5.5957)),
    ],
)
def test_intervals_match_their_formulas_worked_by_other_means(estimate, expected):
    assert (estimate.value, *estimate.bounds) == pytest.approx(expected, abs=5e-4)


def test_arms_are_compared_task_by_task():
    sizes = {"a": 100, "b": 10_000, "c": 1_000_000}
    results = [result(task, "baseline", False, input_tokens=size, cost=size / 1e6) for task, size in sizes.items()]
    results += [
        result(task, "memory", input_tokens=size // 2, cached_tokens=size // 10, cost=size / 4e6, jumps=2)
        for task, size in sizes.items()
    ]
    assert rows(report(results, ARMS))["memory vs baseline"] == {
        "Arm": "memory vs baseline",
        "Tasks": "3",
        "Runs": "",
        "Solved": "+100% (+2% to +100%)",
        "Tokens": "×0.50 (0.50 to 0.50)",
        "Cached": "+20% (+20% to +20%)",
        "Cost, $": "×0.25 (0.25 to 0.25)",
        "Jumps": "+2.0 (+2.0 to +2.0)",
    }


def test_repeats_do_not_pass_for_more_tasks():
    once = [result("a", "memory"), result("b", "memory", False)]
    repeated = rows(report(once + once[:1] * 8, ARMS))["memory"]
    assert (repeated["Tasks"], repeated["Runs"]) == ("2", "10")
    assert repeated["Solved"] == rows(report(once, ARMS))["memory"]["Solved"] == "50% (9% to 91%)"


def test_a_failure_of_the_provider_leaves_out_the_run_and_its_pair_but_a_limit_counts():
    results = [result("a", "baseline"), result("a", "memory", False, ending="limit")]
    results += [result("b", "baseline"), result("b", "memory", False, ending="provider")]
    table = rows(text := report(results, ARMS))
    assert [row["Tasks"] for row in table.values()] == ["2", "1", "1"]
    assert table["memory vs baseline"]["Solved"].startswith("-100%")
    assert {row["Cost, $"] for row in table.values()} == {"unknown"}
    assert "- memory: 1 limit.\n- Left out because the provider failed: 1." in text


def test_each_kind_has_a_table_and_a_further_arm_is_one_more_comparison():
    arms = [*ARMS, "third"]
    text = report([result(kind, arm, kind=kind) for kind in ("plain", "recall") for arm in arms], arms)
    assert [line for line in text.splitlines() if line[:2] == "##"] == ["## recall", "## plain", "## all"]
    assert text.count("third vs baseline") == 3
