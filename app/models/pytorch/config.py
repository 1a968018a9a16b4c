"""A checkpoint's config.json: whether the model can run here, and what the file says about how."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from draftscope.app.drafters.registry import kind_of_config
from draftscope.app.errors import BadInputError, first_line
from draftscope.app.models.hub.layout import ADAPTER_CONFIG, CONFIG, WEIGHTS, WEIGHTS_INDEX

_UNLIMITED_CONTEXT = 1 << 30

# With any other value, transformers may download and run a kernel, or read files that weren't checked.
_HARMLESS_VALUES = {
    "attn_implementation": ("eager", "sdpa"),
    "experts_implementation": ("eager", "grouped_mm", "batched_mm"),
    "fusion_config": (),
    "configuration_files": (),
}


@dataclass(frozen=True)
class ModelConfig:
    fields: dict[str, Any]  # as in the file
    whole: Any  # transformers' config
    text: Any  # the part of it for the language model
    notes: tuple[str, ...]

    @property
    def stored_dtype(self) -> Any:
        return self.whole.dtype or self.text.dtype


def _rope_settings(config: Any) -> list[dict[str, Any]]:
    """One for the model, or one for each type of layer."""
    rope = getattr(config, "rope_parameters", None) or {}
    return [each for each in rope.values() if isinstance(each, dict) and "rope_type" in each] or [rope]


def context_length(config: Any) -> int:
    stated = getattr(config, "max_position_embeddings", None) or 0
    ropes = _rope_settings(config)
    length = stated
    for rope in ropes:
        kind = rope.get("rope_type")
        factor = rope.get("factor") or 1
        original = rope.get("original_max_position_embeddings") or stated
        if kind == "longrope":  # beyond this, every cached key would have to be computed anew
            return int(original)
        # Scaling that is added by hand leaves max_position_embeddings as it was.
        if kind == "yarn" or (kind == "linear" and len(ropes) == 1):
            length = max(length, original * factor)
    return int(length) if length > 0 else _UNLIMITED_CONTEXT


def expert_count(config: Any) -> int:
    counts = (getattr(config, name, None) for name in ("num_local_experts", "num_experts", "n_routed_experts"))
    return next((count for count in counts if isinstance(count, int) and count > 1), 0)


def _parse(name: str, folder: Path, ignored: list[str]) -> tuple[dict[str, Any], Any]:
    from transformers import AutoConfig  # slow to import

    def without_remote_code(fields: dict[str, Any]) -> dict[str, Any]:
        for key, harmless in _HARMLESS_VALUES.items():
            if (value := fields.get(key)) and value not in harmless:
                ignored.append(f"{key} = {json.dumps(fields.pop(key))[:80]}")
        return fields

    try:
        fields = json.loads((folder / CONFIG).read_bytes(), object_hook=without_remote_code)
        _refuse_drafter_heads(name, fields)
        with tempfile.TemporaryDirectory() as scratch:  # AutoConfig reads only files
            Path(scratch, CONFIG).write_text(json.dumps(fields), encoding="ascii")
            config = AutoConfig.from_pretrained(scratch, trust_remote_code=False)
    except BadInputError:
        raise
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise BadInputError(f"{name} needs its own Python code to run, and Draftscope never runs that.") from error
        raise BadInputError(f"Can't read the {CONFIG} of {name}: {first_line(error)}") from error
    config.name_or_path = str(folder)
    return fields, config


def _refuse_drafter_heads(name: str, fields: dict[str, Any]) -> None:
    if kind := kind_of_config(fields):
        raise BadInputError(
            f"{name} is {kind.indefinite}, which reads its target's inner layers and can't run by itself. "
            "Give it as the draft model, and the model that it was trained for as the target."
        )
    if str(fields.get("model_type")).endswith("_assistant"):
        raise BadInputError(
            f"{name} is an assistant ({fields['model_type']}), which reads its target's hidden states and cache "
            "and can't run by itself. Draftscope doesn't support those. Draft with a smaller model of the same family."
        )
    architectures = str(fields.get("architectures")).lower()
    named = (each for each in ("EAGLE", "DFlash", "Medusa") if each.lower() in architectures)
    if method := fields.get("speculators_model_type") or next(named, None):
        raise BadInputError(
            f"{name} is a drafter head ({method}), which reads its target's hidden states. "
            "Of those, Draftscope runs only EAGLE-3 and DFlash."
        )


def has_vision_wrapper(config: Any) -> bool:
    """Whether transformers offers the language model only as part of an image-and-text model."""
    from transformers.models.auto import modeling_auto as auto

    kind = config.model_type
    return (
        kind not in auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and kind in auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    )


def _check_runnable(name: str, whole: Any, text: Any) -> None:
    from transformers.models.auto.modeling_auto import (
        MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
        MODEL_FOR_MASKED_LM_MAPPING_NAMES,
    )

    kind = whole.model_type
    is_encoder = kind in MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(whole, "is_decoder", False)
    if whole.is_encoder_decoder or is_encoder:
        what = "an encoder-decoder" if whole.is_encoder_decoder else "an encoder"
        raise BadInputError(f"{name} is {what} ({kind}). Choose a causal language model, such as a Llama or a Qwen.")
    if has_vision_wrapper(whole):
        if text.model_type not in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
            raise BadInputError(f"{name} ({kind}) is an image-and-text model whose text part can't run by itself.")
    elif kind not in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        raise BadInputError(f"{name} ({kind}) isn't a causal language model.")
    for config in (whole, text):
        both_ways = getattr(config, "use_bidirectional_attention", None) in (True, "all")
        if both_ways or getattr(config, "is_causal", None) is False:
            setting = "use_bidirectional_attention" if both_ways else "is_causal: false"
            raise BadInputError(f"{name} attends to later tokens too ({setting}), so it isn't a causal language model.")
        if getattr(config, "quantization_config", None) or getattr(config, "quantization", None):
            raise BadInputError(f"{name} has quantized weights. Choose its 16-bit or 32-bit release.")
        if (weights := getattr(config, "transformers_weights", None)) not in (None, WEIGHTS, WEIGHTS_INDEX):
            raise BadInputError(
                f"The {CONFIG} of {name} names {weights} as its weights (transformers_weights). "
                f"Draftscope reads only {WEIGHTS} or its shards."
            )


def read_config(name: str, folder: Path) -> ModelConfig:
    ignored: list[str] = []
    fields, whole = _parse(name, folder, ignored)
    text = whole.get_text_config(decoder=True)
    _check_runnable(name, whole, text)
    notes = []
    if ignored:
        notes.append(f"Ignored in {CONFIG}, since only built-in code is run: {', '.join(dict.fromkeys(ignored))}.")
    if fields.get("auto_map"):
        notes.append(f"Its own Python code (auto_map) is ignored. It runs as transformers' {whole.model_type}.")
    if (folder / ADAPTER_CONFIG).is_file():
        notes.append(f"The adapter in its folder ({ADAPTER_CONFIG}) is not applied.")
    if scaling := {str(rope.get("rope_type")) for rope in _rope_settings(text)} & {"longrope", "dynamic"}:
        notes.append(
            f"Its context stops at {context_length(text):,} tokens, "
            f"because beyond that {min(scaling)} RoPE scaling changes every cached key."
        )
    return ModelConfig(fields, whole, text, tuple(notes))


def choose_dtype(device: torch.device, config: ModelConfig) -> torch.dtype:
    stored = config.stored_dtype
    return stored if device.type != "cpu" and stored in (torch.bfloat16, torch.float16) else torch.float32
