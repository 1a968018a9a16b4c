"""A token's inputs as bytes, for the product with quantized weights, as LLVM vector code.

Each block of inputs gets a scale of its own, as in llama.cpp, and no token's bytes depend on another's. In memory the
bytes are followed by words: the scale, then what each run's sum starts from, or else the sums for the minimums.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from draftscope.app.kernels.compiled.block_types import BlockType
from draftscope.app.kernels.compiled.dots import Dot
from draftscope.app.kernels.compiled.instructions import INT, call
from draftscope.app.kernels.compiled.vectors import BYTE, FLOAT, SHORT, Vectors

_GROUP = 32  # the inputs that share a minimum
_LARGEST = 127.0
_SMALLEST_PEAK = 0x0D800000  # the bits of 2^-100, so that zeros aren't divided by zero
_ROUNDER = 1.5 * 2**23  # added to a float, it leaves the nearest integer in the lowest bits


def offset_of(kind: BlockType, dot: type[Dot]) -> int:
    """What the products' weights are too large by."""
    return 128 if kind.signed and dot.offsets_signed else kind.offset


def input_bytes(kind: BlockType) -> int:
    """The size of a block of inputs."""
    sums = kind.inputs // _GROUP // 2 if kind.has_minimums else kind.inputs // kind.run
    return kind.inputs + 4 * (1 + sums)


def _sum(vectors: Vectors, shorts: Any, places: list[int]) -> Any:
    chosen = vectors.shuffled(shorts, places)
    return call(vectors.builder, f"llvm.vector.reduce.add.v{len(places)}i16", SHORT, chosen)


def _emit_sums(vectors: Vectors, kind: BlockType, dot: type[Dot], shorts: Any, step: Any, sums: Any) -> None:
    """Stores the sums of the inputs of one step."""
    builder = vectors.builder
    if kind.has_minimums:
        groups = vectors.lanes // _GROUP
        for own in range(groups):
            # The tile takes a word's even minimums and then its odd ones, so the middle two change places.
            group = builder.add(builder.mul(step, INT(groups)), INT(own))
            middle = builder.and_(builder.xor(group, builder.lshr(group, INT(1))), INT(1))
            place = builder.xor(group, builder.mul(middle, INT(3)))
            total = _sum(vectors, shorts, [*range(own * _GROUP, (own + 1) * _GROUP)])
            vectors.store(total, sums, builder.mul(place, INT(2)))
    elif offset := offset_of(kind, dot):
        part_type = ir.IntType(32 // dot.parts)
        first = vectors.at(sums, builder.mul(step, INT(4 * vectors.lanes // kind.run)), BYTE)
        for run, start in enumerate(range(0, vectors.lanes, kind.run)):
            for part in range(dot.parts):
                run_order = kind.input_order[start : start + kind.run]
                places = [each for place, each in enumerate(run_order) if place % 4 * dot.parts // 4 == part]
                total = builder.sext(_sum(vectors, shorts, places), part_type)
                vectors.store(builder.mul(total, part_type(-offset)), first, 4 * run + 4 // dot.parts * part)


def _peak(builder: Any, kind: BlockType, source: Any) -> Any:
    """The size of input that becomes 127."""
    vectors = Vectors(builder, _GROUP)
    # Floats of one sign are ordered as their bits are, with NaN above all, so a NaN reaches the scale.
    peaks = vectors.each(_SMALLEST_PEAK)
    least = INT(0)  # that keeps within `largest_sum`
    half = kind.run // 2
    for start in range(0, kind.inputs, _GROUP):
        sizes = builder.and_(vectors.load(source, 4 * start, vectors.words), vectors.each(0x7FFFFFFF))
        peaks = call(builder, f"llvm.smax.v{_GROUP}i32", vectors.words, peaks, sizes)
        for first in range(0, _GROUP if kind.largest_sum else 0, half):
            total = vectors.total(
                vectors.shuffled(builder.bitcast(sizes, vectors.floats), [*range(first, first + half)])
            )
            needed = builder.fmul(total, FLOAT(_LARGEST / (kind.largest_sum - half)))  # with room for rounding
            least = call(builder, "llvm.umax.i32", INT, least, builder.bitcast(needed, INT))
    peak = call(builder, f"llvm.vector.reduce.smax.v{_GROUP}i32", INT, peaks)
    return builder.bitcast(call(builder, "llvm.umax.i32", INT, peak, least), FLOAT)


def emit_quantization(builder: Any, kind: BlockType, dot: type[Dot], source: Any, target: Any) -> None:
    """Quantizes one block. Both pointers are to bytes."""
    count = len(kind.input_order)
    vectors = Vectors(builder, count)
    peak = _peak(builder, kind, source)
    vectors.store(builder.fdiv(peak, FLOAT(_LARGEST)), target, kind.inputs)
    inverse = vectors.broadcast(builder.fdiv(FLOAT(_LARGEST), peak))
    with cgutils.for_range(builder, INT(kind.inputs // count)) as loop:
        x = vectors.load(source, builder.mul(loop.index, INT(4 * count)), vectors.floats)
        rounded = builder.fadd(builder.fmul(x, inverse), vectors.floats([_ROUNDER] * count))
        shorts = builder.trunc(builder.bitcast(rounded, vectors.words), ir.VectorType(SHORT, count))
        ordered = vectors.shuffled(builder.trunc(shorts, ir.VectorType(BYTE, count)), [*kind.input_order])
        vectors.store(ordered, target, builder.mul(loop.index, INT(count)))
        _emit_sums(vectors, kind, dot, shorts, loop.index, vectors.at(target, kind.inputs + 4, BYTE))
