"""Confidence intervals, of 95% unless another level is asked for."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean
from typing import NamedTuple

_Z = 1.96
_CONFIDENCE = 0.95
_STRETCH = 8  # places of a text; those further apart are taken as independent
_FEWEST_STRETCHES = 4

Timed = tuple[float, float]  # so many tokens or characters, in so many seconds


class SpeedUp(NamedTuple):
    ratio: float
    low: float
    high: float


def student(freedom: int, confidence: float = _CONFIDENCE) -> float:
    """The two-sided quantile of Student's t: exact up to 2 degrees of freedom, and then a series within 0.2%."""
    if freedom == 1:
        return math.tan(math.pi * confidence / 2)
    if freedom == 2:
        return confidence * math.sqrt(2 / (1 - confidence**2))
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))


def wilson_interval(hits: int, trials: int) -> tuple[float, float]:
    centre = hits + _Z * _Z / 2
    spread = _Z * math.sqrt(hits * (trials - hits) / trials + _Z * _Z / 4)
    return (centre - spread) / (trials + _Z * _Z), (centre + spread) / (trials + _Z * _Z)


def margin_along_text(errors: Sequence[float]) -> float:
    """Half the interval of an estimate, given each place's part in its error. Neighbouring places are alike."""
    count = max(_FEWEST_STRETCHES, len(errors) // _STRETCH)
    sums = [sum(errors[len(errors) * index // count : len(errors) * (index + 1) // count]) for index in range(count)]
    freedom = count - 1
    return student(freedom) * math.sqrt(sum(each**2 for each in sums) * count / freedom)


def summed(runs: Sequence[Timed]) -> Timed:
    return sum(amount for amount, _ in runs), sum(seconds for _, seconds in runs)


def pooled_speed(runs: Sequence[Timed]) -> float:
    amount, seconds = summed(runs)
    return amount / seconds


def _log_speeds_without_each(runs: Sequence[Timed]) -> list[float]:
    all_amount, all_seconds = summed(runs)
    return [math.log((all_amount - amount) / (all_seconds - seconds)) for amount, seconds in runs]


def _jackknife_variance(without_each: Sequence[float]) -> float:
    mean = fmean(without_each)
    return (len(without_each) - 1) * fmean((each - mean) ** 2 for each in without_each)


def _around(ratio: float, variance: float, freedom: int, confidence: float) -> SpeedUp:
    factor = math.exp(student(freedom, confidence) * math.sqrt(variance))
    return SpeedUp(ratio, ratio / factor, ratio * factor)


def paired_speed_up(before: Sequence[Timed], after: Sequence[Timed], confidence: float = _CONFIDENCE) -> SpeedUp:
    """The ratio of the pooled speeds of two or more pairs of runs.

    Its interval is Student's, around the logarithm, with the jackknife's error. A bootstrap of a few runs can't reach
    beyond them, and is far too sure.
    """
    without_each = zip(_log_speeds_without_each(before), _log_speeds_without_each(after), strict=True)
    variance = _jackknife_variance([later - earlier for earlier, later in without_each])
    return _around(pooled_speed(after) / pooled_speed(before), variance, len(before) - 1, confidence)


def unpaired_speed_up(before: Sequence[Timed], after: Sequence[Timed]) -> SpeedUp:
    """The same of two independent sets of two or more runs, with Welch's degrees of freedom."""
    sides = [(_jackknife_variance(_log_speeds_without_each(runs)), len(runs) - 1) for runs in (before, after)]
    variance = sum(own for own, _ in sides)
    freedom = 1 / sum((own / variance) ** 2 / own_freedom for own, own_freedom in sides) if variance else 1
    return _around(pooled_speed(after) / pooled_speed(before), variance, round(freedom), _CONFIDENCE)
