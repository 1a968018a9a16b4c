"""The papers' formula, which assumes that every guess has the same, independent chance."""

from typing import NamedTuple

MOST_GUESSES = 50


def tokens_per_round(hit_rate: float, k: float) -> float:
    return k + 1 if hit_rate >= 1 else (1 - hit_rate ** (k + 1)) / (1 - hit_rate)


def speed_up(hit_rate: float, k: float, guess_cost: float = 0.0, pass_cost: float = 1.0) -> float:
    """The formula's speed-up.

    Costs are in single passes of the target; `pass_cost` is that of the pass over k + 1 tokens.
    """
    return tokens_per_round(hit_rate, k) / (k * guess_cost + pass_cost)


def operations(hit_rate: float, k: float, guess_share: float = 0.0) -> float:
    """The arithmetic done for each token, relative to plain decoding."""
    return (k * guess_share + k + 1) / tokens_per_round(hit_rate, k)


class Fit(NamedTuple):
    """A run's average round, to which the formula is fitted.

    Real guesses aren't independent, and real rounds differ in depth. So the formula gives only the curve's shape,
    which is stretched through three known points: none right, the run as it was, and all right.
    """

    hit_rate: float
    reach: tuple[float, ...]  # the share of the rounds that guessed to each depth
    positions: float  # that were guessed
    accepted: float
    own_tokens: float  # the correction or the bonus, which the text's last round may lack
    pass_cost: float  # in plain passes: below 1 only if a whole round was quicker than one

    def modelled_accepted(self, hit_rate: float) -> float:
        return sum(share * hit_rate**depth for depth, share in enumerate(self.reach, 1))

    def accepted_at(self, hit_rate: float) -> float:
        if hit_rate == self.hit_rate:
            return self.accepted
        wanted, measured, perfect = map(self.modelled_accepted, (hit_rate, self.hit_rate, 1))
        if hit_rate < self.hit_rate:
            return self.accepted * wanted / measured
        return self.accepted + (wanted - measured) / (perfect - measured) * (self.positions - self.accepted)


class Formula(NamedTuple):
    """What a round gains and costs on average, and so where guessing breaks even. Costs are in plain passes."""

    hit_rate: float
    guess_cost: float  # of drafting and checking one more position
    guesses: int
    block_cost: float = 0.0  # of a drafter's pass that makes all the guesses; `guess_cost` is then for checking alone
    most_guesses: int = MOST_GUESSES
    guessing_share: float = 1.0  # of the rounds. The others, as when a lookup finds no match, are plain passes
    fit: Fit | None = None  # it holds only for the run's own guesses

    def with_guesses(self, guesses: int) -> "Formula":
        return self._replace(guesses=guesses, fit=None)

    def tokens_at(self, hit_rate: float) -> float:
        if self.fit:
            return self.fit.own_tokens + self.fit.accepted_at(hit_rate)
        return 1 + self.guessing_share * (tokens_per_round(hit_rate, self.guesses) - 1)

    @property
    def tokens_per_round(self) -> float:
        return self.tokens_at(self.hit_rate)

    @property
    def round_cost(self) -> float:
        if self.fit:
            return self.fit.pass_cost + self.fit.reach[0] * self.block_cost + self.fit.positions * self.guess_cost
        guessing_cost = self.block_cost + self.guesses * self.guess_cost if self.guesses else 0.0
        return 1 + self.guessing_share * guessing_cost

    def speed_up_at(self, hit_rate: float) -> float:
        return self.tokens_at(hit_rate) / self.round_cost

    @property
    def speed_up(self) -> float:
        return self.speed_up_at(self.hit_rate)

    @property
    def survivors(self) -> list[float]:
        """The share of rounds that get past each guess, from the hit rate in whole percent, as it is shown."""
        return [self.guessing_share * round(self.hit_rate, 2) ** depth for depth in range(1, self.guesses + 1)]

    @property
    def break_even(self) -> float | None:
        """The hit rate for a speed-up of 1. None if even perfect guesses don't pay, and 0 if wrong ones do."""
        if self.speed_up_at(1) < 1:
            return None
        if self.speed_up_at(0) >= 1:
            return 0.0
        low, high = 0.0, 1.0
        for _ in range(30):
            middle = (low + high) / 2
            low, high = (middle, high) if self.speed_up_at(middle) < 1 else (low, middle)
        return high

    @property
    def break_even_cost(self) -> float:
        """What a guess may cost before guessing loses, if a block costs nothing."""
        return (tokens_per_round(self.hit_rate, self.guesses) - 1) / self.guesses

    @property
    def best_guesses(self) -> int:
        """The fewest guesses that reach the highest speed-up, to two decimals."""
        return max(range(self.most_guesses + 1), key=lambda guesses: round(self.with_guesses(guesses).speed_up, 2))
