"""LLVM's vector operations, for code in which a lane is a 32-bit word of four bytes."""

from typing import Any

from llvmlite import ir

from draftscope.app.kernels.compiled.instructions import INT, call

BYTE, SHORT, FLOAT = ir.IntType(8), ir.IntType(16), ir.FloatType()
EACH_BYTE = 0x01010101


class Vectors:
    """Emits operations on vectors of one size."""

    def __init__(self, builder: Any, lanes: int) -> None:
        self.builder = builder
        self.lanes = lanes
        self.words = ir.VectorType(INT, lanes)
        self.shorts = ir.VectorType(SHORT, 2 * lanes)
        self.bytes = ir.VectorType(BYTE, 4 * lanes)
        self.floats = ir.VectorType(FLOAT, lanes)

    def each(self, word: int) -> Any:
        return self.words([word] * self.lanes)

    def at(self, pointer: Any, offset: Any, kind: Any) -> Any:
        """A pointer to a `kind`, `offset` bytes on from a pointer to bytes."""
        moved = self.builder.gep(pointer, [INT(offset) if isinstance(offset, int) else offset])
        return self.builder.bitcast(moved, kind.as_pointer())

    def load(self, pointer: Any, offset: Any, kind: Any) -> Any:
        return self.builder.load(self.at(pointer, offset, kind), align=1)

    def store(self, value: Any, pointer: Any, offset: Any) -> None:
        self.builder.store(value, self.at(pointer, offset, value.type), align=1)

    def shuffled(self, vector: Any, order: list[int]) -> Any:
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(INT, len(order))(order))

    def broadcast(self, value: Any) -> Any:
        single = self.builder.insert_element(ir.VectorType(value.type, self.lanes)(None), value, INT(0))
        return self.shuffled(single, [0] * self.lanes)

    def shifted(self, words: Any, right: int) -> Any:
        """A negative count shifts to the left."""
        return self.builder.lshr(words, self.each(right)) if right >= 0 else self.builder.shl(words, self.each(-right))

    def bits(self, words: Any, right: int, mask: int) -> Any:
        """The words shifted, with each byte masked."""
        return self.builder.and_(self.shifted(words, right), self.each(mask * EACH_BYTE))

    def multiply_add(self, one: Any, other: Any, total: Any) -> Any:
        return call(self.builder, f"llvm.fmuladd.v{self.lanes}f32", self.floats, one, other, total)

    def total(self, floats: Any) -> Any:
        """The sum of all lanes, by halves."""
        while (half := floats.type.count // 2) > 0:
            floats = self.builder.fadd(*(self.shuffled(floats, [*range(at, at + half)]) for at in (0, half)))
        return self.builder.extract_element(floats, INT(0))

    def sums_of(self, count: int, one: Any, other: Any, signed: bool = True) -> Any:
        """Multiplies small integers, and adds each lane's `count` products. Only `one` may be unsigned."""
        builder = self.builder
        narrow = self.bytes if count == 4 else self.shorts
        wide = ir.VectorType(INT, narrow.count)
        first = (builder.sext if signed else builder.zext)(builder.bitcast(one, narrow), wide)
        products = builder.mul(first, builder.sext(builder.bitcast(other, narrow), wide))
        total = self.words(None)
        for place in range(count):
            total = builder.add(total, self.shuffled(products, [*range(place, narrow.count, count)]))
        return total
