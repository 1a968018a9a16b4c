"""Rearranges a matrix's rows into panels, straight from wherever each row lies."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from app.models.pytorch.kernels.compiled.cache import cached_njit
from app.models.pytorch.kernels.compiled.instructions import BYTES, INT, emit_prefetch, first_element
from app.models.pytorch.kernels.compiled.memory import Array
from app.models.pytorch.kernels.compiled.product import PANEL

_PREFETCH_BYTES = 256


def _transposer(words: int) -> Any:
    @intrinsic
    def transpose(typing: Any, target: Any, addresses: Any, word: Any) -> Any:
        """Copies `words` words of each of a panel's rows, from this word on."""
        return types.void(target, addresses, types.intp), generate

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, addresses = (first_element(context, builder, signature.args[i], values[i]) for i in (0, 1))
        element = ir.IntType(signature.args[0].dtype.bitwidth)
        vector, order = ir.VectorType(element, words).as_pointer(), ir.VectorType(INT, words)
        vectors = []
        for slot in range(PANEL):
            row = builder.inttoptr(builder.load(builder.gep(addresses, [INT(slot)])), element.as_pointer())
            source = builder.gep(row, [values[2]])
            emit_prefetch(builder, builder.gep(builder.bitcast(source, BYTES), [INT(_PREFETCH_BYTES)]))
            vectors.append(builder.load(builder.bitcast(source, vector), align=1))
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
    """`panels` is [panels, words, PANEL], with words in fours. `addresses` is [panels, PANEL]."""
    words = panels.shape[1]
    for panel in range(len(panels)):
        for word in range(0, words - words % _MANY, _MANY):
            _transpose_many(panels[panel, word], addresses[panel], word)
        for word in range(words - words % _MANY, words, _FEW):
            _transpose_few(panels[panel, word], addresses[panel], word)
