"""A smaller model with the same tokenizer guesses what the target will say."""

from draftscope.app.decoding.protocols import Drafter
from draftscope.app.drafters.kind import LLAMA_CPP, LM_STUDIO, VLLM, DrafterKind, RunContext, Sketch
from draftscope.app.settings.schema import DECLARED


def _build(run: RunContext) -> Drafter:
    from draftscope.app.drafters.model.drafter import ModelDrafter

    return ModelDrafter(
        run.weights, run.new_cache(run.weights), run.target.vocabulary_size, run.sampler, run.tree_shape
    )


DRAFTER = DrafterKind(
    name="model",
    label="Draft model",
    noun="draft model",
    help="A smaller model writes ahead, one token at a time.",
    narration="The draft model guesses {what} in {took}",
    sketch=Sketch(
        "Draft model",
        ("the text", "text"),
        "A small model of its own reads the text, and writes ahead.",
        layers=7,
        height=0.62,
    ),
    settings=tuple(DECLARED[name] for name in ("draft_model", "draft_int8", "branches", "tree_nodes")),
    chosen_by=DECLARED["draft_model"],
    missing="a draft model",
    weights="model",
    engine_names={LLAMA_CPP: "draft-simple", VLLM: "draft_model", LM_STUDIO: "draftModel"},
    drawn_by_llama_cpp=True,
    build=_build,
    reads="tokens",
)
