"""Guessing with a draft model, and keeping its KV cache in step with the text."""

from collections.abc import Sequence

import torch
from torch import Tensor

from draftscope.app.decoding.depth import Budget
from draftscope.app.decoding.model import Model
from draftscope.app.decoding.nodes import Node, TreeShape
from draftscope.app.decoding.protocols import Target
from draftscope.app.decoding.sampling import Sampler
from draftscope.app.drafters.model.read_ahead import ReadAhead
from draftscope.app.drafters.neural import NeuralDrafter


class ModelDrafter(NeuralDrafter):
    """Guesses with a smaller model that has the target's tokens."""

    def __init__(self, draft: Model, cached: Target, vocabulary_size: int, sampler: Sampler, shape: TreeShape) -> None:
        super().__init__(sampler, shape)
        reads_ahead = draft.has_cheap_rows and draft.tree_unsupported_reason is None
        self._model: Target = ReadAhead(cached) if reads_ahead else cached
        self._context = draft.context
        self._own_size = draft.vocabulary_size
        self._target_size = vocabulary_size
        self._committed = 0
        self._fed: dict[tuple[int, int], int] = {}  # this round's guesses: (parent, token) -> place

    @property
    def cache_length(self) -> int:
        return self._model.cache_length

    def _readable(self, tokens: Sequence[int]) -> list[int]:
        """The tokens, with a stand-in for any in the target's further padding. That only costs a guess."""
        return [token if token < self._own_size else 0 for token in tokens]

    def _fitted(self, logits: Tensor) -> Tensor:
        extra = self._target_size - self._own_size
        return torch.nn.functional.pad(logits, (0, extra), value=-torch.inf) if extra else logits

    def start(self, tokens: Sequence[int], hidden: Tensor) -> None:
        if len(tokens) <= self._context:
            self.first_logits(tokens[:-1])

    def propose(self, tokens: Sequence[int], budget: Budget) -> list[Node]:
        budget.limit = min(budget.limit, self._context + 1 - len(tokens))
        if len(tokens) > self._context:
            budget.note = f"the text has outgrown the draft model's context of {self._context:,} tokens"
        return super().propose(tokens, budget)

    def first_logits(self, tokens: Sequence[int]) -> Tensor:
        logits, _ = self._model.prefill(self._readable(tokens[self._committed :]))
        self._committed = len(tokens)
        return self._fitted(logits)

    def next_logits(self, tokens: Sequence[int], parents: Sequence[int]) -> Tensor:
        for guess in zip(parents, tokens, strict=True):
            self._fed[guess] = len(self._fed)
        return self._fitted(self._model.forward(self._readable(tokens), parents)[0])

    def commit(self, tokens: Sequence[int], hidden: Tensor) -> None:
        path: list[int] = []
        for token in tokens[self._committed : -1]:  # the last is left for the next round, which needs its logits
            place = self._fed.get((path[-1] if path else -1, token))
            if place is None:
                break
            path.append(place)
        self._model.commit(path)
        self._committed += len(path)
        self._fed = {}
