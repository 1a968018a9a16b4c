"""A guess typed in for one round, after which another drafter takes over."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from draftscope.app.decoding.depth import Budget
from draftscope.app.decoding.nodes import Node
from draftscope.app.decoding.protocols import Drafter
from draftscope.app.drafters.kind import DrafterKind
from draftscope.app.drafters.none import NoDrafter

if TYPE_CHECKING:
    from torch import Tensor


class TypedDrafter(Drafter):
    def __init__(self, guess: Sequence[int], successor: Drafter) -> None:
        self._guess = guess
        self._successor = successor
        self.notes = successor.notes

    @property
    def cache_length(self) -> int | None:
        return self._successor.cache_length

    def start(self, tokens: Sequence[int], hidden: Tensor) -> None:
        self._successor.start(tokens, hidden)

    def propose(self, tokens: Sequence[int], budget: Budget) -> list[Node]:
        guess = self._guess
        self._guess = ()
        self.name = TYPED.name if guess else self._successor.name
        if not guess:
            nodes = self._successor.propose(tokens, budget)
            self.recalled = self._successor.recalled
            return nodes
        return [Node(token, depth - 1, 0.5) for depth, token in enumerate(guess[: budget.room])]

    def take_printed(self) -> str:
        return self._successor.take_printed()

    def commit(self, tokens: Sequence[int], hidden: Tensor) -> None:
        self._successor.commit(tokens, hidden)


TYPED = DrafterKind(
    name="typed",
    label="Your guess",
    noun="your guess",
    help="Words that you typed.",
    narration="Your own guess comes to {what}",
    build=lambda run: NoDrafter(),
)
