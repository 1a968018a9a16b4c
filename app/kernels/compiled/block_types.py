"""GGUF's quantized types: how each one's blocks are arranged at load, and how the tile takes weights out of them.

A block becomes a few float16 scales and a list of 32-bit words. Bits are only moved, so a block keeps its size and
every weight its value. The tile goes through a block in sections, and through a section in runs, whose products
are summed as integers before their scale is applied. It asks for four weights at a time, as the bytes of a word.

The paired types are for sums in a lane's two 16-bit halves. Each half takes weights with a scale of their own, so a run
is twice as long. Its sums then fit unless most inputs are near their block's largest, and `largest_sum` sees to that.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from draftscope.app.kernels.compiled.dots import Dot, Scale
from draftscope.app.kernels.compiled.folding import FIVE_BITS, SIX_BITS, each_byte
from draftscope.app.kernels.compiled.memory import Array
from draftscope.app.kernels.compiled.vectors import Vectors

# Loads a block's word for each lane. It is given the word's place in the first section, and the words in a section.
Words = Callable[[int, int], Any]

_LARGEST_HALF = 32767


def _words(blocks: Array, start: int, stop: int | None = None) -> Array:
    return blocks[..., start:stop].view("<u4")


def _by_word(words: Array) -> Array:
    """[..., words] as [words, blocks], so that numpy works on long rows."""
    return np.ascontiguousarray(words.reshape(-1, words.shape[-1]).T)


def _in_pairs(run: int) -> tuple[int, ...]:
    """Two inputs from the run's first half, two from its second, and so on."""
    return tuple(first + half + place for first in range(0, run // 2, 2) for half in (0, run // 2) for place in (0, 1))


class BlockType:
    """By default, a block of 32 weights with one scale."""

    inputs = 32
    run = 32  # its inputs
    sections = 1
    words: int
    has_minimums = False  # and a second float16, which scales them
    offset = 0  # a weight is its unsigned integer less this
    signed = False
    input_order: Sequence[int] = range(32)  # in which the tile wants each so many inputs
    largest_sum = 0  # of the sizes of half a run's quantized inputs, if it is limited

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def floats(self) -> int:
        return 2 if self.has_minimums else 1

    def arranged(self, blocks: Array) -> tuple[Array, Array]:
        """The float16s and the words of blocks [..., bytes]."""
        return blocks[..., : 2 * self.floats].view("<i2"), _words(blocks, 2 * self.floats)

    def weights(self, vectors: Vectors, word: Words, section: Any, index: int) -> Any:
        """The section's weights for the inputs from 4 * index on."""
        raise NotImplementedError

    def scales(self, vectors: Vectors, word: Words) -> list[Scale]:
        """Each run's integer scale."""
        return []

    def minimums(self, vectors: Vectors, word: Words) -> list[Any]:
        """Words with a byte for each 32 weights, which is taken off them."""
        return []


class Q4Zero(BlockType):
    words = 4
    offset = 8

    def weights(self, vectors: Vectors, word: Words, section: Any, index: int) -> Any:
        return vectors.bits(word(index % 4, 0), index // 4 * 4, 0x0F)


class Q5Zero(BlockType):
    words = 5
    offset = 16

    def arranged(self, blocks: Array) -> tuple[Array, Array]:
        floats, stored = super().arranged(blocks)
        fifths, *nibbles = _by_word(stored)
        weights = []
        for index in range(8):
            spread = (fifths >> 4 * index & 0x0F) * np.uint32(0x00204081)  # a copy of the four bits every 7 places
            weights.append(nibbles[index % 4] >> index // 4 * 4 & each_byte(0x0F) | (spread & each_byte(1)) << 4)
        return floats, np.stack(FIVE_BITS.folded(weights)).T.reshape(stored.shape)

    def weights(self, vectors: Vectors, word: Words, section: Any, index: int) -> Any:
        return FIVE_BITS.unfolded(vectors, lambda place: word(place, 0), index)


class Q8Zero(BlockType):
    words = 8
    signed = True

    def weights(self, vectors: Vectors, word: Words, section: Any, index: int) -> Any:
        return word(index, 0)


class Q4K(BlockType):
    """256 weights. The first three words hold a scale and a minimum of six bits for every 32."""

    inputs = 256
    sections = 4
    words = 35
    has_minimums = True

    def weights(self, vectors: Vectors, word: Words, section: Any, index: int) -> Any:
        return vectors.bits(word(self.words - 32 + index % 8, 8), index // 8 * 4, 0x0F)

    def _six_bits(self, vectors: Vectors, word: Words, which: int) -> list[Any]:
        first = word(which, 0)
        later = vectors.builder.or_(vectors.bits(word(2, 0), 4 * which, 0x0F), vectors.bits(first, 2, 0x30))
        return [vectors.bits(first, 0, 0x3F), later]

    def scales(self, vectors: Vectors, word: Words) -> list[Scale]:
        spans = [(first // 32, (first + self.run - 1) // 32) for first in range(0, 128, self.run)]
        return [Scale(each, *span) for each in self._six_bits(vectors, word, 0) for span in spans]

    def minimums(self, vectors: Vectors, word: Words) -> list[Any]:
        return self._six_bits(vectors, word, 1)


class PairedQ4K(Q4K):
    run = 64
    input_order = _in_pairs(run)
    largest_sum = _LARGEST_HALF // 15

    def arranged(self, blocks: Array) -> tuple[Array, Array]:
        floats, stored = super().arranged(blocks)
        # The high nibbles of a word's first two bytes change places with the low nibbles of the other two.
        differences = (stored >> 4 ^ stored >> 16) & np.uint32(0x0F0F)
        words = stored ^ differences * np.uint32(0x10010)
        words[..., :3] = stored[..., :3]
        return floats, words

    def weights(self, vectors: Vectors, word: Words, section: Any, index: int) -> Any:
        return vectors.bits(word(3 + index // 2, 8), index % 2 * 4, 0x0F)


class Q5K(Q4K):
    """Eight words after the scales hold the fifth bits."""

    run = 16  # any more would overflow 16 bits
    words = 43

    def weights(self, vectors: Vectors, word: Words, section: Any, index: int) -> Any:
        builder = vectors.builder
        fifths = builder.lshr(word(3 + index % 8, 0), vectors.broadcast(builder.add(section, section)))
        return builder.or_(super().weights(vectors, word, section, index), vectors.bits(fifths, index // 8 - 4, 0x10))


class Q6K(BlockType):
    """256 weights. The first four words hold a signed scale for every 16."""

    inputs = 256
    run = 16
    sections = 8
    words = 52
    offset = 32

    def _in_order(self, weights: Array) -> Array:
        """The words of weights [sections, 8, blocks], in the order of the inputs."""
        return weights

    def arranged(self, blocks: Array) -> tuple[Array, Array]:
        stored = _by_word(_words(blocks, 0, 208))
        low = stored[:32].reshape(2, 2, 8, -1)
        high = stored[32:48].reshape(2, 8, -1)
        quarters = [
            low[:, part % 2] >> part // 2 * 4 & each_byte(0x0F) | (high >> 2 * part & each_byte(0x03)) << 4
            for part in range(4)
        ]
        weights = self._in_order(np.stack(quarters, 1).reshape(8, 8, -1)).reshape(16, 4, -1)
        folded = np.stack(SIX_BITS.folded(list(weights.swapaxes(0, 1))), 1).reshape(48, -1)
        words = np.concatenate([stored[48:], folded])
        return blocks[..., 208:].view("<i2"), words.T.reshape(*blocks.shape[:-1], -1)

    def weights(self, vectors: Vectors, word: Words, section: Any, index: int) -> Any:
        return SIX_BITS.unfolded(vectors, lambda place: word(4 + index // 4 * 3 + place, 6), index % 4)

    def scales(self, vectors: Vectors, word: Words) -> list[Scale]:
        spans = [(first // 16, (first + self.run - 1) // 16) for first in range(0, 64, self.run)]
        return [Scale(word(place, 0), *span) for place in range(4) for span in spans]


class PairedQ6K(Q6K):
    run = 32
    input_order = _in_pairs(run)
    largest_sum = _LARGEST_HALF // 32

    def _in_order(self, weights: Array) -> Array:
        first, second = weights[:, :4], weights[:, 4:]
        return np.stack([first & 0xFFFF | second << 16, first >> 16 | second & np.uint32(0xFFFF0000)], 2)


_STORED = {"Q4_0": Q4Zero(), "Q5_0": Q5Zero(), "Q8_0": Q8Zero(), "Q4_K": Q4K(), "Q5_K": Q5K(), "Q6_K": Q6K()}
_PAIRED = {"Q4_K": PairedQ4K(), "Q6_K": PairedQ6K()}
BLOCK_TYPES = {kind.name: kind for kind in (*_STORED.values(), *_PAIRED.values())}


def block_type(stored: str, dot: type[Dot]) -> BlockType:
    return _PAIRED[stored] if dot.parts == 2 and stored in _PAIRED else _STORED[stored]
