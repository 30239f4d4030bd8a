"""From results to Markdown tables."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from statistics import fmean

from evaluation import intervals
from evaluation.intervals import Estimate
from evaluation.results import Result
from evaluation.task import KINDS

_UNKNOWN = "unknown"


@dataclass(frozen=True)
class _Measure:
    title: str
    of: Callable[[Result], float | None]
    style: str
    most: float = inf
    estimate: Callable[[Sequence[float]], Estimate] = intervals.mean
    difference: Callable[[Sequence[float]], Estimate] | None = intervals.mean
    """Without it, arms are compared by their ratio."""

    def by_task(self, results: Sequence[Result]) -> Mapping[str, float]:
        values = defaultdict(list)
        for result in results:
            if (value := self.of(result)) is not None:
                values[result.task].append(value)
        return {task: fmean(each) for task, each in values.items()}

    def alone(self, results: Sequence[Result]) -> str:
        values = list(self.by_task(results).values())
        return _shown(self.estimate(values).within(0, self.most), self.style) if values else _UNKNOWN

    def against(self, results: Sequence[Result], baseline: Sequence[Result]) -> str:
        ours, theirs = self.by_task(results), self.by_task(baseline)
        pairs = [(ours[task], theirs[task]) for task in ours if task in theirs]
        if self.difference and pairs:
            return _shown(self.difference([a - b for a, b in pairs]).within(-self.most, self.most), f"+{self.style}")
        ratios = [a / b for a, b in pairs if a and b]
        return "×" + _shown(intervals.ratio(ratios), ".2f") if ratios else _UNKNOWN


_MEASURES = (
    _Measure("Solved", lambda run: run.solved, ".0%", 1, intervals.rate, intervals.rate_difference),
    _Measure("Tokens", lambda run: run.input_tokens + run.output_tokens or None, ",.0f", difference=None),
    _Measure("Cached", lambda run: run.cached_tokens / run.input_tokens if run.input_tokens else None, ".0%", 1),
    _Measure("Cost, $", lambda run: run.cost, ".3f", difference=None),
    _Measure("Jumps", lambda run: run.jumps, ".1f"),
)


def report(results: Sequence[Result], arms: Sequence[str]) -> str:
    counted = [result for result in results if result.counts]
    groups = {kind: group for kind in KINDS if (group := [result for result in counted if result.kind == kind])}
    if len(groups) > 1:
        groups["all"] = counted
    tables = [f"## {title}\n\n{_table(list(_rows(group, arms)))}" for title, group in groups.items()]
    return "\n\n".join([*tables, "\n".join(_remarks(results, arms))])


def _rows(results: Sequence[Result], arms: Sequence[str]) -> Iterator[list[str]]:
    yield ["Arm", "Tasks", "Runs", *(measure.title for measure in _MEASURES)]
    by_arm = {arm: [result for result in results if result.arm == arm] for arm in arms}
    for arm, runs in by_arm.items():
        if runs:
            yield [arm, *_sizes(runs), *(measure.alone(runs) for measure in _MEASURES)]
    baseline = by_arm[arms[0]]
    for arm in arms[1:]:
        if paired := [run for run in by_arm[arm] if any(run.task == other.task for other in baseline)]:
            cells = (measure.against(paired, baseline) for measure in _MEASURES)
            yield [f"{arm} vs {arms[0]}", _sizes(paired)[0], "", *cells]


def _sizes(runs: Sequence[Result]) -> tuple[str, str]:
    return str(len({run.task for run in runs})), str(len(runs))


def _remarks(results: Sequence[Result], arms: Sequence[str]) -> Iterator[str]:
    for arm in arms:
        runs = [result for result in results if result.arm == arm and result.counts]
        facts = [f"{number} {ending}" for ending, number in sorted(Counter(run.ending for run in runs).items())]
        if explored := [run.outgrew_window for run in runs if run.kind == "exploration"]:
            facts.append(f"explorations that outgrew the window: {sum(explored)} of {len(explored)}")
        if withheld := sum(run.withheld for run in runs):
            facts.append(f"tool results withheld: {withheld}")
        yield f"- {arm}: {'; '.join(facts) or 'no runs'}."
    if failed := sum(not result.counts for result in results):
        yield f"- Left out because the provider failed: {failed}. The same command runs them again."


def _shown(estimate: Estimate, style: str) -> str:
    bounds = " to ".join(format(bound, style) for bound in estimate.bounds or ())
    return format(estimate.value, style) + (f" ({bounds})" if bounds else "")


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)
