"""The innermost loop of the matrix product, as LLVM vector code.

A panel holds two vectors' worth of outputs' weights, input by input, so that it is read in one sweep.
Each weight is widened in a register and used for several tokens before the next is read, which is why
they cost about what one does. Every output is summed in the same order whatever the number of tokens,
so a wide pass gives results bit-identical to those of single passes.

Inputs are read a 32-bit word at a time. A word is one float32 or, for int8 weights, two int16s.
"""

import platform
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from draftscope.app.kernels.compiled.dots import pairwise_products
from draftscope.app.kernels.compiled.instructions import (
    BYTES,
    FEATURES,
    INT,
    LINE_BYTES,
    call,
    emit_prefetch,
    first_element,
    opaque,
)
from draftscope.app.kernels.compiled.vectors import SHORT, Vectors


class Geometry(NamedTuple):
    lanes: int
    rows: int  # each keeps two sums in registers; any more would spill

    @property
    def panel(self) -> int:
        return 2 * self.lanes


NARROW = Geometry(lanes=8, rows=6)
WIDEST = Geometry(lanes=16, rows=10) if "+avx512bw" in FEATURES else NARROW
UNROLL = 4
# numba has no 16-bit floats, so an array's element type only stands for what its bits mean.
FLOAT32, BFLOAT16, FLOAT16, INT8 = types.float32, types.uint16, types.int16, types.int8

# Without F16C, LLVM would widen float16 by calling a helper that numba doesn't link, and the process would crash.
_WIDENS_FLOAT16 = "+f16c" in FEATURES or platform.machine().lower() in ("arm64", "aarch64")


def _vector_at(builder: Any, pointer: Any, index: int, element: Any, lanes: int) -> Any:
    return builder.gep(builder.bitcast(pointer, ir.VectorType(element, lanes).as_pointer()), [INT(index)])


def _float16_from_bits(builder: Any, halves: Any, lanes: int) -> Any:
    floats, ints = ir.VectorType(ir.FloatType(), lanes), ir.VectorType(INT, lanes)

    def each(value: int) -> Any:
        return ints([value] * lanes)

    bits = builder.zext(halves, ints)
    magnitude = builder.shl(builder.and_(bits, each(0x7FFF)), each(13))
    # The exponents' biases differ by 112. Infinity and NaN instead keep an exponent of all ones.
    scaled = builder.bitcast(builder.fmul(builder.bitcast(magnitude, floats), floats([2.0**112] * lanes)), ints)
    finite = builder.icmp_unsigned("<", magnitude, each(0x7C00 << 13))
    unsigned = builder.select(finite, scaled, builder.or_(magnitude, each(0x7F800000)))
    return builder.bitcast(builder.or_(unsigned, builder.shl(builder.and_(bits, each(0x8000)), each(16))), floats)


def widen(builder: Any, pointer: Any, kind: Any, lanes: int) -> list[Any]:
    """The weights for one word of input, as two vectors."""
    floats, ints = ir.VectorType(ir.FloatType(), lanes), ir.VectorType(INT, lanes)

    def load(element: Any, count: int = lanes) -> list[Any]:
        return [builder.load(_vector_at(builder, pointer, half, element, count), align=1) for half in range(2)]

    if kind == BFLOAT16:  # the two vectors are interleaved, so a shift and a mask part them
        pairs = builder.load(_vector_at(builder, pointer, 0, INT, lanes), align=1)
        halves = [builder.shl(pairs, ints([16] * lanes)), builder.and_(pairs, ints([-65536] * lanes))]
        return [builder.bitcast(half, floats) for half in halves]
    if kind == INT8:
        return [builder.sext(half, ir.VectorType(SHORT, 2 * lanes)) for half in load(ir.IntType(8), 2 * lanes)]
    if kind == FLOAT16 and not _WIDENS_FLOAT16:
        return [_float16_from_bits(builder, half, lanes) for half in load(SHORT)]
    return [builder.fpext(half, floats) for half in load(ir.HalfType())] if kind == FLOAT16 else load(ir.FloatType())


def _multiply_add(builder: Any, weights: Any, words: Any, sums: Any) -> Any:
    lanes, inputs = sums.type.count, builder.bitcast(words, weights.type)
    if sums.type.element != INT:
        return call(builder, f"llvm.fmuladd.v{lanes}f32", sums.type, weights, inputs, sums)
    # With VNNI, LLVM makes one instruction of these.
    return builder.add(sums, pairwise_products(Vectors(builder, lanes), weights, inputs))


class _Arguments(NamedTuple):
    weights: Any
    x: Any
    x_stride: Any
    rows: Any
    words: Any
    out: Any
    out_stride: Any
    resume: Any
    ahead: Any
    pace: Any


def _emit_tile(builder: Any, rows: int, kind: Any, lanes: int, given: _Arguments) -> None:
    floats, ints, long = ir.VectorType(ir.FloatType(), lanes), ir.VectorType(INT, lanes), given.words.type
    word_bytes = 2 * lanes * (4 if kind == FLOAT32 else 2)
    panel, words = builder.bitcast(given.weights, BYTES), builder.bitcast(given.x, INT.as_pointer())
    inputs = [opaque(builder, builder.gep(words, [builder.mul(given.x_stride, long(row))])) for row in range(rows)]
    out_rows = [builder.gep(given.out, [builder.mul(given.out_stride, long(row))]) for row in range(rows)]
    outs = [_vector_at(builder, out, half, ir.FloatType(), lanes) for out in out_rows for half in range(2)]

    def so_far(out: Any) -> Any:
        return builder.select(given.resume, builder.load(out, align=4), floats(None))

    sums = [cgutils.alloca_once_value(builder, ints(None) if kind == INT8 else so_far(out)) for out in outs]
    with cgutils.for_range(builder, builder.sdiv(given.words, long(UNROLL))) as loop:
        ahead = builder.gep(panel, [builder.add(given.ahead, builder.mul(loop.index, given.pace))])
        for offset in range(0, UNROLL * word_bytes, LINE_BYTES):
            emit_prefetch(builder, builder.gep(ahead, [INT(offset)]))
        for step in range(UNROLL):
            builder.fence("acq_rel", "singlethread")  # no instruction: it stops early loads, which would spill
            index = builder.add(builder.mul(loop.index, long(UNROLL)), long(step))
            weights = widen(builder, builder.gep(panel, [builder.mul(index, long(word_bytes))]), kind, lanes)
            for row, row_input in enumerate(inputs):
                word = builder.insert_element(ints(None), builder.load(builder.gep(row_input, [index])), INT(0))
                word = builder.shuffle_vector(word, word, ints([0] * lanes))
                for weight, total in zip(weights, sums[2 * row : 2 * row + 2], strict=True):
                    builder.store(_multiply_add(builder, weight, word, builder.load(total)), total)

    for total, out in zip(sums, outs, strict=True):
        value = builder.load(total)
        builder.store(builder.fadd(so_far(out), builder.sitofp(value, floats)) if kind == INT8 else value, out, align=4)


def tile_for(geometry: Geometry) -> Any:
    @intrinsic
    def tile(
        typing: Any,
        weights: Any,
        x: Any,
        x_stride: Any,
        rows: Any,
        words: Any,
        out: Any,
        out_stride: Any,
        resume: Any,
        ahead: Any,
        pace: Any,
    ) -> Any:
        """Multiplies `rows` rows of `words` words by a panel, and writes to `out` or, to resume, goes on from it.

        Each array only says where to start. Meanwhile it prefetches from `ahead` bytes past the start of the
        weights, `pace` bytes on for every UNROLL words.
        """
        long = types.intp
        return types.void(weights, x, long, long, long, out, long, types.boolean, long, long), generate

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        given = _Arguments(
            *(
                first_element(context, builder, kind, value) if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, values, strict=True)
            )
        )
        done = builder.append_basic_block()
        switch = builder.switch(given.rows, done)
        for rows in range(1, geometry.rows + 1):
            builder.position_at_end(builder.append_basic_block())
            switch.add_case(rows, builder.block)
            _emit_tile(builder, rows, signature.args[0].dtype, geometry.lanes, given)
            builder.branch(done)
        builder.position_at_end(done)

    return tile
