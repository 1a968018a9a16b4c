"""The papers' formula, which assumes that every guess has the same, independent chance."""


def tokens_per_round(hit_rate: float, k: float) -> float:
    return k + 1 if hit_rate >= 1 else (1 - hit_rate ** (k + 1)) / (1 - hit_rate)


def speed_up(hit_rate: float, k: float, guess_cost: float = 0.0, pass_cost: float = 1.0) -> float:
    """Costs are in single passes of the target; `pass_cost` is that of the pass over k + 1 tokens."""
    return tokens_per_round(hit_rate, k) / (k * guess_cost + pass_cost)


def operations(hit_rate: float, k: float, guess_share: float = 0.0) -> float:
    """The arithmetic done for each token, relative to plain decoding."""
    return (k * guess_share + k + 1) / tokens_per_round(hit_rate, k)


def break_even_hit_rate(k: float, round_cost: float) -> float | None:
    """The hit rate at which a round of this cost just pays. None if even perfect guesses wouldn't."""
    if round_cost > k + 1:
        return None
    low, high = 0.0, 1.0
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if tokens_per_round(middle, k) < round_cost else (low, middle)
    return high
