"""Packs weights of five or six bits so that few instructions unpack them: half as many as a file's order takes.

Most weights simply lie in a byte's low bits. The others are the exclusive or of several words, shifted, whose bytes'
top bits are chosen to make it so.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from draftscope.app.kernels.compiled.memory import Array
from draftscope.app.kernels.compiled.vectors import EACH_BYTE, Vectors


def each_byte(mask: int) -> Any:
    return np.uint32(mask * EACH_BYTE)


class Folding(NamedTuple):
    mask: int  # of a weight
    words: int
    sums: Sequence[dict[int, int]]  # for each further word of weights: the words that give it, and their shifts
    choices: Sequence[tuple[int, int, int]]  # a sum, and the word and bits that settle it; none upsets an earlier one

    def folded(self, weights: Sequence[Array]) -> list[Array]:
        """From words that have a weight in each byte."""
        words = list(weights[: self.words])
        for which, place, bits in self.choices:
            shifts = self.sums[which]
            missing = reduce(np.bitwise_xor, (words[each] >> by for each, by in shifts.items()))
            missing ^= weights[self.words + which]
            words[place] = words[place] | missing << shifts[place] & each_byte(bits)
        return words

    def unfolded(self, vectors: Vectors, word: Callable[[int], Any], index: int) -> Any:
        shifts = {index: 0} if index < self.words else self.sums[index - self.words]
        terms = (vectors.shifted(word(place), by) for place, by in shifts.items())
        return vectors.bits(reduce(vectors.builder.xor, terms), 0, self.mask)


SIX_BITS = Folding(0x3F, 3, [{0: 6, 1: 4, 2: 2}], [(0, 0, 0xC0), (0, 1, 0xC0), (0, 2, 0xC0)])
FIVE_BITS = Folding(
    0x1F,
    5,
    [{0: 5, 1: 3}, {2: 5, 3: 3}, {4: 5, 1: 2, 3: 1}],
    [(0, 1, 0xC0), (1, 3, 0xC0), (2, 1, 0x20), (2, 3, 0x20), (0, 0, 0xE0), (1, 2, 0xE0), (2, 4, 0xE0)],
)
