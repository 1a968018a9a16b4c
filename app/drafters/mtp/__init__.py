"""Multi-token prediction: a small head continues from the target's own hidden state."""

from draftscope.app.decoding.protocols import Drafter
from draftscope.app.drafters.kind import LLAMA_CPP, LM_STUDIO, VLLM, DrafterKind, RunContext, Sketch
from draftscope.app.settings.schema import DECLARED

MTP = "mtp"


def _build(run: RunContext) -> Drafter:
    from draftscope.app.drafters.mtp.drafter import MtpDrafter

    return MtpDrafter(run.weights, run.sampler, run.tree_shape)


DRAFTER = DrafterKind(
    name=MTP,
    label="MTP head",
    noun="MTP head",
    article="an",
    help="One small layer on top of the target guesses on from the target's own state.",
    narration="From the target's last hidden state, the MTP head guesses {what} in {took}",
    sketch=Sketch(
        "MTP head",
        ("the last layer", "last layer"),
        "One layer goes on from the target’s last hidden state.",
        layers=1,
        height=0.17,
        taps=(1.0,),
    ),
    settings=tuple(DECLARED[name] for name in ("mtp_head", "draft_int8", "branches", "tree_nodes")),
    chosen_by=DECLARED["mtp_head"],
    weights="head",
    engine_names={LLAMA_CPP: "draft-mtp", VLLM: "mtp", LM_STUDIO: "speculativeDraftMtp"},
    drawn_by_llama_cpp=True,
    in_target=True,
    recipe="mtp_recipe",
    build=_build,
    reads="hidden states",
)
