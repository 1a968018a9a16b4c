"""EAGLE-3: a small head continues from three of the target's inner layers."""

from functools import partial

from draftscope.app.decoding.protocols import Drafter
from draftscope.app.drafters.kind import DrafterKind, RunContext
from draftscope.app.drafters.learned import check_learned, load_learned
from draftscope.app.models.hub.layout import EAGLE3
from draftscope.app.settings.schema import DECLARED


def _build(run: RunContext) -> Drafter:
    from draftscope.app.drafters.eagle3.drafter import Eagle3Drafter

    return Eagle3Drafter(run.weights, run.sampler, run.tree_shape)


DRAFTER = DrafterKind(
    name=EAGLE3,
    label="EAGLE-3 head",
    noun="EAGLE-3 head",
    help="One small layer guesses on from what three of the target's inner layers hold.",
    narration="From the target's inner layers, the EAGLE-3 head guesses {what} in {took}",
    settings=tuple(DECLARED[name] for name in ("draft_model", "draft_int8", "branches", "tree_nodes")),
    chosen_by=DECLARED["draft_model"],
    load=partial(load_learned, EAGLE3),
    check=partial(check_learned, EAGLE3),
    build=_build,
    reads="layers",
)
