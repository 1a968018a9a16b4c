"""Keys and values, laid out for the compiled attention."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from draftscope.app.kernels.compiled.attention import PANEL, move
from draftscope.app.models.pytorch.layers.block import BlockShape

_SPARE_TOKENS = 288  # a reply of 256 and a round's guesses, since growing holds the old entries and the new at once


class PanelCache:
    def __init__(self, layers: int, shape: BlockShape) -> None:
        self.length = 0
        self._size = shape.head_size
        self._allocate((layers, 1, shape.kv_heads), PANEL)
        self.move([], 0)  # so that compiling it falls in no round

    def _allocate(self, heads: tuple[int, ...], capacity: int) -> None:
        # Zeros, because unused slots are multiplied by a zero weight and must not be NaN.
        self.keys = np.zeros((*heads, capacity // PANEL, self._size, PANEL), np.float32)
        self.values = np.zeros((*heads, self._size // PANEL, capacity, PANEL), np.float32)

    def grow(self, count: int) -> None:
        self.length += count
        keys, values = self.keys, self.values
        if self.length > values.shape[4]:
            spare = max(_SPARE_TOKENS // keys.shape[1], PANEL, self.length // 4)
            self._allocate(keys.shape[:3], (self.length + spare) // PANEL * PANEL)
            self.keys[:, :, :, : keys.shape[3]] = keys
            self.values[..., : values.shape[4], :] = values

    def drop(self, count: int) -> None:
        self.length -= count

    def move(self, sources: Sequence[int], start: int) -> None:
        keys, values = self.keys.reshape(-1, *self.keys.shape[3:]), self.values.reshape(-1, *self.values.shape[3:])
        moves = np.array([(slot, source) for slot, source in enumerate(sources, start) if slot != source], np.int64)
        assert all(0 <= slot < self.length for slot in moves.flat), "compiled code checks no bounds"
        move(keys, values, moves.reshape(-1, 2))

    def select_rows(self, rows: Tensor) -> None:
        self.keys, self.values = self.keys.take(rows.numpy(), axis=1), self.values.take(rows.numpy(), axis=1)
