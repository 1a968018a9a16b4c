"""EAGLE-3: a small head continues from three of the target's inner layers."""

from collections.abc import Mapping
from typing import Any

from draftscope.app.drafters.kind import LLAMA_CPP, VLLM, DrafterKind, Sketch
from draftscope.app.drafters.mtp import DRAFTER as MTP
from draftscope.app.settings.schema import DECLARED

EAGLE3 = "eagle3"


def _recognizes(config: Mapping[str, Any]) -> bool:
    """Whether a config is that of an EAGLE-3 head. Many call themselves a plain LlamaForCausalLM."""
    one_layer = config.get("num_hidden_layers") == 1
    return EAGLE3 in str(config.get("architectures")).lower() or (one_layer and "draft_vocab_size" in config)


DRAFTER = DrafterKind(
    name=EAGLE3,
    label="EAGLE-3 head",
    noun="EAGLE-3 head",
    article="an",
    help="One small layer guesses on from what three of the target's inner layers hold.",
    narration="From the target's inner layers, the EAGLE-3 head guesses {what} in {took}",
    sketch=Sketch(
        "EAGLE-3",
        ("three layers", "3 layers"),
        "One layer reads a low, a middle and a high hidden state.",
        layers=1,
        height=0.17,
        taps=(0.1, 0.5, 0.88),
    ),
    settings=tuple(DECLARED[name] for name in ("draft_model", "draft_int8", "branches", "tree_nodes")),
    chosen_by=DECLARED["draft_model"],
    weights="head",
    recognizes=_recognizes,
    engine_names={LLAMA_CPP: "draft-eagle3", VLLM: "eagle3"},
    gguf_architecture=EAGLE3,
    export_command="export-head",
    recipe="eagle3_recipe",
    build=MTP.build,  # it keeps its KV cache as an MTP head does
    reads="layers",
)
