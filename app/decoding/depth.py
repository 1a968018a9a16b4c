"""How deep a round guesses: a fixed k, or as deep as pays."""

import math
import operator
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from app.decoding.nodes import Node
from app.trace.events import Verdict

AUTO_MAX_K = 15

_PRIOR_HIT_RATE = 0.75
_MEMORY = 0.93  # of the running averages, for each new observation
_BIAS_STEP = 0.25
_FORGIVENESS = 0.004  # slow, so that retrying a hopeless drafter costs a few percent at most

# A drafter's confidences fall into two heaps: it is all but certain, or it is unsure.
_SURE, _TYPICAL_SURE = 0.7, 0.98
_PRIOR_SURE_SHARE = 0.85
_CURIOSITY = 0.05  # how fast that share returns to its prior while nothing is guessed

_CLEAR_WIN = 1.3  # measured costs can be a quarter off
_FIRST_CREDIT = 1.0  # in passes
_AFFORDABLE_LOSS = 0.02  # in passes a token
_READING_COST = 0.2  # in guesses, for each token that a drafter has to catch up on


class FixedDepth:
    def __init__(self, k: int) -> None:
        self.k = k

    def objection(self, confidences: Sequence[float], upcoming: float | None) -> str | None:
        """Why not to guess once more, if there is a reason. `upcoming` is that guess's confidence, if known."""
        return None

    def worth_a_look(self, confidences: Sequence[float]) -> bool:
        """Whether to guess once more despite an objection, given that an unsure guess can still be left out."""
        return False

    def worth_checking(self, confidences: Sequence[float]) -> int:
        """How many of a chain's guesses, now that they are made."""
        return len(confidences)

    def observe(self, nodes: Sequence[Node], verdicts: Sequence[Verdict]) -> None:
        pass


@dataclass(frozen=True)
class Costs:
    """In single passes of the target."""

    guess: float
    by_guesses: Sequence[float]  # a pass that checks 0, 1, 2... guesses

    def clearly_pays_at(self, hit_rate: float) -> bool:
        """With any fixed k."""
        tokens = accumulate(hit_rate**depth for depth in range(len(self.by_guesses)))
        rounds = enumerate(zip(tokens, self.by_guesses, strict=True))
        return any(won > _CLEAR_WIN * (count * self.guess + cost) for count, (won, cost) in rounds if count)


class _Credit:
    """Where only an unusually good drafter can pay, this bounds what trying may lose against plain decoding."""

    def __init__(self, costs: Costs) -> None:
        self._guess_cost = costs.guess
        self._passes = math.inf if costs.clearly_pays_at(_PRIOR_HIT_RATE) else _FIRST_CREDIT
        self._catching_up = 0.0  # what the drafter's next guess costs on top, for the tokens that it sat out

    @property
    def is_spent(self) -> bool:
        return self._passes < self._catching_up

    def record(self, tokens: int, spent: float, guessed: bool) -> None:
        self._passes += tokens * (1 + _AFFORDABLE_LOSS) - spent - (self._catching_up if guessed else 0.0)
        self._catching_up = 0.0 if guessed else self._catching_up + _READING_COST * self._guess_cost


class AutoDepth(FixedDepth):
    """Guesses on while the tokens to be expected outweigh what the same time yields on average.

    It reads no clock, so with the same remembered costs a seed gives the same run.
    """

    def __init__(self, costs: Costs) -> None:
        super().__init__(len(costs.by_guesses) - 1)
        self._costs, self._credit = costs, _Credit(costs)
        self._bias = 0.0  # in log-odds: how far the drafter underrates itself
        self._hit_rate, self._sure_share = _PRIOR_HIT_RATE, _PRIOR_SURE_SHARE
        self._tokens, self._time = 1.3, 1.0
        self._left_out = 0  # this round's guesses that were made and not checked

    @property
    def _rate(self) -> float:
        return max(1.0, self._tokens / self._time)

    def _chance(self, confidence: float) -> float:
        odds = confidence / max(1e-3, 1 - confidence) * math.exp(self._bias)
        return odds / (1 + odds)

    def objection(self, confidences: Sequence[float], upcoming: float | None) -> str | None:
        count, costs, rate = len(confidences), self._costs, self._rate
        if not count and self._credit.is_spent:
            return "guessing hasn't made up for its cost so far, and wide passes are dear here"
        each = self._hit_rate if upcoming is None else self._chance(upcoming)
        first = math.prod(map(self._chance, confidences)) * each
        gain = 0.0
        # A wider pass gets dearer in steps, so a step may pay only with several guesses behind it.
        for more in range(1, self.k - count + 1):
            gain += first * each ** (more - 1)
            if gain >= rate * (more * costs.guess + costs.by_guesses[count + more] - costs.by_guesses[count]):
                return None
        price = costs.guess + costs.by_guesses[count + 1] - costs.by_guesses[count]
        which = "another guess" if count else "a guess"
        return f"{which} had a {first:.0%} chance to count, and would have cost {price:.0%} of a pass"

    def _profits(self, confidences: Sequence[float]) -> list[float]:
        """Of checking none, one, two... of these guesses: the tokens to be expected, less the pass's worth."""
        gains, rate = accumulate(accumulate(map(self._chance, confidences), operator.mul), initial=0.0), self._rate
        return [gain - rate * cost for gain, cost in zip(gains, self._costs.by_guesses, strict=False)]

    def worth_a_look(self, confidences: Sequence[float]) -> bool:
        """Weighs guessing on up to the first unsure guess, and then checking only as many as pay."""
        count = len(confidences)
        if not count and self._credit.is_spent:
            return False
        profits = self._profits([*confidences, *[_TYPICAL_SURE] * (self.k - count)])
        best, price = max(profits[: count + 1]), self._rate * self._costs.guess
        still_sure, expected = 1.0, 0.0
        for profit in profits[count + 1 :]:
            expected += still_sure * (self._sure_share * max(0.0, profit - best) - price)
            if expected > 0:
                return True
            still_sure, best = still_sure * self._sure_share, max(best, profit)
        return False

    def worth_checking(self, confidences: Sequence[float]) -> int:
        for confidence in confidences:
            self._sure_share += (1 - _MEMORY) * ((confidence >= _SURE) - self._sure_share)
            if confidence < _SURE:
                break
        profits = self._profits(confidences)
        count = profits.index(max(profits))
        self._left_out = len(confidences) - count
        return count

    def observe(self, nodes: Sequence[Node], verdicts: Sequence[Verdict]) -> None:
        for verdict in verdicts:
            self._bias += _BIAS_STEP * (verdict.accepted - self._chance(nodes[verdict.guess].confidence))
            self._hit_rate += (1 - _MEMORY) * (verdict.accepted - self._hit_rate)
        made, self._left_out = len(nodes) + self._left_out, 0
        if not made:
            self._sure_share += _CURIOSITY * (_PRIOR_SURE_SHARE - self._sure_share)
        if not verdicts:  # with nothing learnt, drift back towards trying again
            self._bias *= 1 - _FORGIVENESS
            self._hit_rate += _FORGIVENESS * (_PRIOR_HIT_RATE - self._hit_rate)
        spent = made * self._costs.guess + self._costs.by_guesses[min(len(nodes), self.k)]
        tokens = 1 + sum(verdict.accepted for verdict in verdicts)
        self._credit.record(tokens, spent, made > 0)
        self._tokens += (1 - _MEMORY) * (tokens - self._tokens)
        self._time += (1 - _MEMORY) * (spent - self._time)


class Budget:
    """One round's allowance of guesses. Drafters ask it before each one."""

    def __init__(self, policy: FixedDepth, room: int, end_tokens: Container[int]) -> None:
        self._policy, self.end_tokens = policy, end_tokens
        self.room = room
        self.limit = min(policy.k, room)
        self.note = ""  # why guessing stopped early

    def _has_room(self, chain: Sequence[Node]) -> bool:
        return len(chain) < self.limit and not (chain and chain[-1].token in self.end_tokens)

    def allows(self, chain: Sequence[Node], upcoming: float | None = None) -> bool:
        if not self._has_room(chain):
            return False
        self.note = self._policy.objection([node.confidence for node in chain], upcoming) or ""
        return not self.note

    def allows_a_look(self, chain: Sequence[Node]) -> bool:
        """In place of `allows`, for a chain that will be `trimmed`."""
        if self.allows(chain):
            return True
        if self._has_room(chain) and self._policy.worth_a_look([node.confidence for node in chain]):
            self.note = ""
            return True
        return False

    def trimmed(self, chain: list[Node]) -> list[Node]:
        """Without the last guesses if they turned out too unlikely to pay for a wider pass.

        Only for picked guesses: to leave out a drawn one by its q would change what the rest were drawn from.
        """
        count = self._policy.worth_checking([node.confidence for node in chain])
        if count < len(chain):
            sure = f"{chain[count].confidence:.0%}"
            self.note = f"the drafter was {sure} sure of its next guess, which wouldn't have paid for a wider pass"
        return chain[:count]

    def take(self, candidates: Iterable[Node]) -> list[Node]:
        """As much of a ready-made chain as is allowed."""
        chain: list[Node] = []
        for node in candidates:
            if not self.allows(chain, node.confidence):
                break
            chain.append(node)
        return chain
