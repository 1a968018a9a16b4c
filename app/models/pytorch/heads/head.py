"""What every MTP and EAGLE-3 head in torch has, and its KV cache for one text."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

from torch import Tensor

from draftscope.app.models.pytorch.cached_model import PathCache
from draftscope.app.models.pytorch.network import KVCache, TreeLayout
from draftscope.app.trace.events import ModelInfo


class HeadOutput(Protocol):
    """The target's output head, or the part of it that one run guesses from."""

    def admit(self, tokens: Sequence[int]) -> None:
        """Makes sure that these can be guessed."""

    def logits(self, states: Tensor) -> Tensor: ...


class TorchHead(ABC):
    """A head's weights; the decoder's `Head`."""

    info: ModelInfo
    portable = True

    @abstractmethod
    def new_cache(self) -> KVCache: ...

    @abstractmethod
    def new_output(self) -> HeadOutput: ...

    @abstractmethod
    def forward(self, hidden: Tensor, tokens: Sequence[int], cache: KVCache, tree: TreeLayout | None = None) -> Tensor:
        """The states one position further on, from hidden states [n, width] and the token after each."""

    def new_cached_head(self) -> "CachedTorchHead":
        return CachedTorchHead(self)


class CachedTorchHead:
    """A head and its KV cache for one run; the decoder's `CachedHead`."""

    def __init__(self, head: TorchHead) -> None:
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
