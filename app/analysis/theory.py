"""The papers' formula, which assumes that every guess has the same, independent chance."""

from collections.abc import Callable


def tokens_per_round(hit_rate: float, k: float) -> float:
    return k + 1 if hit_rate >= 1 else (1 - hit_rate ** (k + 1)) / (1 - hit_rate)


def speed_up(hit_rate: float, k: float, guess_cost: float = 0.0, pass_cost: float = 1.0) -> float:
    """Costs are in single passes of the target; `pass_cost` is that of the pass over k + 1 tokens."""
    return tokens_per_round(hit_rate, k) / (k * guess_cost + pass_cost)


def best_k(hit_rate: float, guess_cost: float, most: int, block_cost: float = 0.0) -> int:
    """The fewest guesses that reach the highest speed-up, to two decimals. A round that guesses pays for a block."""
    return max(range(most + 1), key=lambda k: round(speed_up(hit_rate, k, guess_cost, 1 + block_cost * (k > 0)), 2))


def operations(hit_rate: float, k: float, guess_share: float = 0.0) -> float:
    """The arithmetic done for each token, relative to plain decoding."""
    return (k * guess_share + k + 1) / tokens_per_round(hit_rate, k)


def lowest_paying_hit_rate(speed_up_at: Callable[[float], float]) -> float | None:
    """Where a rising speed-up reaches 1. None if even perfect guesses don't pay, and 0 if wrong ones do."""
    if speed_up_at(1) < 1:
        return None
    if speed_up_at(0) >= 1:
        return 0.0
    low, high = 0.0, 1.0
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if speed_up_at(middle) < 1 else (low, middle)
    return high
