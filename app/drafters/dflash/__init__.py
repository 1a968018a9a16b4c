"""DFlash: one pass of a small model fills a whole block of masks."""

from functools import partial

from draftscope.app.decoding.protocols import Drafter
from draftscope.app.drafters.kind import DrafterKind, RunContext
from draftscope.app.drafters.learned import check_learned, load_learned
from draftscope.app.models.hub.layout import DFLASH
from draftscope.app.settings.schema import DECLARED


def _build(run: RunContext) -> Drafter:
    from draftscope.app.drafters.dflash.drafter import DflashDrafter

    return DflashDrafter(run.weights, run.sampler, run.tree_shape)


DRAFTER = DrafterKind(
    name=DFLASH,
    label="DFlash",
    noun="DFlash drafter",
    help="A few layers read the target's inner layers, and fill a whole block of blanks in one pass.",
    narration="In one pass over a block of masks, DFlash guesses {what} in {took}",
    settings=tuple(DECLARED[name] for name in ("draft_model", "draft_int8", "branches", "tree_nodes")),
    chosen_by=DECLARED["draft_model"],
    load=partial(load_learned, DFLASH),
    check=partial(check_learned, DFLASH),
    build=_build,
    reads="layers",
    one_pass=True,
)
