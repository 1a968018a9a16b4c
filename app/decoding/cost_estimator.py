"""What a run's rounds cost: as measured beforehand, and as its own times correct that."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from draftscope.app.decoding.depth import Costs

# Standard deviations of the logarithm of a time.
_PASS_NOISE = 0.15
_DRIFT = 0.03  # of the machine's speed, from round to round
_SHARED_ERROR = 0.12  # in the costs of all wider passes, which were divided by one timing of a single pass
_STEP_ERROR = 0.03  # from each width to the next
_OWN_ERROR = 0.1  # of each width alone
_OUTLIER = 3.0  # in standard deviations

_LEAST_SLOPE = 0.25  # a further guess still adds this share of what it was remembered to add
_ENOUGH_SINGLES = 8
_WIDE_PER_SINGLE = 2
_TRUST_IN_DRAFTING = 1.0  # the remembered cost of drafting counts as much as this many passes' worth of it


class CostEstimator:
    """A Kalman filter that tells a pass's cost of width from the machine's drifting speed."""

    def __init__(self, costs: Costs) -> None:
        self._remembered = costs
        self.costs = costs
        self._passes = np.zeros(len(costs.by_guesses))  # how many, by their guesses
        self._drafting = 0.0  # by the remembered costs
        self._drafting_timed = _TRUST_IN_DRAFTING
        self._drafting_expected = _TRUST_IN_DRAFTING
        # Entry 0 is the logarithm of a single pass's seconds, and entry n that of the error in a pass with n guesses.
        self._state = np.zeros(len(costs.by_guesses))
        wider = np.arange(len(costs.by_guesses) - 1)
        self._covariance = _OWN_ERROR**2 * np.eye(len(self._state))
        self._covariance[1:, 1:] += _SHARED_ERROR**2 + _STEP_ERROR**2 * np.minimum.outer(wider, wider)
        self._covariance[0, 0] = 100.0

    @property
    def _drafting_scale(self) -> float:
        return self._drafting_timed / self._drafting_expected

    @property
    def spent(self) -> float:
        """The cost of all rounds so far, in single passes, by what is known of the costs now."""
        return float(self._passes @ self.costs.by_guesses) + self._drafting * self._drafting_scale

    @property
    def lacks_single_passes(self) -> bool:
        """Whether too few single passes were timed to tell more expensive wide ones from a slower machine."""
        return bool(self._passes[0] < min(_ENOUGH_SINGLES, self._passes[1:].sum() // _WIDE_PER_SINGLE))

    def upper_bound(self, deviations: float) -> Costs:
        """The costs with each wider pass raised by so many standard deviations of its estimate."""
        doubts = np.sqrt([0.0, *self._covariance.diagonal()[1:]])
        return replace(self.costs, by_guesses=self._rising(self.costs.by_guesses * np.exp(deviations * doubts)))

    def _rising(self, by_guesses: NDArray[np.float64]) -> list[float]:
        floor = _LEAST_SLOPE * np.array(self._remembered.by_guesses)
        return list((np.maximum.accumulate(by_guesses - floor) + floor).tolist())

    def record(self, guesses: int, drafting: float) -> None:
        """Counts a round. `drafting` is in passes, by the current costs."""
        self._passes[guesses] += 1
        self._drafting += drafting / self._drafting_scale

    def correct(self, guesses: int, check_seconds: float, drafting: float, draft_seconds: float) -> None:
        if check_seconds <= 0:
            return
        remembered = self._remembered
        self._filter(guesses, math.log(check_seconds / remembered.by_guesses[guesses]))
        self._drafting_expected += drafting / self._drafting_scale
        self._drafting_timed += min(draft_seconds / math.exp(self._state[0]), _OUTLIER * drafting)
        by_guesses = self._rising(remembered.by_guesses * np.exp([0.0, *self._state[1:]]))
        self.costs = replace(remembered.with_drafting_scaled(self._drafting_scale), by_guesses=by_guesses)

    def _filter(self, guesses: int, observed: float) -> None:
        entries = [0, guesses] if guesses else [0]
        self._covariance[0, 0] += _DRIFT**2
        shared = self._covariance[entries].sum(0)
        variance = shared[entries].sum() + _PASS_NOISE**2
        limit = _OUTLIER * math.sqrt(variance)
        self._state += shared / variance * max(-limit, min(limit, observed - self._state[entries].sum()))
        self._covariance -= np.outer(shared, shared) / variance
