"""The innermost loop of the matrix product, as LLVM vector code.

A panel holds two vectors' worth of outputs' weights, input by input, so that it is read in one sweep.
Each weight is widened to float32 in a register and used for several tokens before the next is read,
which is why they cost about what one does. Every output is summed in the same order whatever the
number of tokens, so a wide pass gives results bit-identical to those of single passes.
"""

import platform
from typing import Any, NamedTuple

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic


class Geometry(NamedTuple):
    lanes: int
    rows: int  # each keeps two sums in registers; any more would spill

    @property
    def panel(self) -> int:
        return 2 * self.lanes


NARROW = Geometry(lanes=8, rows=6)
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDEST = Geometry(lanes=16, rows=10) if "+avx512f" in _FEATURES else NARROW
# Without F16C, LLVM would widen float16 by calling a helper that numba doesn't link, and the process would crash.
_WIDENS_FLOAT16 = "+f16c" in _FEATURES or platform.machine().lower() in ("arm64", "aarch64")
UNROLL = 4
FLOAT32, BFLOAT16, FLOAT16, INT8 = range(4)
WEIGHT_BYTES = (4, 2, 2, 1)

_LINE_BYTES = 64
_INT, _BYTES = ir.IntType(32), ir.IntType(8).as_pointer()
_STORED = (ir.FloatType(), ir.IntType(16), ir.HalfType() if _WIDENS_FLOAT16 else ir.IntType(16), ir.IntType(8))


def _load(builder: Any, pointer: Any, offset: int, kind: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(pointer, [_INT(offset)]), kind.as_pointer()), align=1)


def _float16_from_bits(builder: Any, halves: Any, lanes: int) -> Any:
    floats, ints = ir.VectorType(ir.FloatType(), lanes), ir.VectorType(_INT, lanes)

    def each(value: int) -> Any:
        return ints([value] * lanes)

    bits = builder.zext(halves, ints)
    magnitude = builder.shl(builder.and_(bits, each(0x7FFF)), each(13))
    # The exponents' biases differ by 112. Infinity and NaN instead keep an exponent of all ones.
    scaled = builder.bitcast(builder.fmul(builder.bitcast(magnitude, floats), floats([2.0**112] * lanes)), ints)
    finite = builder.icmp_unsigned("<", magnitude, each(0x7C00 << 13))
    unsigned = builder.select(finite, scaled, builder.or_(magnitude, each(0x7F800000)))
    return builder.bitcast(builder.or_(unsigned, builder.shl(builder.and_(bits, each(0x8000)), each(16))), floats)


def _widen(builder: Any, panel: Any, index: Any, kind: int, lanes: int) -> list[Any]:
    """One input's weights as two float32 vectors."""
    stored, floats, ints = _STORED[kind], ir.VectorType(ir.FloatType(), lanes), ir.VectorType(_INT, lanes)
    pointer = builder.gep(builder.bitcast(panel, stored.as_pointer()), [builder.mul(index, index.type(2 * lanes))])
    if kind == BFLOAT16:  # the two vectors are interleaved, so a shift and a mask part them
        pairs = _load(builder, pointer, 0, ints)
        halves = [builder.shl(pairs, ints([16] * lanes)), builder.and_(pairs, ints([-65536] * lanes))]
        return [builder.bitcast(half, floats) for half in halves]
    halves = [_load(builder, pointer, offset, ir.VectorType(stored, lanes)) for offset in (0, lanes)]
    if kind == INT8:
        return [builder.sitofp(half, floats) for half in halves]
    if kind == FLOAT16 and not _WIDENS_FLOAT16:
        return [_float16_from_bits(builder, half, lanes) for half in halves]
    return [builder.fpext(half, floats) for half in halves] if kind == FLOAT16 else halves


def _emit_tile(builder: Any, rows: int, kind: int, lanes: int, arguments: dict[str, Any]) -> None:
    floats, ints = ir.VectorType(ir.FloatType(), lanes), ir.VectorType(_INT, lanes)

    def declare(name: str, result: Any, *parameters: Any) -> Any:
        return cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, parameters), name)

    multiply_add = declare(f"llvm.fmuladd.v{lanes}f32", floats, floats, floats, floats)
    prefetch = declare("llvm.prefetch.p0", ir.VoidType(), _BYTES, _INT, _INT, _INT)
    depth = arguments["depth"]
    long = depth.type
    inputs = [builder.gep(arguments["x"], [builder.mul(arguments["x_stride"], long(row))]) for row in range(rows)]
    sums = [[cgutils.alloca_once(builder, floats, zfill=True) for _ in range(2)] for _ in range(rows)]

    with cgutils.for_range(builder, builder.sdiv(depth, long(UNROLL))) as loop:
        ahead = builder.gep(arguments["ahead"], [builder.mul(loop.index, arguments["pace"])])
        for offset in range(0, UNROLL * 2 * lanes * WEIGHT_BYTES[kind], _LINE_BYTES):
            builder.call(prefetch, [builder.gep(ahead, [_INT(offset)]), _INT(0), _INT(2), _INT(1)])
        for step in range(UNROLL):
            index = builder.add(builder.mul(loop.index, long(UNROLL)), long(step))
            weights = _widen(builder, arguments["panel"], index, kind, lanes)
            for row_input, row_sums in zip(inputs, sums, strict=True):
                value = builder.insert_element(floats(None), builder.load(builder.gep(row_input, [index])), _INT(0))
                value = builder.shuffle_vector(value, value, ints([0] * lanes))
                for weight, total in zip(weights, row_sums, strict=True):
                    builder.store(builder.call(multiply_add, [weight, value, builder.load(total)]), total)

    for row, row_sums in enumerate(sums):
        out = builder.gep(arguments["out"], [builder.mul(arguments["stride"], long(row))])
        for half, total in enumerate(row_sums):
            target = builder.bitcast(builder.gep(out, [_INT(half * lanes)]), floats.as_pointer())
            builder.store(builder.load(total), target, align=4)


def _tile_for(kind: int, geometry: Geometry = WIDEST) -> Any:
    @intrinsic
    def tile(typing: Any, panels: Any, panel: Any, x: Any, out: Any, row: Any, rows: Any, ahead: Any, pace: Any) -> Any:
        """out[row : row + rows, this panel's columns] = x[row : row + rows] @ panels[panel].

        Meanwhile it prefetches from `ahead` bytes into the panel, `pace` bytes on for every UNROLL inputs.
        """
        return types.void(panels, types.intp, x, out, *[types.intp] * 4), generate

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        panels, x, out = (context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 2, 3))
        _, panel, _, _, row, rows, ahead, pace = values
        depth, stride = builder.extract_value(x.shape, 1), builder.extract_value(out.shape, 1)
        x_stride = builder.sdiv(builder.extract_value(x.strides, 0), depth.type(4))
        panel_bytes = builder.extract_value(panels.strides, 0)
        start = builder.gep(builder.bitcast(panels.data, _BYTES), [builder.mul(panel, panel_bytes)])
        first_output = builder.add(builder.mul(row, stride), builder.mul(panel, panel.type(geometry.panel)))
        arguments = {
            "panel": start,
            "x": builder.gep(x.data, [builder.mul(row, x_stride)]),
            "x_stride": x_stride,
            "out": builder.gep(out.data, [first_output]),
            "ahead": builder.gep(start, [ahead]),
            "pace": pace,
            "depth": depth,
            "stride": stride,
        }
        for count in range(1, geometry.rows + 1):
            with builder.if_then(builder.icmp_signed("==", rows, rows.type(count))):
                _emit_tile(builder, count, kind, geometry.lanes, arguments)

    return tile


float32_tile, bfloat16_tile, float16_tile, int8_tile = map(_tile_for, (FLOAT32, BFLOAT16, FLOAT16, INT8))
attention_tile = _tile_for(FLOAT32, NARROW)  # narrow, so that any head size in sixteens fits
