"""95% intervals. Each value is one task's mean over its repeats, since repeats of a task are not independent."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, log, sqrt
from statistics import NormalDist, fmean, stdev

_Z = NormalDist().inv_cdf(0.975)
# Student's t by degrees of freedom. Between two entries the lower one is used, which widens the interval a little.
_T = dict(enumerate((12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228), 1))
_T |= {12: 2.179, 14: 2.145, 19: 2.093, 29: 2.045, 60: 2.0}


@dataclass(frozen=True)
class Estimate:
    value: float
    bounds: tuple[float, float] | None
    """One task gives no idea of the spread."""

    def within(self, least: float, most: float) -> "Estimate":
        return Estimate(self.value, self.bounds and (max(self.bounds[0], least), min(self.bounds[1], most)))


def mean(values: Sequence[float]) -> Estimate:
    """Student's interval."""
    centre = fmean(values)
    if len(values) < 2:
        return Estimate(centre, None)
    margin = _T[max(degrees for degrees in _T if degrees < len(values))] * stdev(values) / sqrt(len(values))
    return Estimate(centre, (centre - margin, centre + margin))


def rate(shares: Sequence[float]) -> Estimate:
    """Wilson's interval, which keeps a width when every task is solved, or none."""
    size, share = len(shares), fmean(shares)
    centre = (size * share + _Z**2 / 2) / (size + _Z**2)
    margin = _Z * sqrt(size * share * (1 - share) + _Z**2 / 4) / (size + _Z**2)
    return Estimate(share, (centre - margin, centre + margin)).within(0, 1)


def rate_difference(differences: Sequence[float]) -> Estimate:
    """Agresti and Min's interval for pairs. It adds half a pair of each outcome, so agreement still has a width."""
    size = len(differences) + 2
    centre = sum(differences) / size
    margin = _Z * sqrt(((sum(each**2 for each in differences) + 1) / size - centre**2) / size)
    return Estimate(fmean(differences), (centre - margin, centre + margin)).within(-1, 1)


def ratio(ratios: Sequence[float]) -> Estimate:
    """The geometric mean, so that one costly task does not decide it."""
    logs = mean([log(each) for each in ratios])
    return Estimate(exp(logs.value), logs.bounds and (exp(logs.bounds[0]), exp(logs.bounds[1])))
