"""A head's cache for one text."""

from collections.abc import Sequence

from torch import Tensor

from draftscope.app.models.pytorch.cached_model import PathCache
from draftscope.app.models.pytorch.heads.protocol import Head


class CachedTorchHead:
    """A head and its cache for one run; the decoder's `CachedHead`."""

    def __init__(self, head: Head) -> None:
        self._head = head
        self._path = PathCache(head.new_cache())
        self._output = head.new_output()

    @property
    def cache_length(self) -> int:
        return self._path.cache.length

    def admit(self, tokens: Sequence[int]) -> None:
        self._output.admit(tokens)

    def prefill(self, tokens: Sequence[int], hidden: Tensor) -> tuple[Tensor, Tensor]:
        states = self._head.forward(hidden, tokens, self._path.cache)
        return self._output.logits(states[-1:]), states

    def forward(self, tokens: Sequence[int], parents: Sequence[int], hidden: Tensor) -> tuple[Tensor, Tensor]:
        states = self._head.forward(hidden, tokens, self._path.cache, self._path.extend(parents))
        return self._output.logits(states), states

    def commit(self, path: Sequence[int]) -> None:
        self._path.commit(path)
