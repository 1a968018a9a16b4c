"""Guessing with an MTP head, and keeping its KV cache in step with the text."""

from collections.abc import Sequence

import torch
from torch import Tensor

from draftscope.app.decoding.nodes import TreeShape
from draftscope.app.decoding.protocols import Head
from draftscope.app.decoding.sampling import Sampler
from draftscope.app.drafters.neural import NeuralDrafter


class MtpDrafter(NeuralDrafter):
    """Guesses with a head. Entry i of its KV cache pairs the hidden state at position i with token i + 1."""

    def __init__(self, head: Head, sampler: Sampler, shape: TreeShape) -> None:
        super().__init__(sampler, shape)
        self._head = head.new_cached_head()
        self._unread: list[Tensor] = []  # the target's states that the head has yet to see
        self._states: list[Tensor] = []  # the head's own in this round: before any guess, then after each

    @property
    def cache_length(self) -> int:
        return self._head.cache_length

    def start(self, tokens: Sequence[int], hidden: Tensor) -> None:
        self._head.admit(tokens)
        if len(hidden) > 1:
            self._head.prefill(tokens[1:-1], hidden[:-1])
        self._unread = [hidden[-1:]]

    def first_logits(self, tokens: Sequence[int]) -> Tensor:
        hidden = torch.cat(self._unread)
        self._unread = []
        logits, states = self._head.prefill(tokens[-len(hidden) :], hidden)
        self._states = [states[-1:]]
        return logits

    def next_logits(self, tokens: Sequence[int], parents: Sequence[int]) -> Tensor:
        hidden = torch.cat([self._states[parent + 1] for parent in parents])
        logits, states = self._head.forward(tokens, parents, hidden)
        self._states += states.split(1)
        return logits

    def commit(self, tokens: Sequence[int], hidden: Tensor) -> None:
        # Even accepted guesses go: they were built on the head's own states, and the target's are better.
        self._head.commit([])
        self._unread.append(hidden)
        self._head.admit(tokens[-len(hidden) :])
