"""The ceiling: it reads the future from a plain run, and errs only as often as it is told to."""

import random
from collections.abc import Sequence

from draftscope.app.decoding.depth import Budget
from draftscope.app.decoding.nodes import Node
from draftscope.app.decoding.protocols import Drafter
from draftscope.app.drafters.kind import DrafterKind
from draftscope.app.settings.schema import DECLARED


class OracleDrafter(Drafter):
    def __init__(self, whole_text: Sequence[int], error_rate: float, vocabulary_size: int, seed: int) -> None:
        self._text = whole_text
        self._error_rate = error_rate
        self._size = vocabulary_size
        self._rng = random.Random(f"oracle {seed}")

    def _blurred(self, token: int) -> int:
        wrong = self._rng.random() < self._error_rate
        return (token + self._rng.randrange(1, self._size)) % self._size if wrong else token

    def propose(self, tokens: Sequence[int], budget: Budget) -> list[Node]:
        future = self._text[len(tokens) : len(tokens) + budget.limit]
        return budget.take(
            Node(self._blurred(token), depth - 1, 1 - self._error_rate) for depth, token in enumerate(future)
        )


DRAFTER = DrafterKind(
    name="oracle",
    label="Oracle (the ceiling)",
    noun="oracle",
    help="Reads the future from a plain run, to show the best case.",
    narration="The oracle reads {what} from the future, and is wrong {header.settings.oracle_error:.0%} of the time",
    settings=(DECLARED["oracle_error"],),
    build=lambda run: OracleDrafter(
        run.plain_text, run.settings.oracle_error, run.target.vocabulary_size, run.settings.seed
    ),
    reads="future",
    reference=True,
)
