"""GGUF's quantized types: how each one's blocks are arranged at load, and how the tile takes weights out of them.

A block becomes a few float16 scales and a list of 32-bit words. Bits are only moved, so a block keeps its size and
every weight its value. The tile goes through a block in sections, and through a section in runs, whose products
share a scale and are summed as integers. It asks for four weights at a time, as the bytes of a word.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from draftscope.app.kernels.compiled.memory import Array
from draftscope.app.kernels.compiled.vectors import EACH_BYTE, Vectors

# Loads a block's word for each lane. It is given the word's place in the first section, and the words in a section.
Words = Callable[[int, int], Any]


def _words(blocks: Array, start: int, stop: int | None = None) -> Array:
    return blocks[..., start:stop].view("<u4")


def _bytes(mask: int) -> Any:
    return np.uint32(mask * EACH_BYTE)


class BlockType:
    """By default, a block of 32 weights with one scale."""

    inputs = 32
    run = 32  # its inputs
    sections = 1
    words: int
    floats = 1  # the scale, and then that of the minimums
    offset = 0  # a weight is its unsigned integer less this
    signed = False

    @property
    def name(self) -> str:
        return type(self).__name__

    def arranged(self, blocks: Array) -> tuple[Array, Array]:
        """The float16s and the words of blocks [..., bytes]."""
        return blocks[..., : 2 * self.floats].view("<i2"), _words(blocks, 2 * self.floats)

    def weights(self, vectors: Vectors, word: Words, section: Any, index: int) -> Any:
        """The section's weights for the inputs from 4 * index on."""
        raise NotImplementedError

    def scales(self, vectors: Vectors, word: Words) -> list[tuple[Any, int]]:
        """Each run's integer scale, as a word and the place of a byte in it."""
        return []

    def minimums(self, vectors: Vectors, word: Words) -> list[Any]:
        """Words with a byte for each 32 weights, which is taken off them."""
        return []


class Q4_0(BlockType):  # noqa: N801
    words = 4
    offset = 8

    def weights(self, vectors: Vectors, word: Words, section: Any, index: int) -> Any:
        return vectors.bits(word(self.words - 4 + index % 4, 0), index // 4 * 4, 0x0F)


class Q5_0(Q4_0):  # noqa: N801
    """Its first word has the fifth bits, each moved into the byte of its weight."""

    words = 5
    offset = 16

    def arranged(self, blocks: Array) -> tuple[Array, Array]:
        floats, words = super().arranged(blocks)
        words = words.copy()
        fifths = np.zeros_like(words[..., 0])
        for index in range(8):
            four = words[..., 0] >> 4 * index & 0x0F
            fifths |= (four * np.uint32(0x00204081) & _bytes(1)) << index  # the product has a copy every 7 bits
        words[..., 0] = fifths
        return floats, words

    def weights(self, vectors: Vectors, word: Words, section: Any, index: int) -> Any:
        low = super().weights(vectors, word, section, index)
        return vectors.builder.or_(low, vectors.bits(word(0, 0), index - 4, 0x10))


class Q8_0(BlockType):  # noqa: N801
    words = 8
    signed = True

    def weights(self, vectors: Vectors, word: Words, section: Any, index: int) -> Any:
        return word(index, 0)


class Q4_K(BlockType):  # noqa: N801
    """256 weights. The first three words hold a scale and a minimum of six bits for every 32."""

    inputs = 256
    sections = 4
    words = 35
    floats = 2

    def weights(self, vectors: Vectors, word: Words, section: Any, index: int) -> Any:
        return vectors.bits(word(self.words - 32 + index % 8, 8), index // 8 * 4, 0x0F)

    def _six_bits(self, vectors: Vectors, word: Words, which: int) -> list[Any]:
        first = word(which, 0)
        later = vectors.builder.or_(vectors.bits(word(2, 0), 4 * which, 0x0F), vectors.bits(first, 2, 0x30))
        return [vectors.bits(first, 0, 0x3F), later]

    def scales(self, vectors: Vectors, word: Words) -> list[tuple[Any, int]]:
        return [(each, place // 32) for each in self._six_bits(vectors, word, 0) for place in range(0, 128, self.run)]

    def minimums(self, vectors: Vectors, word: Words) -> list[Any]:
        return self._six_bits(vectors, word, 1)


class Q5_K(Q4_K):  # noqa: N801
    """Eight words after the scales hold the fifth bits."""

    run = 16  # any more would overflow 16 bits
    words = 43

    def weights(self, vectors: Vectors, word: Words, section: Any, index: int) -> Any:
        builder = vectors.builder
        fifths = builder.lshr(word(3 + index % 8, 0), vectors.broadcast(builder.add(section, section)))
        return builder.or_(super().weights(vectors, word, section, index), vectors.bits(fifths, index // 8 - 4, 0x10))


class Q6_K(BlockType):  # noqa: N801
    """256 weights. The first four words hold a signed scale for every 16, and each such run then takes three words.

    Their bytes' low six bits are twelve weights. The top bits are chosen so that the three words, shifted and
    combined by exclusive or, give the other four. That takes half the instructions that the file's own order would.
    """

    inputs = 256
    run = 16
    sections = 8
    words = 52
    offset = 32

    _SHIFTS = (6, 4, 2)

    def arranged(self, blocks: Array) -> tuple[Array, Array]:
        outer = blocks.shape[:-1]
        # Words come first and blocks last, so that numpy works on long rows.
        stored = np.ascontiguousarray(_words(blocks, 0, 208).reshape(-1, self.words).T)
        low = stored[:32].reshape(2, 2, 8, -1)
        high = stored[32:48].reshape(2, 8, -1)
        quarters = [
            low[:, part % 2] >> part // 2 * 4 & _bytes(0x0F) | (high >> 2 * part & _bytes(0x03)) << 4
            for part in range(4)
        ]
        runs = np.stack(quarters, 1).reshape(16, 4, -1)
        missing = runs[:, 3].copy()
        for place, shift in enumerate(self._SHIFTS):
            missing ^= runs[:, place] >> shift
        words = np.empty_like(stored)
        words[:4] = stored[48:]
        for place, shift in enumerate(self._SHIFTS):
            words[4 + place :: 3] = runs[:, place] | missing << shift & _bytes(0xC0)
        return blocks[..., 208:].view("<i2"), words.T.reshape(*outer, self.words)

    def weights(self, vectors: Vectors, word: Words, section: Any, index: int) -> Any:
        first = 4 + index // 4 * 3
        if index % 4 < 3:
            return vectors.bits(word(first + index % 4, 6), 0, 0x3F)
        one, two, three = (vectors.shifted(word(first + place, 6), shift) for place, shift in enumerate(self._SHIFTS))
        return vectors.bits(vectors.builder.xor(vectors.builder.xor(one, two), three), 0, 0x3F)

    def scales(self, vectors: Vectors, word: Words) -> list[tuple[Any, int]]:
        return [(each, byte) for each in (word(place, 0) for place in range(4)) for byte in range(4)]


BLOCK_TYPES = {kind.name: kind for kind in (Q4_0(), Q5_0(), Q8_0(), Q4_K(), Q5_K(), Q6_K())}
