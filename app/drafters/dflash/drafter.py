"""Guessing with DFlash, and keeping its KV cache in step with the text."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

from draftscope.app.decoding.depth import Budget
from draftscope.app.decoding.nodes import Node, TreeShape, guessed_before
from draftscope.app.decoding.sampling import Sampler
from draftscope.app.drafters.neural import NeuralDrafter


class BlockNetwork(Protocol):
    """What a back end loads for this drafter."""

    block_size: int

    def new_cache(self) -> Any:
        """An empty KV cache, which has a `length`."""

    def prefill(self, hidden: Tensor, cache: Any) -> None: ...

    def fill(self, last_token: int, cache: Any, guesses: int) -> Tensor:
        """The logits [guesses, vocabulary] of the masks that follow the last token."""


class DflashDrafter(NeuralDrafter):
    """Guesses a block at a time. One pass gives the logits at every depth, so no guess depends on those before it."""

    def __init__(self, network: BlockNetwork, sampler: Sampler, shape: TreeShape) -> None:
        super().__init__(sampler, shape)
        self._network = network
        self._cache = network.new_cache()
        self._unread: list[Tensor] = []  # the target's states that aren't cached yet
        self._limit = 0
        self._logits = torch.empty(0)  # this round's, by depth
        self._depths: list[int] = []  # of this round's guesses

    @property
    def cache_length(self) -> int:
        return int(self._cache.length)

    def start(self, tokens: Sequence[int], hidden: Tensor) -> None:
        self._network.prefill(hidden, self._cache)

    def propose(self, tokens: Sequence[int], budget: Budget) -> list[Node]:
        wanted = budget.limit
        masks = self._network.block_size - 1
        self._limit = budget.limit = min(wanted, masks)
        guesses = super().propose(tokens, budget)
        if wanted > masks and max(map(len, guessed_before(guesses))) == masks:
            budget.note = f"DFlash's block has room for {masks} guesses"
        return guesses

    def first_logits(self, tokens: Sequence[int]) -> Tensor:
        if self._unread:
            self._network.prefill(torch.cat(self._unread), self._cache)
        self._unread = []
        self._depths = []
        self._logits = self._network.fill(tokens[-1], self._cache, self._limit)
        return self._logits[:1]

    def next_logits(self, tokens: Sequence[int], parents: Sequence[int]) -> Tensor:
        for parent in parents:
            self._depths.append(1 if parent < 0 else self._depths[parent] + 1)
        return self._logits[self._depths[-len(parents) :]]

    def commit(self, tokens: Sequence[int], hidden: Tensor) -> None:
        self._unread.append(hidden)
