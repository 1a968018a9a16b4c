"""The steps of a product with quantized weights."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from draftscope.app.kernels.compiled.block_inputs import emit_quantization, input_bytes
from draftscope.app.kernels.compiled.block_tile import TileArguments, emit_tile
from draftscope.app.kernels.compiled.block_types import BLOCK_TYPES, BlockType
from draftscope.app.kernels.compiled.dots import DOTS, Dot
from draftscope.app.kernels.compiled.instructions import BYTES
from draftscope.app.kernels.compiled.memory import Array
from draftscope.app.kernels.compiled.plan import share

_BATCH_BYTES = 256 << 10  # of the inputs, which stay in cache while the weights stream past
_PREFETCH_BYTES = 3 << 10


def panel_dtype(kind: BlockType, dot: type[Dot]) -> np.dtype[Any]:
    """A panel's block: its float16s and its words, named after the type and the dot that a step is compiled for."""
    panel = 2 * dot.lanes
    return np.dtype([(kind.name, "<i2", (kind.floats, panel)), (dot.__name__, "<u4", (kind.words, panel))])


class BlockProduct(NamedTuple):
    panels: Array  # [panels, blocks], of a `panel_dtype`
    panel: int  # its outputs
    tile_rows: int
    sections: int  # of a block
    input_bytes: int  # of a row, quantized
    biases: Array
    source: int  # the first column
    quantized: int
    target: int
    adds: int  # whether to add to the target


def _named_by(panels: Any) -> tuple[BlockType, type[Dot]]:
    kind, dot = panels.dtype.fields
    return BLOCK_TYPES[kind], DOTS[dot]


@intrinsic
def _quantize(typing: Any, panels: Any, blocks: Any, source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind, dot = _named_by(panels)
        with cgutils.for_range(builder, values[1]) as loop:
            starts = (
                builder.inttoptr(builder.add(start, builder.mul(loop.index, start.type(size))), BYTES)
                for start, size in zip(values[2:], (4 * kind.inputs, input_bytes(kind)), strict=True)
            )
            emit_quantization(builder, kind, dot, *starts)

    return types.void(panels, types.int64, types.int64, types.int64), generate


@intrinsic
def _tile(typing: Any, panels: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit_tile(builder, *_named_by(panels), TileArguments(*cgutils.unpack_tuple(builder, values[1])))

    return types.void(panels, types.UniTuple(types.int64, len(TileArguments._fields))), generate


def quantize_blocks(arguments: Any, context: Any, first: int, last: int) -> None:
    step, workspace = arguments[0], context[0].workspace
    for row in range(*share(len(workspace), first, last)):
        own = np.int64(workspace.ctypes.data) + row * workspace.strides[0]
        _quantize(step.panels, step.panels.shape[1], own + 4 * step.source, own + 4 * step.quantized)


def multiply_blocks(arguments: Any, context: Any, first: int, last: int) -> None:
    step, workspace = arguments[0], context[0].workspace
    rows, stride = len(workspace), workspace.strides[0]
    (panels, blocks), (panel_bytes, block_bytes) = step.panels.shape, step.panels.strides
    batch = max(1, _BATCH_BYTES // (step.input_bytes * step.tile_rows)) * step.tile_rows
    first_panel, end_panel = share(panels, first, last)
    for top in range(0, rows, batch):
        bottom = min(rows, top + batch)
        tiles = -((top - bottom) // step.tile_rows)
        height = -((top - bottom) // tiles)
        # Several tiles share the fetching of the next panel, so that memory never stands idle.
        distance = _PREFETCH_BYTES if tiles == 1 else panel_bytes
        part, pace = panel_bytes // tiles, block_bytes // step.sections // tiles
        for panel in range(first_panel, end_panel):
            weights = np.int64(step.panels.ctypes.data) + panel * panel_bytes
            biases = np.int64(step.biases.ctypes.data) + 4 * panel * step.panel
            row, ahead = top, weights + distance
            while row < bottom:
                start = np.int64(workspace.ctypes.data) + row * stride
                x, out = start + 4 * step.quantized, start + 4 * (step.target + panel * step.panel)
                count = min(height, bottom - row)
                _tile(step.panels, (count, weights, blocks, x, out, stride, biases, step.adds, ahead, pace))
                row += count
                ahead += part
