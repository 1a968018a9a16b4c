"""Quantized weights rearranged into panels, and matrices whose parts differ in type."""

from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import Any

import numpy as np
from torch import Tensor

from draftscope.app.kernels.blocks import Blocks
from draftscope.app.kernels.compiled.block_inputs import input_bytes
from draftscope.app.kernels.compiled.block_product import (
    BlockProduct,
    multiply_blocks,
    panel_dtype,
    quantize_blocks,
)
from draftscope.app.kernels.compiled.block_types import BlockType, block_type
from draftscope.app.kernels.compiled.dots import FASTEST, Dot
from draftscope.app.kernels.compiled.matrix import Matrix, PackedMatrix, padded_biases
from draftscope.app.kernels.compiled.memory import Array, allocate
from draftscope.app.kernels.compiled.plan import Columns, KernelPlan
from draftscope.app.kernels.rows import Rows

_ARRANGED_AT_ONCE = 256 << 10  # bytes, so that they stay in cache


def _panels(parts: Sequence[Rows[Blocks]], kind: BlockType, dot: type[Dot]) -> Array:
    """The rows as [panels, blocks]. Rows of zeros fill the last panel."""
    owners = np.repeat(np.arange(len(parts)), [len(part.weight) for part in parts])
    indices = np.concatenate([part.indices.numpy() for part in parts])
    height = 2 * dot.lanes
    blocks = parts[0].weight.shape[1] // kind.inputs
    dtype = panel_dtype(kind, dot)
    panels = allocate(-(-len(indices) // height) * blocks * dtype.itemsize).view(dtype).reshape(-1, blocks)
    count = max(1, _ARRANGED_AT_ONCE // panels[0].nbytes)
    for first in range(0, len(panels), count):
        some = panels[first : first + count]
        wanted = slice(first * height, (first + count) * height)
        pieces = [part.weight.data[indices[wanted][owners[wanted] == place]] for place, part in enumerate(parts)]
        padding = np.zeros((len(some) * height - len(indices[wanted]), pieces[0].shape[1]), np.uint8)
        stored = np.concatenate([*pieces, padding]).reshape(len(some), height, blocks, -1)
        for field, values in zip((kind.name, dot.__name__), kind.arranged(stored), strict=True):
            some[field] = np.moveaxis(values, 1, -1)
    return panels


class BlockMatrix(PackedMatrix):
    """A matrix of one quantized type. Its weights keep their bits, and its inputs are rounded to bytes."""

    def __init__(self, parts: Sequence[Rows[Blocks]], bias: Tensor | None, dot: type[Dot] = FASTEST) -> None:
        super().__init__(parts, 2 * dot.lanes)
        self._kind = block_type(parts[0].weight.type, dot)
        self._dot = dot
        self._biases = padded_biases(bias, self.outputs, self.columns)
        self._panels = _panels(parts, self._kind, dot)

    @property
    def spare_columns(self) -> int:
        return self.inputs // self._kind.inputs * input_bytes(self._kind) // 4

    def add_steps(self, plan: KernelPlan, source: Columns, target: Columns, spare: Columns, adds: bool = False) -> None:
        sizes = (2 * self._dot.lanes, self._dot.rows, self._kind.sections, 4 * self.spare_columns)
        step = BlockProduct(self._panels, *sizes, self._biases, source.start, spare.start, target.start, int(adds))
        plan.add(quantize_blocks, step)
        plan.add(multiply_blocks, step, panels=self._panels)


class JoinedMatrix(PackedMatrix):
    """Matrices that share their input, with their outputs side by side. Each overwrites the padding of the last."""

    def __init__(self, parts: Sequence[Rows[Any]], matrices: Sequence[PackedMatrix]) -> None:
        super().__init__(parts, 1)
        self._placed = list(zip(accumulate((each.outputs for each in matrices), initial=0), matrices, strict=False))
        self.columns = max(start + matrix.columns for start, matrix in self._placed)

    @property
    def spare_columns(self) -> int:
        return max(matrix.spare_columns for _, matrix in self._placed)

    def add_steps(self, plan: KernelPlan, source: Columns, target: Columns, spare: Columns, adds: bool = False) -> None:
        for start, matrix in self._placed:
            matrix.add_steps(plan, source, Columns(target.start + start, target.stop), spare, adds)


def _type(part: Rows[Any]) -> object:
    return part.weight.type if isinstance(part.weight, Blocks) else part.weight.dtype


def pack_as_stored(parts: Sequence[Rows[Any]], bias: Tensor | None) -> PackedMatrix:
    """One product for parts of any types."""
    matrices: list[PackedMatrix] = []
    start = 0
    for _, group in groupby(parts, _type):
        own = list(group)
        stop = start + sum(len(part.weight) for part in own)
        pack = BlockMatrix if isinstance(own[0].weight, Blocks) else Matrix
        matrices.append(pack(own, None if bias is None else bias[start:stop]))
        start = stop
    return matrices[0] if len(matrices) == 1 else JoinedMatrix(parts, matrices)
