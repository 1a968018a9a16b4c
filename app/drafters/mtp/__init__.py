"""Multi-token prediction: a small head continues from the target's own hidden state."""

from draftscope.app.decoding.protocols import Drafter
from draftscope.app.drafters.kind import DrafterKind, RunContext, Weights
from draftscope.app.models.registry import backend_for
from draftscope.app.models.store import ModelStore
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import DECLARED, Settings


def _check(settings: Settings, monitor: Monitor) -> None:
    target = settings.target.strip()
    backend_for(target).check_mtp_head(settings.mtp_head, target, monitor)


def _load(models: ModelStore, settings: Settings, monitor: Monitor) -> Weights:
    def load() -> Weights:
        monitor.report("Loading the MTP head")
        target = models.target
        head: Weights = backend_for(target.name).load_mtp_head(settings.mtp_head, target, settings.draft_int8)
        return head

    return models.attached("mtp", (settings.mtp_head, settings.draft_int8), load)


def _build(run: RunContext) -> Drafter:
    from draftscope.app.drafters.mtp.drafter import MtpDrafter

    return MtpDrafter(run.weights, run.sampler, run.tree_shape)


DRAFTER = DrafterKind(
    name="mtp",
    label="MTP head",
    noun="MTP head",
    help="One small layer on top of the target guesses on from the target's own state.",
    narration="From the target's last hidden state, the MTP head guesses {what} in {took}",
    settings=tuple(DECLARED[name] for name in ("mtp_head", "draft_int8", "branches", "tree_nodes")),
    chosen_by=DECLARED["mtp_head"],
    load=_load,
    check=_check,
    build=_build,
    reads="hidden states",
)
