"""The papers' formula, which assumes that every guess has the same, independent chance.

    speed-up = (1 - a^(k+1)) / (1 - a)  /  (k c + w(k+1))

Here a is the hit rate, c the cost of a guess, and w(n) that of a pass over n tokens. Costs are in plain passes.
"""

from typing import NamedTuple

MOST_GUESSES = 50
MOST_GUESS_COST = 1.5
MOST_BLOCK_COST = 3.0
SMALLEST_GAIN = 1.03  # a smaller speed-up is within the noise of a quiet machine
WORTHWHILE = 1.05  # a gain that advice may promise


def tokens_per_round(hit_rate: float, k: float) -> float:
    return k + 1 if hit_rate >= 1 else (1 - hit_rate ** (k + 1)) / (1 - hit_rate)


def speed_up(hit_rate: float, k: float, guess_cost: float = 0.0, pass_cost: float = 1.0) -> float:
    """The formula's speed-up. `pass_cost` is w(k + 1)."""
    return tokens_per_round(hit_rate, k) / (k * guess_cost + pass_cost)


def linear_pass_costs(each: float) -> tuple[float, ...]:
    """The values of w for a machine on which each further token adds the same to a pass."""
    return tuple(1 + each * guesses for guesses in range(MOST_GUESSES + 1))


class Quotient(NamedTuple):
    """A round's tokens over its cost. Both have two decimals, so that a reader who divides them gets the speed-up."""

    tokens: float
    cost: float

    @classmethod
    def of(cls, tokens: float, cost: float) -> "Quotient":
        return cls(round(tokens, 2), round(cost, 2))

    @property
    def speed_up(self) -> float:
        return round(self.tokens / self.cost, 2)


class Formula(NamedTuple):
    """What a round gains and costs on average, and so where guessing breaks even."""

    hit_rate: float
    guess_cost: float
    guesses: int
    pass_costs: tuple[float, ...] = linear_pass_costs(0)  # w(1), w(2) and so on
    block_cost: float = 0.0  # of a drafter's one pass that makes all the guesses
    most_guesses: int = MOST_GUESSES
    guessing_share: float = 1.0  # of the rounds. The others, as when a lookup finds no match, are plain passes

    def with_guesses(self, guesses: int) -> "Formula":
        return self._replace(guesses=guesses)

    def with_hit_rate(self, hit_rate: float) -> "Formula":
        return self._replace(hit_rate=hit_rate)

    @property
    def pass_cost(self) -> float:
        return self.pass_costs[self.guesses]

    @property
    def guessing_round(self) -> Quotient:
        cost = self.block_cost + self.guesses * self.guess_cost + self.pass_cost if self.guesses else 1.0
        return Quotient.of(tokens_per_round(self.hit_rate, self.guesses), cost)

    @property
    def mean_round(self) -> Quotient:
        """The average of the rounds that guess and those that don't."""
        tokens, cost = self.guessing_round
        return Quotient.of(1 + self.guessing_share * (tokens - 1), 1 + self.guessing_share * (cost - 1))

    @property
    def speed_up(self) -> float:
        return self.mean_round.speed_up

    @property
    def survivors(self) -> list[float]:
        """Of the rounds that guess, the share that gets past each guess."""
        return [self.hit_rate**depth for depth in range(1, self.guesses + 1)]

    @property
    def break_even(self) -> float | None:
        """The hit rate for a speed-up of 1. None if even perfect guesses don't pay, and 0 if rejected ones do."""
        cost = self.guessing_round.cost
        if cost > self.guesses + 1:
            return None
        if cost <= 1:
            return 0.0
        low, high = 0.0, 1.0
        for _ in range(20):
            middle = (low + high) / 2
            low, high = (middle, high) if tokens_per_round(middle, self.guesses) < cost else (low, middle)
        return high

    @property
    def break_even_cost(self) -> float:
        """What a guess may cost before guessing loses, if a block costs nothing."""
        return max(0.0, self.guessing_round.tokens - self.pass_cost) / self.guesses

    @property
    def best_guesses(self) -> int:
        """The fewest guesses that reach the highest speed-up."""
        return max(range(self.most_guesses + 1), key=lambda guesses: self.with_guesses(guesses).speed_up)
