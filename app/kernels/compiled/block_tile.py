"""The innermost loop of the product with quantized weights, as LLVM vector code.

A panel holds two vectors' worth of outputs, block by block, and a lane is an output, so nothing is summed across
lanes. Weights are unpacked once and used for every token of the tile. Within a block all sums are exact integers, and
blocks are added in their order, so a wide pass gives results bit-identical to those of single passes.
"""

from typing import Any, NamedTuple

from numba.core import cgutils

from draftscope.app.kernels.compiled.block_inputs import input_bytes, offset_of
from draftscope.app.kernels.compiled.block_types import BlockType, Words
from draftscope.app.kernels.compiled.dots import Dot, pairwise_products
from draftscope.app.kernels.compiled.instructions import BYTES, INT, LINE_BYTES, emit_prefetch, opaque
from draftscope.app.kernels.compiled.tile import FLOAT16, widen
from draftscope.app.kernels.compiled.vectors import BYTE, FLOAT, Vectors

_HALVES = (0, 1)  # of a panel, a vector each


class TileArguments(NamedTuple):
    """Addresses, and sizes in bytes."""

    rows: Any
    weights: Any
    blocks: Any
    x: Any
    out: Any
    stride: Any  # between the rows of either
    biases: Any
    adds: Any  # whether to add to `out`
    ahead: Any  # where to prefetch from
    pace: Any  # how far on for every section


def block_bytes(kind: BlockType, lanes: int) -> int:
    """The size of a panel's block."""
    return 2 * lanes * (2 * kind.floats + 4 * kind.words)


class _Tile:
    """Emits the product of a panel and a fixed number of rows."""

    def __init__(self, builder: Any, kind: BlockType, dot: type[Dot], rows: int) -> None:
        self._builder = builder
        self._kind = kind
        self._vectors = Vectors(builder, dot.lanes)
        self._dot = dot(self._vectors)
        self._cells = [(row, half) for row in range(rows) for half in _HALVES]
        self._rows = rows
        self._vector_bytes = 4 * dot.lanes
        # The registers are for the sums of a run. These change less often, and stay in memory.
        self._sums, self._totals = (self._scratch(len(self._cells)) for _ in range(2))
        self._scales = self._scratch(2 * kind.inputs // kind.run)

    def _scratch(self, count: int) -> Any:
        memory = cgutils.alloca_once(self._builder, self._vectors.words, count)
        return opaque(self._builder, self._builder.bitcast(memory, BYTES))

    def _place(self, row: int, half: int) -> int:
        return (2 * row + half) * self._vector_bytes

    def _on(self, pointer: Any, index: Any, size: int) -> Any:
        return self._vectors.at(pointer, self._builder.mul(index, index.type(size)), BYTE)

    def _words(self, block: Any, half: int, section: Any = None) -> Words:
        first = self._kind.floats * self._vector_bytes

        def word(place: int, in_a_section: int) -> Any:
            start = self._on(block, section, in_a_section * 2 * self._vector_bytes) if in_a_section else block
            return self._vectors.load(start, first + self._place(place, half), self._vectors.words)

        return word

    def _input(self, inputs: Any, offset: int, kind: Any = INT) -> Any:
        return self._vectors.broadcast(self._vectors.load(inputs, offset, kind))

    def _run(self, block: Any, inputs: list[Any], section: Any, run: int, ahead: Any) -> dict[tuple[int, int], Any]:
        """Each row's and half's sum of products."""
        kind, vectors, dot = self._kind, self._vectors, self._dot
        section_inputs = kind.inputs // kind.sections
        starts = [vectors.words(None)] * self._rows
        if offset_of(kind, type(dot)):
            own = (self._on(each, section, 4 * section_inputs // kind.run) for each in inputs)
            starts = [self._input(each, kind.inputs + 4 + 4 * run) for each in own]
        sums = {(row, half): starts[row] for row, half in self._cells}
        add = dot.add_signed if kind.signed else dot.add
        for index in range(run * kind.run // 4, (run + 1) * kind.run // 4):
            self._builder.fence("acq_rel", "singlethread")  # no instruction: it stops early loads, which would spill
            self._prefetch(ahead, index)
            weights = [kind.weights(vectors, self._words(block, half, section), section, index) for half in _HALVES]
            for row, own_inputs in enumerate(inputs):
                x = self._input(self._on(own_inputs, section, section_inputs), 4 * index)
                for half in _HALVES:
                    sums[row, half] = add(sums[row, half], weights[half], x)
        return sums

    def _prefetch(self, ahead: Any, index: int) -> None:
        """A section's share of lines, spread over its words. A burst would hold up the loads behind it."""
        kind = self._kind
        offsets = range(0, block_bytes(kind, self._dot.lanes) // kind.sections, LINE_BYTES)
        words = kind.inputs // kind.sections // 4
        for offset in offsets[index * len(offsets) // words : (index + 1) * len(offsets) // words]:
            emit_prefetch(self._builder, self._vectors.at(ahead, offset, BYTE), once=True)

    def _scaled_sums(self, block: Any, inputs: list[Any], ahead: Any, pace: Any) -> None:
        """Leaves in `_sums` the sums of a block whose runs have integer scales."""
        builder, kind, vectors = self._builder, self._kind, self._vectors
        for half in _HALVES:
            for run, scale in enumerate(kind.scales(vectors, self._words(block, half))):
                vectors.store(self._dot.scale(scale), self._scales, self._place(run, half))
        for cell in self._cells:
            vectors.store(vectors.words(None), self._sums, self._place(*cell))
        runs = kind.inputs // kind.sections // kind.run
        with cgutils.for_range(builder, pace.type(kind.sections)) as loop:
            coming = builder.gep(ahead, [builder.mul(loop.index, pace)])
            section = builder.trunc(loop.index, INT)
            scales = self._on(self._scales, section, self._place(runs, 0))
            for run in range(runs):
                for (row, half), total in self._run(block, inputs, section, run, coming).items():
                    scaled = self._dot.widened(total, vectors.load(scales, self._place(run, half), vectors.words))
                    so_far = vectors.load(self._sums, self._place(row, half), vectors.words)
                    vectors.store(builder.add(so_far, scaled), self._sums, self._place(row, half))
        builder.fence("acq_rel", "singlethread")

    def _minimum_pairs(self, block: Any, half: int) -> list[Any]:
        """The minimums in 16 bits: each word's even bytes, and then its odd ones."""
        vectors = self._vectors
        words = self._kind.minimums(vectors, self._words(block, half))
        return [
            self._builder.and_(vectors.shifted(each, by), vectors.each(0x00FF00FF)) for each in words for by in (0, 8)
        ]

    def _minimums(self, pairs: list[Any], inputs: Any) -> Any:
        """The sum of each minimum times the sum of its inputs."""
        total = self._vectors.words(None)
        for place, pair in enumerate(pairs):
            sums = self._input(inputs, self._kind.inputs + 4 + 4 * place)
            total = self._builder.add(total, pairwise_products(self._vectors, pair, sums))
        return self._builder.sitofp(total, self._vectors.floats)

    def _block(self, block: Any, inputs: list[Any], ahead: Any, pace: Any) -> None:
        builder, kind, vectors = self._builder, self._kind, self._vectors
        sums = None
        if kind.sections > 1:
            self._scaled_sums(block, inputs, ahead, pace)
        else:
            sums = self._run(block, inputs, INT(0), 0, ahead)
        pairs = [self._minimum_pairs(block, half) for half in _HALVES]
        floats = (vectors.at(block, place * self._vector_bytes, BYTE) for place in range(kind.floats))
        scales, *of_minimums = (widen(builder, each, FLOAT16, vectors.lanes) for each in floats)
        for row, own_inputs in enumerate(inputs):
            taken_off = [self._minimums(own, own_inputs) for own in pairs if own]
            input_scale = self._input(own_inputs, kind.inputs, FLOAT)
            for half in _HALVES:
                place = self._place(row, half)
                if sums is None:
                    total = vectors.load(self._sums, place, vectors.words)
                else:
                    total = sums[row, half] if kind.signed else self._dot.widened(sums[row, half])
                value = builder.fmul(builder.sitofp(total, vectors.floats), scales[half])
                if taken_off:
                    value = vectors.multiply_add(builder.fneg(of_minimums[0][half]), taken_off[half], value)
                so_far = vectors.load(self._totals, place, vectors.floats)
                vectors.store(vectors.multiply_add(value, input_scale, so_far), self._totals, place)

    def emit(self, given: TileArguments) -> None:
        builder, kind, vectors = self._builder, self._kind, self._vectors
        weights, x, out, biases, ahead = (
            builder.inttoptr(each, BYTES) for each in (given.weights, given.x, given.out, given.biases, given.ahead)
        )
        rows = [builder.mul(given.stride, given.stride.type(row)) for row in range(self._rows)]
        for offset in range(0, 2 * self._vector_bytes, LINE_BYTES):  # another core's cache may have these lines
            emit_prefetch(builder, vectors.at(biases, offset, BYTE))
            for row in rows:
                emit_prefetch(builder, vectors.at(builder.gep(out, [row]), offset, BYTE), to_write=True)
        for cell in self._cells:
            vectors.store(vectors.floats(None), self._totals, self._place(*cell))
        with cgutils.for_range(builder, given.blocks) as loop:
            first = self._on(x, loop.index, input_bytes(kind))
            inputs = [opaque(builder, builder.gep(first, [row])) for row in rows]
            coming = self._on(ahead, builder.mul(loop.index, given.pace), kind.sections)
            self._block(self._on(weights, loop.index, block_bytes(kind, vectors.lanes)), inputs, coming, given.pace)
        adds = builder.icmp_signed("!=", given.adds, given.adds.type(0))
        for row, half in self._cells:
            own, offset = builder.gep(out, [rows[row]]), half * self._vector_bytes
            total = vectors.load(self._totals, self._place(row, half), vectors.floats)
            value = builder.fadd(total, vectors.load(biases, offset, vectors.floats))
            added = builder.fadd(vectors.load(own, offset, vectors.floats), value)
            vectors.store(builder.select(adds, added, value), own, offset)


def emit_tile(builder: Any, kind: BlockType, dot: type[Dot], given: TileArguments) -> None:
    """Multiplies up to `dot.rows` rows of quantized inputs by a panel. Each number of rows has code of its own."""
    done = builder.append_basic_block()
    switch = builder.switch(given.rows, done)
    for rows in range(1, dot.rows + 1):
        builder.position_at_end(builder.append_basic_block())
        switch.add_case(rows, builder.block)
        _Tile(builder, kind, dot, rows).emit(given)
        builder.branch(done)
    builder.position_at_end(done)
