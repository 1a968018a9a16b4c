"""DFlash: one pass of a small model fills a whole block of masks."""

from collections.abc import Mapping
from typing import Any

from draftscope.app.decoding.protocols import Drafter
from draftscope.app.drafters.kind import LLAMA_CPP, VLLM, DrafterKind, RunContext, Sketch
from draftscope.app.settings.schema import DECLARED

DFLASH = "dflash"


def _recognizes(config: Mapping[str, Any]) -> bool:
    has_its_fields = "dflash_config" in config or {"target_layer_ids", "mask_token_id"} <= config.keys()
    return has_its_fields or DFLASH in str(config.get("architectures")).lower()


def _build(run: RunContext) -> Drafter:
    from draftscope.app.drafters.dflash.drafter import DflashDrafter

    return DflashDrafter(run.weights, run.sampler, run.tree_shape)


DRAFTER = DrafterKind(
    name=DFLASH,
    label="DFlash",
    noun="DFlash drafter",
    help="A few layers read the target's inner layers, and fill a whole block of blanks in one pass.",
    narration="In one pass over a block of masks, DFlash guesses {what} in {took}",
    sketch=Sketch(
        "DFlash",
        ("several layers", "layers"),
        "Reads several hidden states, and fills a block in one pass.",
        layers=3,
        height=0.4,
        taps=(0.1, 0.3, 0.5, 0.7, 0.9),
    ),
    settings=tuple(DECLARED[name] for name in ("draft_model", "draft_int8", "branches", "tree_nodes")),
    chosen_by=DECLARED["draft_model"],
    weights="head",
    recognizes=_recognizes,
    engine_names={LLAMA_CPP: "draft-dflash", VLLM: "dflash"},
    gguf_architecture=DFLASH,
    build=_build,
    reads="layers",
    one_pass=True,
)
