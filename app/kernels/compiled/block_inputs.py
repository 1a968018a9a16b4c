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

_GROUP = 32  # inputs at a time, and for each minimum
_LARGEST = 127.0
_SMALLEST_PEAK = 0x0D800000  # the bits of 2^-100, so that zeros aren't divided by zero
_ROUNDER = 1.5 * 2**23  # added to a float, it leaves the nearest integer in the lowest bits


def offset_of(kind: BlockType, dot: type[Dot]) -> int:
    """What the products' weights are too large by."""
    return 128 if kind.signed and dot.offsets_signed else kind.offset


def input_bytes(kind: BlockType) -> int:
    """The size of a block of inputs."""
    sums = kind.inputs // _GROUP // 2 if kind.floats == 2 else kind.inputs // kind.run
    return kind.inputs + 4 * (1 + sums)


def _sum(vectors: Vectors, shorts: Any, places: list[int]) -> Any:
    chosen = vectors.shuffled(shorts, places)
    return call(vectors.builder, f"llvm.vector.reduce.add.v{len(places)}i16", SHORT, chosen)


def _emit_sums(vectors: Vectors, kind: BlockType, dot: type[Dot], shorts: Any, group: Any, sums: Any) -> None:
    builder = vectors.builder
    if kind.floats == 2:
        # The tile takes a word's minimums as its even bytes and then its odd ones, so the second and third change places.
        middle = builder.and_(builder.xor(group, builder.lshr(group, INT(1))), INT(1))
        place = builder.xor(group, builder.mul(middle, INT(3)))
        vectors.store(_sum(vectors, shorts, [*range(_GROUP)]), sums, builder.mul(place, INT(2)))
    elif offset := offset_of(kind, dot):
        part_type = ir.IntType(32 // dot.parts)
        own = vectors.at(sums, builder.mul(group, INT(4 * _GROUP // kind.run)), BYTE)
        for run, start in enumerate(range(0, _GROUP, kind.run)):
            for part in range(dot.parts):
                places = [start + place for place in range(kind.run) if place % 4 * dot.parts // 4 == part]
                total = builder.sext(_sum(vectors, shorts, places), part_type)
                vectors.store(builder.mul(total, part_type(-offset)), own, 4 * run + 4 // dot.parts * part)


def emit_quantization(builder: Any, kind: BlockType, dot: type[Dot], source: Any, target: Any) -> None:
    """Quantizes one block. Both pointers are to bytes."""
    vectors = Vectors(builder, _GROUP)
    groups = kind.inputs // _GROUP
    # Floats of one sign are ordered as their bits are, with NaN above all, so a NaN reaches the scale.
    peaks = vectors.each(_SMALLEST_PEAK)
    for group in range(groups):
        size = builder.and_(vectors.load(source, 4 * _GROUP * group, vectors.words), vectors.each(0x7FFFFFFF))
        peaks = call(builder, f"llvm.smax.v{_GROUP}i32", vectors.words, peaks, size)
    peak = builder.bitcast(call(builder, f"llvm.vector.reduce.smax.v{_GROUP}i32", INT, peaks), FLOAT)
    vectors.store(builder.fdiv(peak, FLOAT(_LARGEST)), target, kind.inputs)
    inverse = vectors.broadcast(builder.fdiv(FLOAT(_LARGEST), peak))
    with cgutils.for_range(builder, INT(groups)) as loop:
        x = vectors.load(source, builder.mul(loop.index, INT(4 * _GROUP)), vectors.floats)
        rounded = builder.fadd(builder.fmul(x, inverse), vectors.floats([_ROUNDER] * _GROUP))
        shorts = builder.trunc(builder.bitcast(rounded, vectors.words), ir.VectorType(SHORT, _GROUP))
        vectors.store(builder.trunc(shorts, ir.VectorType(BYTE, _GROUP)), target, builder.mul(loop.index, INT(_GROUP)))
        _emit_sums(vectors, kind, dot, shorts, loop.index, vectors.at(target, kind.inputs + 4, BYTE))
