"""Rearranges a matrix's rows into panels, straight from wherever each row lies."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from draftscope.app.kernels.compiled.cache import cached_njit
from draftscope.app.kernels.compiled.instructions import INT, first_element
from draftscope.app.kernels.compiled.memory import Array
from draftscope.app.kernels.compiled.product import PANEL

_STAGGER_WORDS = 32


@intrinsic
def _copy_from(typing: Any, target: Any, address: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = first_element(context, builder, target, values[0])
        cgutils.raw_memcpy(
            builder, start, builder.inttoptr(values[1], start.type), values[2], target.dtype.bitwidth // 8
        )

    return types.void(target, types.int64, types.intp), generate


def _transposer(words: int) -> Any:
    @intrinsic
    def transpose(typing: Any, target: Any, source: Any, stride: Any) -> Any:
        """Copies `words` words of each of a panel's rows, which lie `stride` words apart."""
        return types.void(target, source, types.intp), generate

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, source = (first_element(context, builder, signature.args[i], values[i]) for i in (0, 1))
        element = ir.IntType(signature.args[0].dtype.bitwidth)
        vector, order = ir.VectorType(element, words).as_pointer(), ir.VectorType(INT, words)
        rows = (builder.gep(source, [builder.mul(values[2], values[2].type(slot))]) for slot in range(PANEL))
        vectors = [builder.load(builder.bitcast(row, vector), align=1) for row in rows]
        # Interleaving the two halves of a list, as often as its length can be halved, transposes it.
        interleaved = [index // 2 + index % 2 * words for index in range(2 * words)]
        masks = (order(interleaved[:words]), order(interleaved[words:]))
        for _ in range(PANEL.bit_length() - 1):
            pairs = zip(vectors[: PANEL // 2], vectors[PANEL // 2 :], strict=True)
            vectors = [builder.shuffle_vector(*pair, mask) for pair in pairs for mask in masks]
        for index, each in enumerate(vectors):
            builder.store(each, builder.gep(builder.bitcast(target, vector), [INT(index)]), align=1)

    return transpose


_MANY, _FEW = 16, 4
_transpose_many, _transpose_few = _transposer(_MANY), _transposer(_FEW)


@cached_njit()
def fill_panels(panels: Array, addresses: Array) -> None:
    """Fills `panels` [panels, words, PANEL], with words in fours, from the rows at `addresses` [panels, PANEL]."""
    words = panels.shape[1]
    stride = words + _STAGGER_WORDS
    rows = np.empty((PANEL, stride), panels.dtype)  # memory is read much faster a row at a time
    for panel in range(len(panels)):
        for slot in range(PANEL):
            _copy_from(rows[slot], addresses[panel, slot], words)
        for word in range(0, words - words % _MANY, _MANY):
            _transpose_many(panels[panel, word], rows[0, word:], stride)
        for word in range(words - words % _MANY, words, _FEW):
            _transpose_few(panels[panel, word], rows[0, word:], stride)
