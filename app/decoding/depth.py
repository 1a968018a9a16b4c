"""How deep a round guesses: a fixed k, or as deep as pays."""

import math
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

from app.decoding.nodes import Node
from app.trace.events import Verdict

AUTO_MAX_K = 15

_PRIOR_HIT_RATE = 0.75
_MEMORY = 0.93  # of the running averages, for each new observation
_BIAS_STEP = 0.25
_FORGIVENESS = 0.004  # slow, so that retrying a hopeless drafter costs a few percent at most


class FixedDepth:
    def __init__(self, k: int) -> None:
        self.k = k

    def objection(self, confidences: Sequence[float], upcoming: float | None) -> str | None:
        """Why not to guess once more, if there is a reason. `upcoming` is that guess's confidence, if known."""
        return None

    def observe(self, nodes: Sequence[Node], verdicts: Sequence[Verdict]) -> None:
        pass


@dataclass(frozen=True)
class Costs:
    """In single passes of the target."""

    guess: float
    by_guesses: Sequence[float]  # a pass that checks 0, 1, 2... guesses


class AutoDepth(FixedDepth):
    """Guesses on while the tokens to be expected outweigh what the same time yields on average.

    It reads no clock, so with the same remembered costs a seed gives the same run.
    """

    def __init__(self, costs: Costs) -> None:
        super().__init__(len(costs.by_guesses) - 1)
        self._costs = costs
        self._bias = 0.0  # in log-odds: how far the drafter underrates itself
        self._hit_rate = _PRIOR_HIT_RATE
        self._tokens, self._time = 1.3, 1.0

    def _chance(self, confidence: float) -> float:
        odds = confidence / max(1e-3, 1 - confidence) * math.exp(self._bias)
        return odds / (1 + odds)

    def objection(self, confidences: Sequence[float], upcoming: float | None) -> str | None:
        count, costs = len(confidences), self._costs
        each = self._hit_rate if upcoming is None else self._chance(upcoming)
        first = math.prod(map(self._chance, confidences)) * each
        rate = max(1.0, self._tokens / self._time)
        gain = 0.0
        # A wider pass gets dearer in steps, so a step may pay only with several guesses behind it.
        for more in range(1, self.k - count + 1):
            gain += first * each ** (more - 1)
            if gain >= rate * (more * costs.guess + costs.by_guesses[count + more] - costs.by_guesses[count]):
                return None
        price = costs.guess + costs.by_guesses[count + 1] - costs.by_guesses[count]
        which = "another guess" if count else "a guess"
        return f"{which} had a {first:.0%} chance to count, and would have cost {price:.0%} of a pass"

    def observe(self, nodes: Sequence[Node], verdicts: Sequence[Verdict]) -> None:
        for verdict in verdicts:
            self._bias += _BIAS_STEP * (verdict.accepted - self._chance(nodes[verdict.guess].confidence))
            self._hit_rate += (1 - _MEMORY) * (verdict.accepted - self._hit_rate)
        if not verdicts:  # with nothing learnt, drift back towards trying again
            self._bias *= 1 - _FORGIVENESS
            self._hit_rate += _FORGIVENESS * (_PRIOR_HIT_RATE - self._hit_rate)
        spent = len(nodes) * self._costs.guess + self._costs.by_guesses[min(len(nodes), self.k)]
        self._tokens += (1 - _MEMORY) * (1 + sum(verdict.accepted for verdict in verdicts) - self._tokens)
        self._time += (1 - _MEMORY) * (spent - self._time)


class Budget:
    """One round's allowance of guesses. Drafters ask it before each one."""

    def __init__(self, policy: FixedDepth, room: int, end_tokens: Container[int]) -> None:
        self._policy, self.end_tokens = policy, end_tokens
        self.room = room
        self.limit = min(policy.k, room)
        self.note = ""  # why guessing stopped early

    def allows(self, chain: Sequence[Node], upcoming: float | None = None) -> bool:
        if len(chain) >= self.limit or (chain and chain[-1].token in self.end_tokens):
            return False
        self.note = self._policy.objection([node.confidence for node in chain], upcoming) or ""
        return not self.note

    def take(self, candidates: Iterable[Node]) -> list[Node]:
        """As much of a ready-made chain as is allowed."""
        chain: list[Node] = []
        for node in candidates:
            if not self.allows(chain, node.confidence):
                break
            chain.append(node)
        return chain
