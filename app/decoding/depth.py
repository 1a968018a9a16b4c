"""How much a round may guess: a fixed k, and the allowance that drafters ask. Automatic k is in `automatic.py`."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from draftscope.app.decoding.growth import Growth
from draftscope.app.decoding.nodes import Node
from draftscope.app.trace.events import Verdict

AUTO_MAX_K = 15

CLEAR_WIN = 1.3  # measured costs can be a quarter off

_UNSURE = "the drafter was unsure"


class RoundOutcome(NamedTuple):
    """What a round guessed, won and cost."""

    guesses: Sequence[Node]
    verdicts: Sequence[Verdict]
    emitted: Sequence[int]
    draft_seconds: float = 0.0
    check_seconds: float = 0.0  # the pass, the verdicts and the rollback


@dataclass(frozen=True)
class Costs:
    """What guessing and checking cost, in single passes of the target."""

    guess: float  # a step of the drafter; next to nothing for one that makes all its guesses in its first
    by_guesses: Sequence[float]  # a pass that checks 0, 1, 2... guesses
    opening: float = 0.0  # what a round's first step costs on top
    extra_row: float = 0.0  # each further branch in a step
    reading: float = 0.0  # each token that the drafter has to catch up on

    def drafting(self, steps: int, extra_rows: int = 0, unread: int = 0) -> float:
        return self.opening + steps * self.guess + extra_rows * self.extra_row + unread * self.reading if steps else 0.0

    def with_drafting_scaled(self, scale: float) -> "Costs":
        opening = scale * self.opening
        extra_row = scale * self.extra_row
        reading = scale * self.reading
        return Costs(scale * self.guess, self.by_guesses, opening, extra_row, reading)

    def speed_up_at(self, hit_rate: float) -> float:
        """The speed-up at this hit rate with the best fixed k, which may be 0."""
        tokens = accumulate(hit_rate**depth for depth in range(len(self.by_guesses)))
        rounds = enumerate(zip(tokens, self.by_guesses, strict=True))
        return max(won / (self.drafting(count) + cost) for count, (won, cost) in rounds)

    def clearly_pays_at(self, hit_rate: float) -> bool:
        return self.speed_up_at(hit_rate) > CLEAR_WIN


class FixedDepth:
    """The policy of up to k guesses a round, for as long as the drafter's confidence is at least `p_min`."""

    def __init__(self, k: int, p_min: float = 0.0) -> None:
        self.k = k
        self.p_min = p_min

    def stop_reason(self, confidences: Sequence[float], upcoming: float | None) -> str | None:
        """Why not to guess once more, if there is a reason. `upcoming` is that guess's confidence, if known."""
        latest = [*confidences[-1:], *([] if upcoming is None else [upcoming])]
        return _UNSURE if min(latest, default=1) < self.p_min else None

    def new_growth(self, max_depth: int) -> Growth | None:
        """A `Growth` that chooses this round's guesses by the drafter's probabilities, if the policy wants one."""
        return None

    def observe(self, outcome: RoundOutcome) -> None:
        pass


class Budget:
    """One round's allowance of guesses. Drafters ask it before each one."""

    def __init__(self, policy: FixedDepth, room: int, end_tokens: Container[int]) -> None:
        self._policy = policy
        self.end_tokens = end_tokens
        self.room = room
        self.limit = min(policy.k, room)
        self.note = ""  # why guessing stopped early

    def allows(self, chain: Sequence[Node], upcoming: float | None = None) -> bool:
        if len(chain) >= self.limit or (chain and chain[-1].token in self.end_tokens):
            return False
        self.note = self._policy.stop_reason([node.confidence for node in chain], upcoming) or ""
        return not self.note

    def worth_checking(self, chain: list[Node]) -> list[Node]:
        """The chain less the unsure guess that ended it, as in llama.cpp.

        Withholding a drawn guess would bias the text, so that stays.
        """
        last = chain[-1]
        if last.drawn or last.confidence >= self._policy.p_min:
            return chain
        self.note = _UNSURE
        return chain[:-1]

    def new_growth(self) -> Growth | None:
        return self._policy.new_growth(self.limit) if self.limit > 0 else None

    def take(self, candidates: Iterable[Node]) -> list[Node]:
        """As much of a ready-made chain as is allowed."""
        chain: list[Node] = []
        for node in candidates:
            if not self.allows(chain, node.confidence):
                break
            chain.append(node)
        return chain
