"""Guessing with an MTP head, and keeping its cache in step with the text."""

from collections.abc import Sequence

import torch
from torch import Tensor

from app.decoding.sampling import Sampler
from app.drafters.neural import NeuralDrafter, TreeShape
from app.models.pytorch.cached_model import PathCache
from app.models.pytorch.heads.protocol import Head


class MtpDrafter(NeuralDrafter):
    """Entry i of the head's cache pairs the hidden state at position i with token i + 1."""

    def __init__(self, head: Head, sampler: Sampler, shape: TreeShape) -> None:
        super().__init__(sampler, shape)
        self._head = head
        self._path = PathCache(head.new_cache())
        self._output = head.new_output()
        self._unread: list[Tensor] = []  # the target's states that the head has yet to see
        self._states: list[Tensor] = []  # the head's own in this round: before any guess, then after each

    @property
    def cache_length(self) -> int:
        return self._path.cache.length

    def start(self, tokens: Sequence[int], hidden: Tensor) -> None:
        self._output.admit(tokens)
        if len(hidden) > 1:
            self._head.forward(hidden[:-1], tokens[1:-1], self._path.cache)
        self._unread = [hidden[-1:]]

    def first_logits(self, tokens: Sequence[int]) -> Tensor:
        hidden = torch.cat(self._unread)
        self._unread = []
        state = self._head.forward(hidden, tokens[-len(hidden) :], self._path.cache)[-1:]
        self._states = [state]
        return self._output.logits(state)

    def next_logits(self, tokens: Sequence[int], parents: Sequence[int]) -> Tensor:
        hidden = torch.cat([self._states[parent + 1] for parent in parents])
        states = self._head.forward(hidden, tokens, self._path.cache, self._path.extend(parents))
        self._states += states.split(1)
        return self._output.logits(states)

    def commit(self, tokens: Sequence[int], hidden: Tensor) -> None:
        # Even accepted guesses go: they were built on the head's own states, and the target's are better.
        self._path.keep([])
        self._unread.append(hidden)
        self._output.admit(tokens[-len(hidden) :])
