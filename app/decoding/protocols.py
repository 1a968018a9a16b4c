"""The seams of the round loop. Importing them needs no torch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from draftscope.app.decoding.depth import Budget
from draftscope.app.decoding.nodes import Node
from draftscope.app.trace.events import ModelInfo, Recalled

if TYPE_CHECKING:
    from torch import Tensor


class Target(Protocol):
    """A model with its KV cache for one text."""

    @property
    def cache_length(self) -> int: ...

    def prefill(self, tokens: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Adds tokens to the KV cache for good. Gives the last one's logits [1, vocabulary] and all hidden states."""

    def forward(self, tokens: Sequence[int], parents: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Adds tokens to the KV cache until `commit`. Gives logits and hidden states, a row for each."""

    def commit(self, path: Sequence[int]) -> None:
        """Keeps these of the tokens that `forward` has added since the last call, and rolls back the rest."""


@runtime_checkable
class Rewindable(Protocol):
    """A KV cache that can go back, as every back end's can, so that a chat's next turn can go on from it."""

    def rewind(self, length: int) -> int:
        """Forgets all but the first `length` tokens, or more if it can't stop there. Gives how many remain."""


class CachedHead(Protocol):
    """An MTP head and its KV cache. It is a `Target` whose every token comes with the hidden state before it."""

    @property
    def cache_length(self) -> int: ...

    def admit(self, tokens: Sequence[int]) -> None:
        """Makes sure that these can be guessed."""

    def prefill(self, tokens: Sequence[int], hidden: Tensor) -> tuple[Tensor, Tensor]: ...

    def forward(self, tokens: Sequence[int], parents: Sequence[int], hidden: Tensor) -> tuple[Tensor, Tensor]: ...

    def commit(self, path: Sequence[int]) -> None: ...


class Head(Protocol):
    """The weights of an MTP or EAGLE-3 head, loaded for one target."""

    info: ModelInfo

    def new_cached_head(self) -> CachedHead: ...


class Drafter:
    """What guesses the next tokens. `tokens` is always everything committed so far, the prompt included."""

    name = ""  # as the trace records it; the registry fills it in
    notes: tuple[str, ...] = ()  # for the trace's header
    recalled: Recalled | None = None  # the other run that the latest guesses were copied from

    @property
    def cache_length(self) -> int | None:
        return None

    def start(self, tokens: Sequence[int], hidden: Tensor) -> None:
        """Begins a run, after the prefill. `hidden` holds the target's state for every token but the last."""

    def propose(self, tokens: Sequence[int], budget: Budget) -> list[Node]:
        raise NotImplementedError

    def take_printed(self) -> str:
        """What a user's code has printed since the last call."""
        return ""

    def commit(self, tokens: Sequence[int], hidden: Tensor) -> None:
        """Ends a round. `hidden` holds the target's states from which its tokens came, one for each."""
