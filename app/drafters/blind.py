"""The floor: every token of the vocabulary is as good a guess as any other."""

import random
from collections.abc import Sequence
from itertools import count

from draftscope.app.decoding.depth import Budget
from draftscope.app.decoding.nodes import Node
from draftscope.app.decoding.protocols import Drafter
from draftscope.app.drafters.kind import DrafterKind


class BlindDrafter(Drafter):
    """Guesses at random. Its guesses are judged as picked ones, which is exact, since they take no account of p."""

    def __init__(self, vocabulary_size: int, seed: int) -> None:
        self._size = vocabulary_size
        self._rng = random.Random(f"blind {seed}")

    def propose(self, tokens: Sequence[int], budget: Budget) -> list[Node]:
        return budget.take(Node(self._rng.randrange(self._size), depth - 1, 1 / self._size) for depth in count())


DRAFTER = DrafterKind(
    name="blind",
    label="Blind (the floor)",
    noun="blind guesser",
    help="Picks tokens at random, to show the worst case.",
    narration="The blind guesser picks {what} at random, each with a chance of 1 in {header.vocabulary_size:,}",
    build=lambda run: BlindDrafter(run.target.vocabulary_size, run.settings.seed),
    reference=True,
)
