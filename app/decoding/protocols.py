"""The seams of the round loop. Importing them needs no torch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from app.decoding.depth import Budget
from app.decoding.nodes import Node

if TYPE_CHECKING:
    from torch import Tensor


class Target(Protocol):
    @property
    def cache_length(self) -> int: ...

    def read(self, tokens: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Caches tokens for good. Gives the last one's logits [1, vocabulary] and all hidden states."""

    def score(self, tokens: Sequence[int], parents: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Caches tokens until `keep`. Gives logits and hidden states, a row for each."""

    def keep(self, path: Sequence[int]) -> None:
        """Of the tokens scored since the last call, keeps these and rolls back the rest."""


class Drafter:
    """`tokens` is always everything committed so far, the prompt included."""

    name = ""  # as the trace records it; the registry fills it in

    @property
    def cache_length(self) -> int | None:
        return None

    def start(self, tokens: Sequence[int], hidden: Tensor) -> None:
        """`hidden` holds the target's state for every token but the last."""

    def propose(self, tokens: Sequence[int], budget: Budget) -> list[Node]:
        raise NotImplementedError

    def commit(self, tokens: Sequence[int], hidden: Tensor) -> None:
        """`hidden` holds the target's states from which this round's tokens came, one for each."""
