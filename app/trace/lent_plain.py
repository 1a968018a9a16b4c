"""A plain speed that a server's run didn't time for itself. It is never stored with the run."""

from typing import Literal, NamedTuple


class LentPlain(NamedTuple):
    tokens_per_s: float
    source: Literal["same prompt", "other replies", "own passes"]
    counted: int  # the replies, or the run's own passes without guesses
    created: float = 0.0  # when the nearest of those replies began, as a timestamp
    label: str = ""  # that reply's
