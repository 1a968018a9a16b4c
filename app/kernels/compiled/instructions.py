"""Single instructions that numba has no name for, and what this processor offers."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

FEATURES = set((get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(","))
LINE_BYTES = 64
INT, BYTES = ir.IntType(32), ir.IntType(8).as_pointer()


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def emit_prefetch(builder: Any, pointer: Any, once: bool = False, to_write: bool = False) -> None:
    """Emits a prefetch into the processor's second level of cache. Any address is safe.

    On AMD's processors, what is read only `once` passes the caches by, so that Python still finds its own there.
    """
    locality = 0 if once and "+sse4a" in FEATURES else 2
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, INT(int(to_write)), INT(locality), INT(1))


def opaque(builder: Any, value: Any) -> Any:
    """Keeps an address in a register of its own. LLVM would derive each row's from the last, again and again."""
    return builder.asm(ir.FunctionType(value.type, [value.type]), "", "=r,0", [value], side_effect=False)


def pinned(builder: Any, vector: Any) -> Any:
    """Makes an x86 vector be computed here. LLVM would put off a chain of integer sums, and spill its terms."""
    return builder.asm(ir.FunctionType(vector.type, [vector.type]), "", "=x,0", [vector], side_effect=True)


def first_element(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    return context.make_array(array_type)(context, builder, array).data


def _on_counter(emit: Callable[[Any, Any], Any]) -> Any:
    @intrinsic
    def instruction(typing: Any, counter: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, first_element(context, builder, counter, values[0]))

        return types.int64(counter), generate

    return instruction


# Both act on an array's first element, and order the memory accesses around them.
fetch_and_increment = _on_counter(lambda builder, at: builder.atomic_rmw("add", at, ir.IntType(64)(1), "acq_rel"))
load_acquire = _on_counter(lambda builder, at: builder.load_atomic(at, "acquire", 8))


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit_prefetch(builder, builder.inttoptr(values[0], BYTES))

    return types.void(types.int64), generate


@intrinsic
def call_address(typing: Any, address: Any, integers: Any) -> Any:
    """Calls a C function with a tuple of integers or addresses."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arguments = cgutils.unpack_tuple(builder, values[1], len(integers))
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), arguments)

    return types.void(types.int64, integers), generate


@intrinsic
def larger(typing: Any, one: Any, other: Any) -> Any:
    """The larger of two floats, or NaN if either is. Unlike `max`, a loop over it runs in vector registers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call(builder, "llvm.maximum.f32", ir.FloatType(), *values)

    return types.float32(types.float32, types.float32), generate


@intrinsic
def largest(typing: Any, floats: Any) -> Any:
    """The largest of a multiple of 16 floats. A NaN may be passed over."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(floats)(context, builder, values[0])
        kind = ir.VectorType(ir.FloatType(), 16)
        vectors = builder.bitcast(array.data, kind.as_pointer())
        peaks = cgutils.alloca_once_value(builder, kind([-float("inf")] * kind.count))
        with cgutils.for_range(builder, builder.udiv(array.nitems, array.nitems.type(kind.count))) as loop:
            own, so_far = builder.load(builder.gep(vectors, [loop.index]), align=4), builder.load(peaks)
            builder.store(builder.select(builder.fcmp_ordered(">", own, so_far), own, so_far), peaks)
        peak = call(builder, "llvm.vector.reduce.fmax.v16f32", ir.FloatType(), builder.load(peaks))
        peak.fastmath.add("nnan")
        return peak

    return types.float32(floats), generate


@intrinsic
def power_of_two(typing: Any, exponent: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        biased = builder.add(builder.fptosi(values[0], INT), INT(127))
        return builder.bitcast(builder.shl(biased, INT(23)), ir.FloatType())

    return types.float32(types.float32), generate
