"""The steps of a product with quantized weights."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from draftscope.app.kernels.compiled.block_inputs import emit_quantization, input_bytes
from draftscope.app.kernels.compiled.block_tile import TileArguments, emit_tile
from draftscope.app.kernels.compiled.block_types import BLOCK_TYPES, BlockType
from draftscope.app.kernels.compiled.dots import DOT
from draftscope.app.kernels.compiled.instructions import BYTES
from draftscope.app.kernels.compiled.memory import Array
from draftscope.app.kernels.compiled.plan import share

PANEL, MAX_ROWS = 2 * DOT.lanes, DOT.rows

_BLOCK_INPUT_BYTES = 256 << 10  # of the inputs, which stay in cache while the weights stream past
_PREFETCH_BYTES = 4 << 10


def panel_dtype(kind: BlockType) -> np.dtype[Any]:
    """A panel's block. The first field has the type's name, by which a step is compiled for it."""
    return np.dtype([(kind.name, "<i2", (kind.floats, PANEL)), ("words", "<u4", (kind.words, PANEL))])


class BlockProduct(NamedTuple):
    panels: Array  # [panels, blocks], of a `panel_dtype`
    sections: int  # of a block
    biases: Array
    source: int  # the first column
    quantized: int
    target: int
    adds: int  # whether to add to the target


def _type_of(panels: Any) -> BlockType:
    return BLOCK_TYPES[next(iter(panels.dtype.fields))]


@intrinsic
def _quantize_row(typing: Any, panels: Any, blocks: Any, source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind = _type_of(panels)
        with cgutils.for_range(builder, values[1]) as loop:
            starts = (
                builder.inttoptr(builder.add(start, builder.mul(loop.index, start.type(size))), BYTES)
                for start, size in zip(values[2:], (4 * kind.inputs, input_bytes(kind)), strict=True)
            )
            emit_quantization(builder, kind, DOT, *starts)

    return types.void(panels, types.int64, types.int64, types.int64), generate


@intrinsic
def _tile(typing: Any, panels: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit_tile(builder, _type_of(panels), DOT, TileArguments(*cgutils.unpack_tuple(builder, values[1])))

    return types.void(panels, types.UniTuple(types.int64, len(TileArguments._fields))), generate


def quantize_blocks(arguments: Any, context: Any, first: int, last: int) -> None:
    step, workspace = arguments[0], context[0].workspace
    for row in range(*share(len(workspace), first, last)):
        start = np.int64(workspace.ctypes.data) + row * workspace.strides[0]
        _quantize_row(step.panels, step.panels.shape[1], start + 4 * step.source, start + 4 * step.quantized)


def multiply_blocks(arguments: Any, context: Any, first: int, last: int) -> None:
    step, workspace = arguments[0], context[0].workspace
    rows, stride = len(workspace), workspace.strides[0]
    (panels, blocks), (panel_bytes, block_bytes) = step.panels.shape, step.panels.strides
    batches = -(-rows * (panel_bytes // PANEL * 2) // _BLOCK_INPUT_BYTES)  # an input has at most twice a weight's bits
    first_panel, end_panel = share(panels, first, last)
    for batch in range(batches):
        top = batch * rows // batches
        height = (batch + 1) * rows // batches - top
        tiles = -(-height // MAX_ROWS)
        pace = block_bytes // step.sections // max(tiles, 1)
        for panel in range(first_panel, end_panel):
            weights = np.int64(step.panels.ctypes.data) + panel * panel_bytes
            biases = np.int64(step.biases.ctypes.data) + 4 * panel * PANEL
            row = 0
            for index in range(tiles):
                count = (index + 1) * height // tiles - row
                start = np.int64(workspace.ctypes.data) + (top + row) * stride
                x, out = start + 4 * step.quantized, start + 4 * (step.target + panel * PANEL)
                # Several tiles share the fetching of the next panel, so that memory never stands idle.
                ahead = weights + (_PREFETCH_BYTES if tiles == 1 else panel_bytes * (tiles + index) // tiles)
                _tile(step.panels, (count, weights, blocks, x, out, stride, biases, step.adds, ahead, pace))
                row += count
