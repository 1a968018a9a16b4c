"""One text's KV cache in one model: a committed prefix, then a tree of tokens that may yet be rolled back."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from draftscope.app.models.pytorch.network import KVCache, Network, Taps, TreeLayout

_CHUNK_TOKENS = 256  # a long prompt is prefilled in parts, so that it can be stopped


class PathCache:
    """A KV cache that knows the parents of its uncommitted tokens, so that it can keep one path of them."""

    def __init__(self, cache: KVCache) -> None:
        self.cache = cache
        self._parents: list[int] = []

    def extend(self, parents: Sequence[int]) -> TreeLayout | None:
        """Announces tokens, each after an earlier uncommitted one or, for -1, after the prefix."""
        known = len(self._parents)
        self._parents += parents
        if all(parent == index - 1 for index, parent in enumerate(self._parents)):
            return None
        committed = self.cache.length - known
        visible = np.zeros((len(parents), committed + len(self._parents)), np.bool_)
        depths = []
        visible[:, :committed] = True
        for row in range(len(parents)):
            path = [known + row]
            while self._parents[path[-1]] >= 0:
                path.append(self._parents[path[-1]])
            visible[row, committed:][path] = True
            depths.append(len(path) - 1)
        return TreeLayout(torch.from_numpy(committed + np.array(depths, np.int64)), torch.from_numpy(visible))

    def commit(self, path: Sequence[int]) -> None:
        if any(node != index for index, node in enumerate(path)):
            committed = self.cache.length - len(self._parents)
            self.cache.move([committed + node for node in path], committed)
        self.cache.drop(len(self._parents) - len(path))
        self._parents = []


class CachedModel:
    """A network and its KV cache for one run; the decoder's `Target`."""

    def __init__(
        self, network: Network, rollback: int, between_chunks: Callable[[], None] = lambda: None, taps: Taps = ()
    ) -> None:
        self._network = network
        self._between_chunks = between_chunks
        self._rollback = rollback
        self._taps = taps
        self._path = PathCache(network.new_cache(rollback))

    @property
    def cache_length(self) -> int:
        return self._path.cache.length

    def prefill(self, tokens: Sequence[int]) -> tuple[Tensor, Tensor]:
        states: list[Tensor] = []
        for chunk in torch.tensor([tokens]).split(_CHUNK_TOKENS, dim=1):
            if states:
                self._between_chunks()
            logits, hidden = self._network.forward(chunk, self._path.cache, logit_rows=1, taps=self._taps)
            self._path.commit([])
            states.append(hidden[0])
        return logits[0], torch.cat(states)

    def forward(self, tokens: Sequence[int], parents: Sequence[int]) -> tuple[Tensor, Tensor]:
        tree = self._path.extend(parents)
        logits, hidden = self._network.forward(torch.tensor([tokens]), self._path.cache, len(tokens), tree, self._taps)
        return logits[0], hidden[0]

    def commit(self, path: Sequence[int]) -> None:
        self._path.commit(path)

    def rewind(self, length: int) -> int:
        goes_back = length and self._rollback and self._network.tree_unsupported_reason is None
        if goes_back:
            self._path.commit([])
            self._path.cache.drop(max(0, self.cache_length - length))
        elif length < self.cache_length:  # recurrent state and sliding windows hold only the latest pass
            self._path = PathCache(self._network.new_cache(self._rollback))
        return self.cache_length


class CachedBatch(CachedModel):
    """A network and a KV cache for several users, who all have the same text. It gives the first one's rows."""

    def __init__(self, network: Network, users: int, rollback: int, between_chunks: Callable[[], None]) -> None:
        super().__init__(network, rollback, between_chunks)
        self._users = users

    def prefill(self, tokens: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Prefills the prompt once, and copies its entries for each user."""
        rows = super().prefill(tokens)
        self._path.cache.select_rows(torch.zeros(self._users, dtype=torch.long))
        return rows

    def forward(self, tokens: Sequence[int], parents: Sequence[int]) -> tuple[Tensor, Tensor]:
        tree = self._path.extend(parents)
        logits, hidden = self._network.forward(
            torch.tensor([tokens] * self._users), self._path.cache, len(tokens), tree
        )
        return logits[0], hidden[0]
