"""Automatic k: guesses on while the tokens to be expected outweigh what the same time yields on average."""

import math
from collections.abc import Sequence

from draftscope.app.decoding.calibration import Calibration
from draftscope.app.decoding.cost_estimator import CostEstimator
from draftscope.app.decoding.depth import CLEAR_WIN, Costs, FixedDepth, RoundOutcome
from draftscope.app.decoding.growth import MAX_SIBLINGS, Growth, Outlook, Prices, stop_reason_words
from draftscope.app.decoding.nodes import guessed_before

_PRIOR_HIT_RATE = 0.75
_MEMORY = 0.9  # of the running averages, for each new observation
_DECAY = 0.004

_LEAST_LOSS_BUDGET = 1.0  # in passes
_GOOD_HIT_RATE = 0.9  # as on code and edits
_PASSES_RISKED = 16  # for each unit of speed-up that such text would give beyond a clear win
_AFFORDABLE_LOSS = 0.01  # in passes a token
_CAUTION = 0.5  # in standard deviations of the costs


class AutoDepth(FixedDepth):
    """Automatic k.

    Only a greedy run's own times correct the costs, so with the same remembered costs a seed gives the same text.
    """

    def __init__(self, costs: Costs, greedy: bool = True, branching: bool = False) -> None:
        super().__init__(len(costs.by_guesses) - 1)
        self._estimator = CostEstimator(costs)
        self._greedy = greedy
        self._outlook = Outlook(drawn=not greedy, siblings=MAX_SIBLINGS if branching else 1)
        self._growth: Growth | None = None  # this round's
        # For guesses that come ready-made, and for the spine of a tree of fixed shape.
        self._curve = Calibration(0.0, 1.0)
        self._hit_rate = _PRIOR_HIT_RATE
        self._tokens = costs.speed_up_at(_PRIOR_HIT_RATE)  # of an average round
        self._time = 1.0
        # The more there is to win, the more early misses are borne: one alone says little about the text.
        self._loss_budget = _LEAST_LOSS_BUDGET + _PASSES_RISKED * max(
            0.0, costs.speed_up_at(_GOOD_HIT_RATE) - CLEAR_WIN
        )
        self._narrow_at_first = not costs.clearly_pays_at(_PRIOR_HIT_RATE)  # so that noise can't lift the limit
        self._emitted = 0
        self._unread = 0  # tokens emitted while the drafter was disabled
        self._plan_next_round()

    def _plan_next_round(self) -> None:
        """Sets the costs that the next round goes by, and whether guessing is disabled in it.

        Where only an unusually good drafter can pay, doubts count against guessing, and a budget bounds losses.
        """
        estimator = self._estimator
        self.costs = estimator.costs
        self._disabled_reason = ""
        narrow = not estimator.costs.clearly_pays_at(_PRIOR_HIT_RATE)
        budget_left = self._loss_budget + self._emitted * (1 + _AFFORDABLE_LOSS) - estimator.spent
        if (narrow or self._narrow_at_first) and budget_left < self._unread * estimator.costs.reading:
            self._disabled_reason = "guessing hasn't made up for its cost so far, and wide passes are expensive here"
        elif narrow and self._greedy and self._rate < CLEAR_WIN and estimator.lacks_single_passes:
            self._disabled_reason = "guessing gains so little here that a plain pass is timed to compare"
        if narrow:
            self.costs = estimator.upper_bound(_CAUTION)

    @property
    def _rate(self) -> float:
        return max(1.0, self._tokens / self._time)

    def stop_reason(self, confidences: Sequence[float], upcoming: float | None) -> str | None:
        count = len(confidences)
        costs = self.costs
        rate = self._rate
        if not count and self._disabled_reason:
            return self._disabled_reason

        def price(more: int) -> float:
            drafting = costs.drafting(count + more) - costs.drafting(count)
            return drafting + costs.by_guesses[count + more] - costs.by_guesses[count]

        each = self._hit_rate if upcoming is None else self._curve.chance(upcoming)
        first = math.prod(map(self._curve.chance, confidences)) * each
        gain = 0.0
        # A wider pass gets more expensive in steps, so a step may pay only with several guesses behind it.
        for more in range(1, self.k - count + 1):
            gain += first * each ** (more - 1)
            if gain >= rate * price(more):
                return None
        return stop_reason_words(count, first, price(1))

    def new_growth(self, max_depth: int) -> Growth | None:
        if self._disabled_reason:
            return None  # the drafter then asks, and hears the reason
        costs = self.costs
        rate = self._rate
        passes = [rate * cost for cost in costs.by_guesses]
        prices = Prices(passes, rate * costs.drafting(1), rate * costs.guess, rate * costs.extra_row, rate)
        self._growth = Growth(self._outlook, prices, max_depth)
        return self._growth

    def observe(self, outcome: RoundOutcome) -> None:
        growth = self._growth
        self._growth = None
        if growth:
            self._outlook.learn(growth.root, outcome.emitted)
            steps = growth.steps
            extra_rows = growth.rows - growth.steps
        else:
            self._learn_from_verdicts(outcome)
            steps = max(map(len, guessed_before(outcome.guesses)))
            extra_rows = 0
        guesses = min(len(outcome.guesses), self.k)
        tokens = len(outcome.emitted)
        drafting = self.costs.drafting(steps, extra_rows, self._unread)
        self._unread = 0 if steps else self._unread + tokens
        self._emitted += tokens
        self._tokens += (1 - _MEMORY) * (tokens - self._tokens)
        self._time += (1 - _MEMORY) * (drafting + self._estimator.costs.by_guesses[guesses] - self._time)
        self._estimator.record(guesses, drafting)
        if self._greedy and len(outcome.guesses) <= self.k:
            self._estimator.correct(guesses, outcome.check_seconds, drafting, outcome.draft_seconds)
        self._plan_next_round()

    def _learn_from_verdicts(self, outcome: RoundOutcome) -> None:
        for verdict in outcome.verdicts:
            self._curve.learn(outcome.guesses[verdict.guess].confidence, verdict.accepted)
            self._hit_rate += (1 - _MEMORY) * (float(verdict.accepted) - self._hit_rate)
        if not outcome.verdicts:
            self._curve.decay()
            self._hit_rate += _DECAY * (_PRIOR_HIT_RATE - self._hit_rate)
