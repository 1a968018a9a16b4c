"""The product with bfloat16 weights on Intel's matrix unit, where a pass over 16 tokens costs about what one does.

The unit takes only bfloat16, and sums in float32. A float32 input is exactly the sum of three bfloat16 terms, and
all three are multiplied, so no input is rounded. Rows don't affect one another, so here too a wide pass is
bit-identical to single passes.
"""

import sys
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from draftscope.app.kernels.compiled.cache import helper
from draftscope.app.kernels.compiled.instructions import BYTES, FEATURES, LINE_BYTES, call, emit_prefetch
from draftscope.app.kernels.compiled.plan import Columns, share
from draftscope.app.kernels.compiled.product import PANEL, write_sums

TERMS = 3
STEP_INPUTS = LINE_BYTES // 2

_ROWS = 16  # of a register, each one line long
_SUMS, _WEIGHTS, _INPUTS = (0, 1), (2, 3), (4, 5, 6)  # the registers, for a panel's halves and for the terms
_WORD_BYTES = 4 * PANEL  # a panel's weights for two inputs
_STEP_LINES = _ROWS * _WORD_BYTES // LINE_BYTES
_BLOCK_INPUT_BYTES = 1200 << 10  # of the inputs, which stay in cache while the weights stream past
_PREFETCH_BYTES = 16 << 10
_BFLOAT16_BITS = 0xFFFF0000
_REGISTER, _LONG = ir.IntType(8), ir.IntType(64)


@cache
def usable() -> bool:
    """Whether the matrix unit can be used.

    Linux lends the registers only to a process that has asked for them. No other system has been tried.
    """
    return {"+amx-bf16", "+avx512bw"} <= FEATURES and sys.platform == "linux" and bool(torch.cpu._init_amx())


def _emit(builder: Any, name: str, *operands: Any) -> None:
    """Emits one x86 intrinsic. A Python integer is a register's number."""
    arguments = (_REGISTER(each) if isinstance(each, int) else each for each in operands)
    call(builder, f"llvm.x86.{name}", ir.VoidType(), *arguments)


def _at(builder: Any, address: Any, offset: Any) -> Any:
    return builder.inttoptr(builder.add(address, offset), BYTES)


def _instructions(emit: Callable[..., None]) -> Any:
    """`emit(builder, *integers)` as a compiled function of a tuple of integers."""

    @intrinsic
    def instructions(typing: Any, integers: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            emit(builder, *(builder.extract_value(values[0], index) for index in range(len(integers))))

        return types.void(types.Tuple([types.int64] * len(integers))), generate

    return instructions


@_instructions
def _load_shapes(builder: Any, address: Any) -> None:
    _emit(builder, "ldtilecfg", builder.inttoptr(address, BYTES))


@_instructions
def _accumulate(builder: Any, weights: Any, inputs: Any, stride: Any, ahead: Any, pace: Any) -> None:
    """Prefetches from `ahead`, `pace` bytes apart. That goes between the products, as a burst would stall them."""
    pairs = list(product(range(TERMS), range(len(_SUMS))))
    for index, (term, half) in enumerate(pairs):
        if term == 0:
            source = _at(builder, weights, _LONG(half * LINE_BYTES))
            _emit(builder, "tileloadd64", _WEIGHTS[half], source, _LONG(_WORD_BYTES))
        for line in range(index * _STEP_LINES // len(pairs), (index + 1) * _STEP_LINES // len(pairs)):
            emit_prefetch(builder, _at(builder, ahead, builder.mul(pace, _LONG(line))))
        if half == 0:
            _emit(builder, "tileloadd64", _INPUTS[term], _at(builder, inputs, _LONG(term * LINE_BYTES)), stride)
        _emit(builder, "tdpbf16ps", _SUMS[half], _INPUTS[term], _WEIGHTS[half])


@_instructions
def _take_sums(builder: Any, address: Any) -> None:
    for half, total in enumerate(_SUMS):
        _emit(builder, "tilestored64", total, _at(builder, address, _LONG(half * LINE_BYTES)), _LONG(4 * PANEL))
        _emit(builder, "tilezero", total)


@_instructions
def _release(builder: Any) -> None:
    _emit(builder, "tilerelease")


def _shapes(rows: int) -> bytes:
    """The 64 bytes that `ldtilecfg` reads: palette 1, each register's bytes a row, and each one's rows."""
    heights = [rows] * len(_SUMS) + [_ROWS] * len(_WEIGHTS) + [rows] * len(_INPUTS)
    widths = LINE_BYTES.to_bytes(2, "little") * len(heights)
    return b"\1".ljust(16, b"\0") + widths.ljust(32, b"\0") + bytes(heights).ljust(16, b"\0")


_SHAPES = np.array([list(_shapes(rows)) for rows in range(_ROWS + 1)], np.uint8)


def multiply_terms(arguments: Any, context: Any, first: int, last: int) -> None:
    step, workspace = arguments[0], context[0].workspace
    rows, stride, (panels, words, _) = len(workspace), workspace.strides[0], step.panels.shape
    panel_bytes, tiles = words * _WORD_BYTES, -(-rows // _ROWS)
    height = -(-rows // tiles)
    block_tiles = max(2, _BLOCK_INPUT_BYTES // (height * TERMS * 4 * words))
    sums = np.empty((height, PANEL), np.float32)
    _load_shapes((np.int64(_SHAPES[height].ctypes.data),))  # which also clears the sums
    for block in range(0, tiles, block_tiles):
        count = min(block_tiles, tiles - block)
        pace = -(-LINE_BYTES // count)
        for panel in range(*share(panels, first, last)):
            weights = np.int64(step.panels[panel].ctypes.data)
            for index in range(count):
                start = (block + index) * height
                top = min(start, rows - height)  # the last tile overlaps the one before, to stay in the workspace
                inputs = np.int64(workspace[top, step.source :].ctypes.data)
                # Several tiles share the fetching of the next panel, so that memory never stands idle.
                ahead = weights + (_PREFETCH_BYTES if count == 1 else panel_bytes * (count + index) // count)
                for at in range(words // _ROWS):
                    terms, coming = inputs + at * TERMS * LINE_BYTES, ahead + at * _STEP_LINES * pace
                    _accumulate((weights + at * _STEP_LINES * LINE_BYTES, terms, stride, coming, pace))
                _take_sums((np.int64(sums.ctypes.data),))
                write_sums(step, workspace[start : top + height], panel, sums[start - top :])
    _release(())


@_instructions
def _multiply_registers(builder: Any) -> None:
    for term, half in product(_INPUTS, range(len(_SUMS))):
        _emit(builder, "tdpbf16ps", _SUMS[half], term, _WEIGHTS[half])


@helper
def run_at_peak(steps: int) -> int:
    """Multiplies without reading memory, to find the unit's limit. Gives the weights times tokens that were done."""
    _load_shapes((np.int64(_SHAPES[_ROWS].ctypes.data),))
    for _ in range(steps):
        _multiply_registers(())
    _release(())
    return steps * _ROWS * STEP_INPUTS * PANEL


class Split(NamedTuple):
    source: Columns
    target: Columns  # for each STEP_INPUTS inputs, a line of each term


def split(arguments: Any, context: Any, first: int, last: int) -> None:
    step, workspace = arguments[0], context[0].workspace
    for row in range(*share(len(workspace), first, last)):
        x = workspace[row, step.source.start : step.source.stop]
        terms = workspace[row, step.target.start : step.target.stop].view(np.uint16)
        for start in range(0, len(x), STEP_INPUTS):
            inputs, lines = x[start:], terms[TERMS * start :]
            for column in range(STEP_INPUTS):
                rest = inputs[column]
                for term in range(TERMS):
                    bits = np.uint32(np.float32(rest).view(np.uint32) & _BFLOAT16_BITS)
                    lines[term * STEP_INPUTS + column] = bits >> 16
                    rest -= bits.view(np.float32)
