"""One reading of the config.json of an EAGLE-3 or DFlash drafter, whichever tool wrote it."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct

from draftscope.app.drafters.dflash import DFLASH
from draftscope.app.drafters.eagle3 import EAGLE3
from draftscope.app.drafters.registry import kind_of_config
from draftscope.app.errors import BadInputError
from draftscope.app.models.hub.layout import CONFIG, read_fields
from draftscope.app.trace.events import MAX_GUESSES, MAX_TAPS

Size = Annotated[int, Meta(ge=1, lt=2**31)]
LayerIds = Annotated[tuple[Annotated[int, Meta(ge=0, lt=10_000)], ...], Meta(max_length=MAX_TAPS)]

_SLIDING = "sliding_attention"
_TRANSFORMERS_DFLASH = "muse_glimmer_assistant"


class Reach(NamedTuple):
    """What a token attends to in one layer."""

    window: int | None  # tokens nearer than this
    causal: bool


class TargetShape(Struct, frozen=True):
    """A target's sizes, as its config.json names them."""

    hidden_size: int
    num_hidden_layers: int
    vocab_size: int


class Provenance(Struct, frozen=True):
    """What `draftscope train` records."""

    target: str = ""
    fingerprint: str = ""


class LearnedConfig(Struct, frozen=True, kw_only=True):
    """A learned drafter's config, under its published names.

    Sections that some tools nest are merged into one level.
    """

    kind: str
    model_type: str = ""
    hidden_size: Size
    intermediate_size: Size
    vocab_size: Size = 0  # transformers' DFlash doesn't state it
    num_hidden_layers: Annotated[int, Meta(ge=1, le=256)] = 1
    num_attention_heads: Size
    num_key_value_heads: Size = 0
    head_dim: Size = 0
    hidden_act: str = "silu"
    rms_norm_eps: Annotated[float, Meta(ge=0, le=1)] = 1e-6
    max_position_embeddings: Size = 2048
    rope_parameters: dict[str, Any] = {}
    layer_types: tuple[str, ...] = ()
    sliding_window: Annotated[int, Meta(ge=0)] = 0
    use_sliding_window: bool = False

    target_hidden_size: Size = 0
    num_target_layers: Size = 0
    tapped_inputs: LayerIds = ()
    tapped_outputs: LayerIds = ()
    verifier: str = ""
    draftscope: Provenance = Provenance()

    norm_before_residual: bool = False
    norm_before_fc: bool = False
    fc_norm: bool = False
    norm_output: bool = False

    block_size: Annotated[int, Meta(ge=2, le=MAX_GUESSES)] = 16
    mask_token_id: Annotated[int, Meta(ge=0)] | None = None
    is_causal: bool | None = None
    sliding_window_non_causal: bool = False
    sample_from_anchor: bool = False
    input_embedding_scale: float = 1.0
    output_multiplier: float = 1.0
    final_logit_softcapping: float = 0.0

    @property
    def kv_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def target_width(self) -> int:
        return self.target_hidden_size or self.hidden_size

    @property
    def trained_for(self) -> str:
        return self.draftscope.target or self.verifier

    def taps(self, target_layers: int) -> tuple[int, ...]:
        """The target's layers whose inputs it reads."""
        if stated := self.tapped_inputs or tuple(layer + 1 for layer in self.tapped_outputs):
            return stated
        if self.kind == EAGLE3:
            return 2, target_layers // 2, target_layers - 3
        if self.num_hidden_layers == 1:
            return (target_layers // 2 + 1,)
        steps = self.num_hidden_layers - 1  # DFlash spreads one tap for each of its own layers evenly
        return tuple(round(1 + step * (target_layers - 4) / steps) + 1 for step in range(steps + 1))

    def reach(self, layer: int) -> Reach:
        slides = self.layer_types[layer] == _SLIDING if self.layer_types else self.use_sliding_window
        window = self.sliding_window if slides and self.sliding_window else None
        if self.model_type == _TRANSFORMERS_DFLASH:
            return Reach(window and window + 1, causal=False)
        causal = slides and not self.sliding_window_non_causal if self.is_causal is None else self.is_causal
        return Reach(window, causal or self.kind == EAGLE3)

    def differences(self, target: TargetShape) -> list[str]:
        """How this target isn't like the one that the drafter was made for."""
        layers = target.num_hidden_layers
        taps = self.taps(target.num_hidden_layers)
        compared = (
            ("a hidden size of {:,}", self.target_width, target.hidden_size),
            ("a vocabulary of {:,} tokens", self.vocab_size or target.vocab_size, target.vocab_size),
            ("{:,} layers", self.num_target_layers or layers, layers),
        )
        found = [f"{what.format(wanted)}, not {actual:,}" for what, wanted, actual in compared if wanted != actual]
        if self.num_target_layers in (0, layers) and not 0 <= min(taps) <= max(taps) <= layers:
            found.append(f"at least {max(*taps, 3)} layers, not {layers}")
        if self.vocab_size in (0, target.vocab_size) and (self.mask_token_id or 0) >= target.vocab_size:
            found.append(f"a token {self.mask_token_id} for its masks, beyond this vocabulary")
        return found

    def unsupported_reason(self) -> str | None:
        """Why no target could run it."""
        if self.hidden_act != "silu":
            return f"its activation is {self.hidden_act}, and only silu is supported"
        if self.num_attention_heads % self.kv_heads or self.head_size % 2 or not self.head_size:
            return "its attention heads don't divide as its sizes say"
        if self.layer_types and len(self.layer_types) < self.num_hidden_layers:
            return "it has fewer layer_types than layers"
        if self.kind == EAGLE3 and len(set(map(self.reach, range(self.num_hidden_layers)))) > 1:
            return "it mixes sliding-window layers with full ones"
        if self.kind == DFLASH and self.mask_token_id is None:
            return "it names no mask_token_id"
        return "it also guesses from its block's first token (sample_from_anchor)" if self.sample_from_anchor else None


def _section(fields: dict[str, Any], name: str) -> dict[str, Any]:
    section = fields.get(name)
    return {key: value for key, value in section.items() if value is not None} if isinstance(section, dict) else {}


def _merged(fields: dict[str, Any]) -> dict[str, Any]:
    top = {key: value for key, value in fields.items() if value is not None}
    eagle = _section(top, "eagle_config")
    merged = eagle | top | _section(top, "transformer_layer_config") | _section(top, "dflash_config")
    rope: dict[str, Any] = {key: merged[key] for key in ("rope_theta", "partial_rotary_factor") if key in merged}
    rope |= _section(merged, "rope_scaling") | _section(merged, "rope_parameters")
    return merged | {
        "rope_parameters": rope | _section(rope, _SLIDING),  # if they come by layer type, speculators trains with these
        # One name has two meanings. At the top it counts inputs, as vLLM and llama.cpp read it.
        # Under eagle_config it counts outputs, as SpecForge trains with it and SGLang reads it.
        "tapped_inputs": top.get("eagle_aux_hidden_state_layer_ids") or top.get("aux_hidden_state_layer_ids") or (),
        "tapped_outputs": merged.get("target_layer_ids") or eagle.get("eagle_aux_hidden_state_layer_ids") or (),
        "verifier": _section(_section(top, "speculators_config"), "verifier").get("name_or_path", ""),
    }


def read_learned_config(folder: Path) -> LearnedConfig:
    fields = read_fields(folder)
    kind = kind_of_config(fields)
    if kind is None:
        raise BadInputError(f"The {CONFIG} in {folder} is neither an EAGLE-3 head's nor a DFlash drafter's.")
    merged = _merged(fields) | {"kind": kind.name}
    if kind.name == EAGLE3:
        merged.pop("block_size", None)
    try:
        config = msgspec.convert(merged, LearnedConfig)
    except msgspec.ValidationError as error:
        raise BadInputError(f"Can't read {folder / CONFIG}: {error}.") from error
    if reason := config.unsupported_reason():
        raise BadInputError(f"The drafter in {folder} can't run here: {reason}.")
    return config


def check_not_quantized(name: str, folder: Path) -> None:
    """Refuses a quantized drafter before its download.

    Once the tensors are here they decide, since a config may be a copy of its target's.
    """
    if read_fields(folder).get("quantization_config"):
        raise BadInputError(f"{name} has quantized weights. Choose its 16-bit or 32-bit release.")


def read_target_shape(folder: Path) -> TargetShape | None:
    """The target's sizes, or None for a family that names them otherwise."""
    fields = read_fields(folder)
    try:
        return msgspec.convert(fields | _section(fields, "text_config"), TargetShape)
    except msgspec.ValidationError:
        return None
