"""A target that knows its text, and so needs no weights."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from draftscope.app.decoding.model import Model
from draftscope.app.decoding.protocols import Target
from draftscope.app.trace.events import UNKNOWN_TOKEN


class StandInCache:
    """Is certain of the text's next token. Its hidden states are a real target's, if it is given one."""

    def __init__(self, model: "StandIn", real: Target | None) -> None:
        self._model = model
        self._real = real
        self.cache_length = 0
        self.following: list[int] = []  # for each row of the latest pass; unknown where it has left the text

    def _logits(self) -> Tensor:
        logits = torch.full((len(self.following), self._model.vocabulary_size), -torch.inf)
        logits[range(len(self.following)), [max(0, token) for token in self.following]] = 0
        return logits

    def prefill(self, tokens: Sequence[int]) -> tuple[Tensor, Tensor]:
        self.cache_length += len(tokens)
        self.following = [self._model.text[self.cache_length]]
        hidden = self._real.prefill(tokens)[1] if self._real else torch.empty(len(tokens), 0)
        return self._logits(), hidden

    def forward(self, tokens: Sequence[int], parents: Sequence[int]) -> tuple[Tensor, Tensor]:
        text = self._model.text
        places = {-1: self.cache_length - 1}  # in the text, of the rows that keep to it
        for row, (token, parent) in enumerate(zip(tokens, parents, strict=True)):
            if parent in places and places[parent] + 2 < len(text) and text[places[parent] + 1] == token:
                places[row] = places[parent] + 1
        self.following = [text[places[row] + 1] if row in places else UNKNOWN_TOKEN for row in range(len(tokens))]
        hidden = self._real.forward(tokens, parents)[1] if self._real else torch.empty(len(tokens), 0)
        return self._logits(), hidden

    def commit(self, path: Sequence[int]) -> None:
        self.cache_length += len(path)
        if self._real:
            self._real.commit(path)


@dataclass(frozen=True)
class StandIn(Model):
    """Takes the target's place in the round loop."""

    text: Sequence[int]  # the prompt and the reply
    width: int  # of the drafter's output layer, and enough for every token of the text
    real: Model | None = None  # for a drafter that reads hidden states

    @property
    def vocabulary_size(self) -> int:
        return self.real.vocabulary_size if self.real else max(self.width, self.vocabulary.size)

    @property
    def context(self) -> int:
        return sys.maxsize

    @property
    def tree_unsupported_reason(self) -> str | None:
        return self.real.tree_unsupported_reason if self.real else None

    @property
    def machine(self) -> str:
        return self.real.machine if self.real else ""

    @property
    def uses_torch_threads(self) -> bool:
        return self.real is not None and self.real.uses_torch_threads

    def new_cache(
        self, rollback: int, between_chunks: Callable[[], None] = lambda: None, taps: tuple[int, ...] = ()
    ) -> Target:
        return StandInCache(self, self.real.new_cache(rollback, between_chunks, taps) if self.real else None)
