"""Finding where the last few tokens have occurred before."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

LONGEST_MATCH = 6


class Match(NamedTuple):
    source: int  # the position after it
    length: int


class MatchIndex:
    """A growing text, and the latest use of each run of up to six tokens in it that something follows."""

    def __init__(self) -> None:
        self.text: list[int] = []
        self._after: dict[tuple[int, ...], int] = {}

    def extend(self, tokens: Iterable[int]) -> None:
        text = self.text
        for token in tokens:
            for length in range(1, min(LONGEST_MATCH, len(text)) + 1):
                self._after[tuple(text[-length:])] = len(text)
            text.append(token)

    def match(self, tokens: Sequence[int]) -> Match | None:
        """The latest of the longest matches for the end of these tokens."""
        for length in range(min(LONGEST_MATCH, len(tokens)), 0, -1):
            if source := self._after.get(tuple(tokens[-length:])):
                return Match(source, length)
        return None


def as_letters(tokens: Iterable[int]) -> str:
    """A letter for each token, and never NUL, since Python searches strings far faster than lists."""
    return "".join([chr(1 + token % 0x10FFFF) for token in tokens])
