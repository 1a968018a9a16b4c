"""What the rest of the app needs from a loaded model, whichever forward pass it runs on."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from torch import Tensor

Taps = tuple[int, ...]  # the layers whose inputs a drafter reads; the number of layers stands for the last one's output


class TreeLayout(NamedTuple):
    """Where the tokens of a pass stand, when they don't simply follow one another."""

    positions: Tensor  # [tokens]
    visible: Tensor  # [tokens, cached + tokens], true where a token may attend


class KVCache(Protocol):
    """The keys and values of the tokens that a network has seen."""

    @property
    def length(self) -> int: ...

    def drop(self, count: int) -> None:
        """Forgets the last `count` entries."""

    def move(self, sources: Sequence[int], start: int) -> None:
        """Copies these entries to `start` onwards, which turns a path of a tree into a chain."""

    def select_rows(self, rows: Tensor) -> None:
        """Keeps or repeats sequences of a batch."""


class Network(Protocol):
    """Weights and arithmetic. All state is in the KV caches, so that runs can share one load."""

    vocabulary_size: int
    hidden_size: int
    tree_unsupported_reason: str | None  # why it can't take a tree mask
    logit_bias: Tensor | None  # [vocabulary], added to every row of logits

    def new_cache(self, rollback: int) -> KVCache:
        """An empty KV cache from which up to `rollback` entries can be dropped after each pass."""

    def forward(
        self, ids: Tensor, cache: KVCache, logit_rows: int, tree: TreeLayout | None = None, taps: Taps = ()
    ) -> tuple[Tensor, Tensor]:
        """ids [batch, tokens] -> logits of the last `logit_rows` tokens, and all hidden states.

        A token's hidden state is its tapped states and then its final, normed one, side by side.
        """

    def embed(self, ids: Tensor) -> Tensor: ...

    def output(self, states: Tensor) -> Tensor:
        """The output layer alone, without `logit_bias` or anything else that the model does to logits."""

    def output_rows(self, ids: Tensor) -> Tensor:
        """Rows of the output head's matrix, for heads that guess from part of the vocabulary."""
