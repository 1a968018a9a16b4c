"""Weights rearranged into panels, unchanged in value, and their product with float32 rows."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn.functional import pad

from app.models.pytorch.kernels.compiled import tile
from app.models.pytorch.kernels.compiled.cache import cached_njit
from app.models.pytorch.kernels.compiled.threads import LAUNCH
from app.models.pytorch.kernels.compiled.tile import UNROLL, WIDEST

Array = np.ndarray[Any, Any]
Packed = tuple[Array, int, Array, Array]  # panels as bytes, their kind, scales, biases

LANES, PANEL, MAX_ROWS = WIDEST.lanes, WIDEST.panel, WIDEST.rows
_PREFETCH_BYTES = 4096
_BLOCK_ROWS = 96  # so that the inputs stay in cache while the weights stream past
_KINDS = {torch.float32: tile.FLOAT32, torch.bfloat16: tile.BFLOAT16, torch.float16: tile.FLOAT16}
_BITS = {4: torch.int32, 2: torch.int16, 1: torch.int8}


@cached_njit()
def _multiply_panel(
    panels: Array, kind: int, scales: Array, biases: Array, panel: int, x: Array, out: Array, first: int, rows: int
) -> None:
    tiles, size = -(-rows // MAX_ROWS), panels.shape[1]
    pace = size * UNROLL // x.shape[1] // tiles
    for index in range(tiles):
        row = first + index * rows // tiles
        count = first + (index + 1) * rows // tiles - row
        # Several tiles share the fetching of the next panel, so that memory never stands idle.
        ahead = _PREFETCH_BYTES if tiles == 1 else size + index * size // tiles
        if kind == tile.BFLOAT16:
            tile.bfloat16_tile(panels, panel, x, out, row, count, ahead, pace)
        elif kind == tile.INT8:
            tile.int8_tile(panels, panel, x, out, row, count, ahead, pace)
        elif kind == tile.FLOAT16:
            tile.float16_tile(panels, panel, x, out, row, count, ahead, pace)
        else:
            tile.float32_tile(panels, panel, x, out, row, count, ahead, pace)
    for row in range(first, first + rows):
        for column in range(panel * PANEL, (panel + 1) * PANEL):
            out[row, column] = out[row, column] * scales[column] + biases[column]


@cached_njit(parallel=True)
def _multiply_rows(
    panels: Array, kind: int, scales: Array, biases: Array, x: Array, out: Array, first: int, rows: int
) -> None:
    for panel in prange(len(panels)):
        _multiply_panel(panels, kind, scales, biases, np.intp(panel), x, out, first, rows)


@cached_njit()
def _staggered(x: Array) -> Array:
    """Rows that lie a power of two apart would all fight over one set of the processor's cache."""
    copy = np.empty((len(x), x.shape[1] + 16), np.float32)
    for row in range(len(x)):
        for column in range(x.shape[1]):
            copy[row, column] = x[row, column]
    return copy[:, : x.shape[1]]


@cached_njit()
def multiply(matrix: Packed, rows: Array) -> Array:
    panels, kind, scales, biases = matrix
    x = _staggered(rows)
    out = np.empty((len(x), len(scales)), np.float32)
    for first in range(0, len(x), _BLOCK_ROWS):
        _multiply_rows(panels, kind, scales, biases, x, out, first, min(_BLOCK_ROWS, len(x) - first))
    return out


@cached_njit()
def _fill_panels(panels: Array, weight: Array, interleave: bool) -> None:
    for panel in range(len(panels)):
        for start in range(0, weight.shape[1], 128):
            for slot in range(PANEL):
                row = weight[panel * PANEL + (slot // 2 + slot % 2 * LANES if interleave else slot)]
                for column in range(start, min(start + 128, len(row))):
                    panels[panel, column, slot] = row[column]


def _aligned_bytes(rows: int, size: int) -> Array:
    """From numpy, which asks the system for huge pages."""
    memory = np.empty(rows * size + 64, np.uint8)
    offset = -memory.ctypes.data % 64
    return memory[offset : offset + rows * size].reshape(rows, size)


class Matrix:
    def __init__(self, weight: Tensor, bias: Tensor | None, int8: bool = False) -> None:
        self._outputs, self._inputs = weight.shape
        extra_outputs, self._extra_inputs = -self._outputs % PANEL, -self._inputs % UNROLL
        self.padded = bool(extra_outputs or self._extra_inputs)
        weight = weight.detach() if weight.dtype in _KINDS else weight.float()
        if self.padded:
            weight = pad(weight, (0, self._extra_inputs, 0, extra_outputs))
        kind, scales = _KINDS[weight.dtype], torch.ones(len(weight))
        if int8:
            weight = weight.to(torch.float32, copy=True)
            kind, scales = tile.INT8, weight.abs().amax(dim=1).clamp_min(1e-12) / 127
            weight = weight.div_(scales[:, None]).round_().to(torch.int8)
        biases = torch.zeros(len(weight)) if bias is None else pad(bias.detach().float(), (0, extra_outputs))

        bits = weight.contiguous().view(_BITS[weight.itemsize]).numpy()
        panels = _aligned_bytes(len(bits) // PANEL, PANEL * bits[0].nbytes)
        _fill_panels(panels.view(bits.dtype).reshape(len(panels), -1, PANEL), bits, kind == tile.BFLOAT16)
        self.packed: Packed = (panels, kind, scales.numpy(), biases.numpy())

    def __call__(self, x: Tensor) -> Tensor:
        if x.shape[-1] != self._inputs or x.dtype != torch.float32:  # the compiled loop checks no bounds
            raise RuntimeError(f"A matrix with {self._inputs} float32 inputs was given {x.shape[-1]} of {x.dtype}.")
        rows = pad(x, (0, self._extra_inputs)) if self._extra_inputs else x
        with LAUNCH:
            out = multiply(self.packed, np.ascontiguousarray(rows.detach().numpy()).reshape(-1, rows.shape[-1]))
        return torch.from_numpy(np.ascontiguousarray(out[:, : self._outputs]).reshape(*x.shape[:-1], self._outputs))
