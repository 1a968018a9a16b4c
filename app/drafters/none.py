"""Plain decoding: the same loop, with no guesses."""

from collections.abc import Sequence

from draftscope.app.decoding.depth import Budget
from draftscope.app.decoding.nodes import Node
from draftscope.app.decoding.protocols import Drafter
from draftscope.app.drafters.kind import DrafterKind
from draftscope.app.settings.schema import NO_DRAFTER


class NoDrafter(Drafter):
    def propose(self, tokens: Sequence[int], budget: Budget) -> list[Node]:
        return []


DRAFTER = DrafterKind(
    name=NO_DRAFTER,
    label="None (plain)",
    noun="no drafter",
    help="Plain decoding: one pass for each token.",
    build=lambda run: NoDrafter(),
    reference=True,
)
