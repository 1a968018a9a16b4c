"""Sizes one round's guesses by cost: which candidates the drafter goes on from, and which the target checks.

A candidate's reach is the chance that it and all its ancestors are accepted, so a tree's reaches add up to the
guesses that it can be expected to win. The best tree of each size is that of the highest reaches, and the best size
is the one that wins most beyond the price of its pass.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter, sub
from typing import NamedTuple

from draftscope.app.decoding.calibration import Calibration, first_curves

MAX_SIBLINGS = 4

_MAX_ROWS = 4  # in one step of the drafter
_NEGLIGIBLE = 0.01  # as a reach
_MEMORY = 0.95  # of the running averages, for each new observation
_DECAY = 0.05  # how fast they return to their priors while nothing is guessed

# A drafter's distributions fall into two clusters: it is all but certain, or it is unsure.
_SURE = 0.7
_TYPICAL_SURE = (0.95,)
_TYPICAL_UNSURE = (0.43, 0.17, 0.08)
_PRIOR_SURE_SHARES = (0.55, 0.8)  # after an unsure position, and after a sure one


class Prices(NamedTuple):
    """The costs of a round's parts in tokens: what the same time yields on average."""

    passes: Sequence[float]  # the target's, by the number of guesses
    first_step: float  # of the drafter
    step: float
    extra_row: float  # in a step
    single_pass: float


@dataclass(slots=True, eq=False)
class Candidate:
    """The likeliest token after its parent or a less likely one; when sampling, the first draw or a later."""

    parent: "Candidate | None"
    rank: int
    confidence: float  # the drafter's, given that the elder siblings are wrong
    reach: float
    depth: int
    after_sure: bool  # whether the drafter was sure at this position
    token: int | None = None
    closed: bool = False  # nothing more can grow from it
    children: Sequence["Candidate"] = ()


class Outlook:
    """What a run has learnt about its drafter."""

    def __init__(self, drawn: bool, siblings: int) -> None:
        self.drawn = drawn
        self.siblings = siblings
        self.curves: tuple[Calibration, Calibration] = first_curves(drawn)
        self.sure_shares = list(_PRIOR_SURE_SHARES)

    def _curve(self, rank: int) -> Calibration:
        first, further = self.curves
        return further if rank else first

    def chances(self, probabilities: Sequence[float]) -> list[tuple[float, float]]:
        """The confidence of each of the drafter's best tokens at a position, and its chance to be the one."""
        siblings: list[tuple[float, float]] = []
        mass = 1.0
        undecided = 1.0
        chance = 1.0
        for rank, probability in enumerate(probabilities[: self.siblings]):
            confidence = probability / max(mass, probability)
            chance = min(chance, undecided * self._curve(rank).chance(confidence))
            siblings.append((confidence, chance))
            mass = mass - probability
            undecided = undecided - chance
        return siblings

    def learn(self, root: Candidate, emitted: Sequence[int]) -> None:
        """Learns from a round's emitted tokens, which judge even a guess that was left out of the pass."""
        if not root.children:
            self.sure_shares = [
                share + _DECAY * (prior - share)
                for share, prior in zip(self.sure_shares, _PRIOR_SURE_SHARES, strict=True)
            ]
            for curve in self.curves:
                curve.decay()
        parent = root
        for token in emitted:
            if parent.children:
                share = self.sure_shares[parent.after_sure]
                self.sure_shares[parent.after_sure] += (1 - _MEMORY) * (float(parent.children[0].after_sure) - share)
            for child in parent.children:
                if child.token is not None:
                    self._curve(child.rank).learn(child.confidence, child.token == token)
                if child.token == token:
                    parent = child
                    break
            else:
                return


class Growth:
    """One round's tree of candidates, as it grows.

    When sampling, a candidate is drawn only once it has a place in the pass, and then keeps that place.
    To leave out a guess for what was drawn would change the distribution that the other guesses stand for.
    """

    def __init__(self, outlook: Outlook, prices: Prices, max_depth: int) -> None:
        self._outlook = outlook
        self._prices = prices
        self._max_depth = max_depth
        self.siblings = outlook.siblings
        self.root = Candidate(None, 0, 1.0, 1.0, 0, after_sure=True)
        self.steps = 0  # the drafter's so far
        self.rows = 0
        self._made: list[Candidate] = []  # parents and elder siblings first
        self._bound: list[Candidate] = []  # drawn already
        self._free: list[Candidate] = []  # the others, by reach
        self._sure = outlook.chances(_TYPICAL_SURE)[0][1]
        self._unsure = [chance for _, chance in outlook.chances(_TYPICAL_UNSURE)]

    def add_children(self, parent: Candidate, probabilities: Sequence[float]) -> Sequence[Candidate]:
        """Makes candidates of the drafter's highest probabilities after this one, none of them 0."""
        depth = parent.depth + 1
        sure = probabilities[0] >= _SURE
        parent.children = [
            Candidate(parent, rank, confidence, parent.reach * chance, depth, sure, closed=depth >= self._max_depth)
            for rank, (confidence, chance) in enumerate(self._outlook.chances(probabilities))
        ]
        self._made += parent.children
        # Nothing outranks its parent or an elder sibling, and the sort is stable, so those always come first.
        self._free = sorted([*self._free, *parent.children], key=attrgetter("reach"), reverse=True)
        return parent.children

    def _profits(self, imagined: Sequence[float] = ()) -> list[float]:
        """The profits of checking none, one, two... of the free candidates and of imagined ones with these reaches."""
        passes = self._prices.passes[len(self._bound) :]
        reaches = [candidate.reach for candidate in self._free[: len(passes)]]
        return list(map(sub, accumulate(sorted([*reaches, *imagined], reverse=True), initial=0.0), passes))

    def _worth_a_step(self, lead: Candidate, price: float) -> bool:
        """Weighs guessing on from here up to the first unsure position, and then checking only what pays.

        A wider pass gets more expensive in steps, so a guess may pay only with several more behind it.
        """
        best = max(self._profits())
        expected = 0.0
        still_sure = 1.0
        reach = lead.reach
        share = self._outlook.sure_shares[lead.after_sure]
        chain = list[float]()
        for _ in range(lead.depth, self._max_depth):
            if_unsure = max(self._profits([*chain, *(reach * chance for chance in self._unsure)]))
            reach *= self._sure
            chain.append(reach)
            if_sure = max(self._profits(chain))
            expected += still_sure * (share * if_sure + (1 - share) * if_unsure - best - price)
            if expected > 0:
                return True
            still_sure *= share
            if still_sure * reach < _NEGLIGIBLE:
                break
            best = if_sure
            share = self._outlook.sure_shares[True]
            price = self._prices.step
        return False

    def _rows(self, lead: Candidate, others: Sequence[Candidate]) -> list[Candidate]:
        """The candidates of one step. It reads the drafter's weights once, so others can go along for little."""
        rows = [lead]
        imagined = [lead.reach * self._sure * self._outlook.sure_shares[lead.after_sure]]
        for other in others:
            share = self._outlook.sure_shares[other.after_sure]
            child = other.reach * self._sure
            gain = share * (max(self._profits([*imagined, child])) - max(self._profits(imagined)))
            if gain <= self._prices.extra_row:
                break
            rows.append(other)
            imagined.append(child * share)
        return rows

    def next_rows(self) -> list[Candidate]:
        """The candidates that the drafter should go on from in one step; none once that wouldn't pay."""
        prices = self._prices
        room = len(prices.passes) - 1 - len(self._bound)
        ranked = sorted([self.root, *self._bound, *self._free[:room]], key=attrgetter("reach"), reverse=True)
        growing = [candidate for candidate in ranked if not candidate.closed]
        if not (growing and self._worth_a_step(growing[0], prices.step if self.steps else prices.first_step)):
            return []
        rows = self._rows(growing[0], growing[1:_MAX_ROWS])
        self.steps += 1
        self.rows += len(rows)
        for row in rows:
            row.closed = True
            if self._outlook.drawn and row in self._free:
                self._bind(row)
        return rows

    def _bind(self, candidate: Candidate) -> None:
        assert candidate.parent is not None
        elders = [each for each in candidate.parent.children[: candidate.rank + 1] if each in self._free]
        self._bound += elders
        self._free = [each for each in self._free if each not in elders]

    def chosen(self) -> tuple[list[Candidate], str]:
        """What the target should check, parents and elder siblings first, and why no more."""
        profits = self._profits()
        count = profits.index(max(profits))
        kept = {*self._bound, *self._free[:count]}
        return [candidate for candidate in self._made if candidate in kept], self._why(len(kept), self._free[count:])

    def _why(self, count: int, left_out: Sequence[Candidate]) -> str:
        prices = self._prices
        if count + 1 >= len(prices.passes):
            return ""
        share = self._outlook.sure_shares[True]
        unmade = [each.reach for each in self._made if not (each.closed or each in left_out)] if self._made else [1.0]
        unmade_chance = max(unmade, default=0.0) * (share * self._sure + (1 - share) * self._unsure[0])
        chance = left_out[0].reach if left_out else -math.inf
        price = prices.passes[count + 1] - prices.passes[count]
        if unmade and unmade_chance > chance:
            chance = unmade_chance
            price = price + (prices.step if self._made else prices.first_step)
        elif any(each.depth >= self._max_depth and each not in left_out for each in self._made) or not left_out:
            return ""
        return stop_reason_words(count, chance, price / prices.single_pass)


def stop_reason_words(guesses: int, chance: float, passes: float) -> str:
    which = "another guess" if guesses else "a guess"
    return f"{which} had a {chance:.0%} chance to count, and would have cost {passes:.0%} of a pass"
