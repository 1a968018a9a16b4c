"""How fast a device can read its memory, and how fast it can calculate. No kernel beats either."""

import time
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from llvmlite import ir
from numba import njit, prange, types
from numba.core import cgutils
from numba.extending import intrinsic

from draftscope.app.kernels.compiled import amx
from draftscope.app.kernels.compiled.dots import FASTEST
from draftscope.app.kernels.compiled.instructions import INT, LINE_BYTES, call, prefetch
from draftscope.app.kernels.compiled.memory import Array, allocate
from draftscope.app.kernels.compiled.threads import LAUNCH, thread_count
from draftscope.app.kernels.compiled.tile import WIDEST
from draftscope.app.kernels.compiled.vectors import Vectors

_SWEPT_BYTES = 512 << 20
_PREFETCH_BYTES = 8192
_SUMS = 12  # enough independent ones to hide the latency
_STEPS = 2_000_000
_LANES = WIDEST.lanes
_BYTES = 4 * FASTEST.lanes
_SIDE = 4096  # of the matrices that a GPU multiplies
_QUEUED = 8  # operations for one timing on a GPU, so that waiting for the end counts for little


class Rates(NamedTuple):
    """In a second."""

    bytes: float
    operations: float


@intrinsic
def _multiply_adds(typing: Any, factor: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = ir.VectorType(ir.FloatType(), _LANES)
        each = builder.insert_element(floats([0.5] * _LANES), values[0], INT(0))
        sums = [cgutils.alloca_once_value(builder, floats([index + 2.0] * _LANES)) for index in range(_SUMS)]
        with cgutils.for_range(builder, INT(_STEPS)):
            for total in sums:
                builder.store(
                    call(builder, f"llvm.fmuladd.v{_LANES}f32", floats, builder.load(total), each, each), total
                )
        result = values[0]
        for total in sums:
            result = call(builder, f"llvm.vector.reduce.fadd.v{_LANES}f32", result.type, result, builder.load(total))
        return result

    return types.float32(types.float32), generate


@intrinsic
def _byte_products(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = Vectors(builder, FASTEST.lanes)
        dot, inputs = FASTEST(vectors), vectors.broadcast(values[0])
        sums = [cgutils.alloca_once_value(builder, vectors.each(index)) for index in range(_SUMS)]
        with cgutils.for_range(builder, INT(_STEPS)):
            # The weights change at every step, or LLVM would multiply them only once.
            for total, other in zip(sums, [*sums[1:], sums[0]], strict=True):
                builder.store(dot.add(builder.load(total), builder.load(other), inputs), total)
        return builder.extract_element(reduce(builder.xor, map(builder.load, sums)), INT(0))

    return types.int32(types.int32), generate


@njit(parallel=True, nogil=True)
def _calculate_in_bytes(factors: Array) -> int:
    words = factors.view(np.int32)
    for thread in prange(len(words)):
        words[thread] = _byte_products(words[thread])
    return _BYTES * _SUMS * _STEPS * len(words)


@njit(parallel=True, nogil=True)
def _calculate(factors: Array) -> int:
    """Does nothing but multiply-adds, and gives their number."""
    for thread in prange(len(factors)):
        factors[thread] = _multiply_adds(factors[thread])
    return _LANES * _SUMS * _STEPS * len(factors)


@njit(parallel=True, nogil=True)
def _calculate_with_amx(factors: Array) -> int:
    done = 0
    for _ in prange(len(factors)):
        done += amx.run_at_peak(_STEPS // 10)
    return done


@njit(parallel=True, nogil=True)
def _sweep(lines: Array, address: int) -> int:
    total = 0
    for line in prange(len(lines)):
        prefetch(address + np.int64(line) * LINE_BYTES + _PREFETCH_BYTES)
        total += lines[line, 0]
    return total


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cpu_meter(with_amx: bool = False, in_bytes: bool = False) -> Callable[[], Rates]:
    """A function that takes one sample of the CPU's rates, in float32, on its matrix unit, or in bytes."""
    calculate = _calculate_with_amx if with_amx else _calculate_in_bytes if in_bytes else _calculate
    lines = allocate(_SWEPT_BYTES).view(np.int64).reshape(-1, LINE_BYTES // 8)
    lines.fill(1)

    def sample() -> Rates:
        with LAUNCH:
            reading = seconds_of(partial(_sweep, lines, lines.ctypes.data))
            start = time.perf_counter()
            multiply_adds = calculate(np.full(thread_count(), 0.5, np.float32))
        return Rates(_SWEPT_BYTES / reading, 2 * multiply_adds / (time.perf_counter() - start))

    sample()  # which compiles them
    return sample


def torch_meter(device: torch.device) -> Callable[[], Rates]:
    """The same for a GPU, from a product with one token and one with very many."""
    weights = torch.randn(_SWEPT_BYTES // (_SIDE * torch.float16.itemsize), _SIDE, device=device, dtype=torch.float16)
    square = weights[:_SIDE]

    def product_seconds(tokens: torch.Tensor, matrix: torch.Tensor) -> float:
        start = time.perf_counter()
        for _ in range(_QUEUED):
            product = torch.nn.functional.linear(tokens, matrix)
        product[0, 0].item()  # waits for the device
        return (time.perf_counter() - start) / _QUEUED

    def sample() -> Rates:
        reading = product_seconds(weights[:1], weights)
        return Rates(weights.nbytes / reading, 2 * _SIDE**3 / product_seconds(square, square))

    sample()
    return sample
