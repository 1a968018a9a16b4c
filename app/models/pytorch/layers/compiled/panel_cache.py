"""Keys and values, laid out for the compiled attention."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from draftscope.app.models.pytorch.kernels.compiled.cache import cached_njit
from draftscope.app.models.pytorch.kernels.compiled.memory import Array
from draftscope.app.models.pytorch.layers.block import Shape
from draftscope.app.models.pytorch.layers.compiled.attention import PANEL


@cached_njit()
def _move(keys: Array, values: Array, moves: Array) -> None:
    """A head at a time: a key is spread over a whole panel, which is then fetched once for all the moves."""
    for head in range(len(keys)):
        for move in range(len(moves)):  # a path only ever moves down, so in order is safe
            slot, source = moves[move, 0], moves[move, 1]
            for index in range(keys.shape[2]):
                keys[head, slot // PANEL, index, slot % PANEL] = keys[head, source // PANEL, index, source % PANEL]
            for panel in range(values.shape[1]):
                for index in range(PANEL):
                    values[head, panel, slot, index] = values[head, panel, source, index]


class PanelCache:
    def __init__(self, layers: int, shape: Shape) -> None:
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
            spare = max(256 // keys.shape[1], PANEL, self.length // 4)
            self._allocate(keys.shape[:3], (self.length + spare) // PANEL * PANEL)
            self.keys[:, :, :, : keys.shape[3]] = keys
            self.values[..., : values.shape[4], :] = values

    def drop(self, count: int) -> None:
        self.length -= count

    def move(self, sources: Sequence[int], start: int) -> None:
        keys, values = self.keys.reshape(-1, *self.keys.shape[3:]), self.values.reshape(-1, *self.values.shape[3:])
        moves = np.array([(slot, source) for slot, source in enumerate(sources, start) if slot != source], np.int64)
        assert all(0 <= slot < self.length for slot in moves.flat), "compiled code checks no bounds"
        _move(keys, values, moves.reshape(-1, 2))

    def select_rows(self, rows: Tensor) -> None:
        self.keys, self.values = self.keys.take(rows.numpy(), axis=1), self.values.take(rows.numpy(), axis=1)
