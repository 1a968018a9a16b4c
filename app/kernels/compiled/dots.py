"""The ways to multiply bytes, a lane's four weights by four inputs. All are exact, so all give the same integers."""

from typing import Any, NamedTuple

from draftscope.app.kernels.compiled.instructions import FEATURES, INT, call, pinned
from draftscope.app.kernels.compiled.vectors import Vectors

_PAIRWISE_PRODUCTS = {16: ("+avx512bw", "llvm.x86.avx512.pmaddw.d.512"), 8: ("+avx2", "llvm.x86.avx2.pmadd.wd")}
_SIGN_BITS = 0x80808080


def pairwise_products(vectors: Vectors, one: Any, other: Any) -> Any:
    """Multiplies 16-bit integers, and adds each lane's two products."""
    feature, instruction = _PAIRWISE_PRODUCTS[vectors.lanes]
    if feature not in FEATURES:
        return vectors.sums_of(2, one, other)
    shorts = (vectors.builder.bitcast(each, vectors.shorts) for each in (one, other))
    return call(vectors.builder, instruction, vectors.words, *shorts)


class Scale(NamedTuple):
    """Signed bytes in a vector of words: the places of those for a lane's two halves, which mostly are the same."""

    words: Any
    low: int
    high: int


class Dot:
    """The portable way. Weights are unsigned, and a run of products is summed in 32 bits."""

    lanes = 8
    rows = 6  # in a tile; each keeps two sums in registers
    parts = 1  # of a lane, each with a sum of its own
    offsets_signed = True  # whether signed weights are made unsigned by adding 128

    def __init__(self, vectors: Vectors) -> None:
        self.vectors = vectors
        self.builder = vectors.builder

    def add(self, total: Any, weights: Any, inputs: Any) -> Any:
        return self.builder.add(total, self.vectors.sums_of(4, weights, inputs, signed=False))

    def add_signed(self, total: Any, weights: Any, inputs: Any) -> Any:
        """The same for weights of eight bits. The total is always one of 32."""
        return self.add(total, self.builder.xor(weights, self.vectors.each(_SIGN_BITS)), inputs)

    def scale(self, scale: Scale) -> Any:
        """The scale as `widened` takes it."""
        return self.builder.ashr(self.vectors.shifted(scale.words, 8 * scale.low - 24), self.vectors.each(24))

    def widened(self, total: Any, scale: Any = None) -> Any:
        """What `add` has summed, in 32 bits and times the scale."""
        return total if scale is None else self.builder.mul(total, scale)


class Vnni(Dot):
    """x86's one instruction for the portable way's arithmetic."""

    def add(self, total: Any, weights: Any, inputs: Any) -> Any:
        vectors = self.vectors
        operands = (self.builder.bitcast(each, vectors.bytes) for each in (weights, inputs))
        return call(self.builder, f"llvm.x86.avx512.vpdpbusd.{32 * vectors.lanes}", vectors.words, total, *operands)


class WideVnni(Vnni):
    lanes = 16
    rows = 10


class Avx2(Dot):
    """Sums a run in a lane's two halves, and applies the scale in the instruction that widens them.

    A half may wrap around on the way: with the weights' offset taken off, the sum of a run fits its 16 bits.
    """

    parts = 2
    offsets_signed = False

    def _pairs(self, weights: Any, inputs: Any) -> Any:
        operands = (self.builder.bitcast(each, self.vectors.bytes) for each in (weights, inputs))
        return call(self.builder, "llvm.x86.avx2.pmadd.ub.sw", self.vectors.shorts, *operands)

    def add(self, total: Any, weights: Any, inputs: Any) -> Any:
        builder = self.builder
        halves = builder.add(builder.bitcast(total, self.vectors.shorts), self._pairs(weights, inputs))
        return pinned(builder, builder.bitcast(halves, self.vectors.words))

    def add_signed(self, total: Any, weights: Any, inputs: Any) -> Any:
        builder = self.builder
        kind = self.vectors.bytes
        signs = builder.bitcast(weights, kind)
        sizes, moved = (
            call(builder, "llvm.x86.avx2.psign.b", kind, builder.bitcast(each, kind), signs)
            for each in (weights, inputs)
        )
        return pinned(builder, builder.add(total, self.widened(self._pairs(sizes, moved))))

    def scale(self, scale: Scale) -> Any:
        vectors = self.vectors
        order = [
            4 * lane + byte for lane in range(self.lanes) for byte in (scale.low, scale.low, scale.high, scale.high)
        ]
        copies = vectors.shuffled(self.builder.bitcast(scale.words, vectors.bytes), order)
        halves = self.builder.ashr(self.builder.bitcast(copies, vectors.shorts), vectors.shorts([8] * 2 * self.lanes))
        return self.builder.bitcast(halves, vectors.words)

    def widened(self, total: Any, scale: Any = None) -> Any:
        return pairwise_products(self.vectors, total, self.vectors.each(0x00010001) if scale is None else scale)


class Neon(Dot):
    """Arm's `sdot`, which takes signed bytes. Weights of up to seven bits are the same either way."""

    rows = 4  # a vector takes two of its registers
    offsets_signed = False

    def add(self, total: Any, weights: Any, inputs: Any) -> Any:
        builder = self.builder
        register = Vectors(builder, 4)
        sums = []
        for start in (0, 4):
            own, *operands = (
                self.vectors.shuffled(each, [*range(start, start + 4)]) for each in (total, weights, inputs)
            )
            operands = [builder.bitcast(each, register.bytes) for each in operands]
            sums.append(call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", register.words, own, *operands))
        return builder.shuffle_vector(*sums, self.vectors.words([INT(lane) for lane in range(self.lanes)]))

    def add_signed(self, total: Any, weights: Any, inputs: Any) -> Any:
        return self.add(total, weights, inputs)


_BY_FEATURE = {"+avx512vnni": WideVnni, "+avxvnni": Vnni, "+avx2": Avx2, "+dotprod": Neon}
DOTS = {dot.__name__: dot for dot in (Dot, *_BY_FEATURE.values())}
FASTEST = next((dot for feature, dot in _BY_FEATURE.items() if feature in FEATURES), Dot)
