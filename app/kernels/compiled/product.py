"""The steps of a matrix product."""

from typing import Any, NamedTuple

import numpy as np

from draftscope.app.kernels.compiled.cache import helper
from draftscope.app.kernels.compiled.instructions import larger
from draftscope.app.kernels.compiled.memory import Array
from draftscope.app.kernels.compiled.plan import Columns, share
from draftscope.app.kernels.compiled.tile import UNROLL, WIDEST, tile_for

PANEL, MAX_ROWS = WIDEST.panel, WIDEST.rows

_tile = tile_for(WIDEST)
_F = np.float32
_BLOCK_WORDS = 512  # of a panel, which stay in cache from tile to tile
_LARGEST_INPUT = 16383  # so that a block's sum of integers fits 32 bits
_BLOCK_INPUT_BYTES = 400 << 10  # of the inputs, which stay in cache while the weights stream past
_LEAST_BLOCK_TILES, _MOST_BLOCK_TILES = 3, 12
_PREFETCH_BYTES = 16 << 10


class Product(NamedTuple):
    panels: Array  # [panels, words, the weights for a word]
    scales: Array
    biases: Array
    source: int  # the first column
    row_scale: int  # the column, or -1
    target: int
    adds: int  # whether to add to the target


@helper
def write_sums(step: Product, rows: Array, panel: int, sums: Array) -> None:
    scales, biases = step.scales[panel * PANEL :], step.biases[panel * PANEL :]
    for row in range(len(rows)):
        row_scale = rows[row, step.row_scale] if step.row_scale >= 0 else _F(1)
        out = rows[row, step.target + panel * PANEL :]
        for column in range(PANEL):
            value = sums[row, column] * row_scale * scales[column] + biases[column]
            out[column] = out[column] + value if step.adds else value


def multiply(arguments: Any, context: Any, first: int, last: int) -> None:
    step, workspace = arguments[0], context[0].workspace
    (rows, stride), (panels, words, _) = workspace.shape, step.panels.shape
    word_bytes = step.panels.strides[1]
    near = min(_PREFETCH_BYTES, words * word_bytes // 4)
    most_tiles = min(max(_BLOCK_INPUT_BYTES // (4 * words * MAX_ROWS), _LEAST_BLOCK_TILES), _MOST_BLOCK_TILES)
    blocks = -(-rows // (most_tiles * MAX_ROWS))
    sums = np.empty((min(rows, most_tiles * MAX_ROWS), PANEL), np.float32)
    first_panel, end_panel = share(panels, first, last)
    for block in range(blocks):
        top = block * rows // blocks
        height = (block + 1) * rows // blocks - top
        tiles = -(-height // MAX_ROWS)
        for panel in range(first_panel, end_panel):
            for word in range(0, words, _BLOCK_WORDS):
                depth = min(_BLOCK_WORDS, words - word)
                for index in range(tiles):
                    row = index * height // tiles
                    count = (index + 1) * height // tiles - row
                    # Several tiles share the fetching of the next block, so that memory never stands idle.
                    ahead = near if tiles == 1 else depth * word_bytes * (tiles + index) // tiles
                    weights, x = step.panels[panel, word], workspace[top + row, step.source + word :]
                    pace = UNROLL * word_bytes // tiles
                    _tile(weights, x, stride, count, depth, sums[row], PANEL, word > 0, ahead, pace)
            write_sums(step, workspace[top : top + height], panel, sums)


class Quantization(NamedTuple):
    source: Columns
    target: Columns  # two inputs a column, and then their scale


def quantize(arguments: Any, context: Any, first: int, last: int) -> None:
    """Turns input rows into 16-bit integers. With 15 bits an outlier does no harm, so one scale serves a whole row."""
    step, workspace = arguments[0], context[0].workspace
    for row in range(*share(len(workspace), first, last)):
        x = workspace[row, step.source.start : step.source.stop]
        integers = workspace[row, step.target.start : step.target.stop].view(np.int16)
        peak = _F(1e-30)
        for column in range(len(x)):
            peak = larger(peak, abs(x[column]))
        inverse = _F(_LARGEST_INPUT) / peak
        for column in range(len(x)):
            integers[column] = np.int32(np.floor(x[column] * inverse + _F(0.5)))
        workspace[row, step.target.stop - 1] = peak / _F(_LARGEST_INPUT)
