from collections.abc import Sequence
from typing import Protocol

from torch import Tensor

from draftscope.app.models.pytorch.network import KVCache, TreeLayout
from draftscope.app.trace.events import ModelInfo


class HeadOutput(Protocol):
    """The target's output head, or the part of it that one run guesses from."""

    def admit(self, tokens: Sequence[int]) -> None:
        """Makes sure that these can be guessed."""

    def logits(self, states: Tensor) -> Tensor: ...


class Head(Protocol):
    info: ModelInfo

    def new_cache(self) -> KVCache: ...

    def new_output(self) -> HeadOutput: ...

    def forward(self, hidden: Tensor, tokens: Sequence[int], cache: KVCache, tree: TreeLayout | None = None) -> Tensor:
        """From hidden states [n, width] and the token after each, the states one position further on."""
