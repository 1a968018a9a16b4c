"""What a checkpoint says about its output. Each setting is either honoured or named in a note."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from draftscope.app.errors import BadInputError, first_line
from draftscope.app.models.hub.layout import GENERATION_CONFIG
from draftscope.app.models.pytorch.config import ModelConfig

# Each with the value at which it does nothing.
_IGNORED = {
    "begin_suppress_tokens": None,
    "constraints": None,
    "dola_layers": None,
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1,
    "exponential_decay_length_penalty": None,
    "force_words_ids": None,
    "forced_bos_token_id": None,
    "forced_decoder_ids": None,
    "forced_eos_token_id": None,
    "guidance_scale": 1,
    "min_length": 0,
    "min_new_tokens": 0,
    "no_repeat_ngram_size": 0,
    "num_beams": 1,
    "penalty_alpha": 0,
    "stop_strings": None,
    "token_healing": False,
    "watermarking_config": None,
}
_SAMPLING = {
    "do_sample": False,
    "temperature": 1,
    "top_k": 0,
    "top_p": 1,
    "min_p": 0,
    "top_h": None,
    "typical_p": 1,
    "epsilon_cutoff": 0,
    "eta_cutoff": 0,
}


@dataclass(frozen=True)
class Generation:
    end_tokens: frozenset[int]
    biases: dict[int, float]  # added to these tokens' logits; minus infinity bans one
    notes: tuple[str, ...]

    def logit_bias(self, vocabulary_size: int, device: torch.device) -> Tensor | None:
        if not self.biases:
            return None
        return torch.tensor([self.biases.get(token, 0.0) for token in range(vocabulary_size)], device=device)


def _ids(value: Any) -> list[int]:
    ids = value if isinstance(value, list) else [] if value is None else [value]
    if not all(isinstance(token, int) for token in ids):
        raise ValueError(f"{json.dumps(value)[:80]} stands where token ids belong")
    return ids


def _in_effect(fields: dict[str, Any], neutral: dict[str, Any]) -> list[str]:
    return [key for key, value in neutral.items() if fields.get(key) not in (None, [], value)]


def _sequence_biases(fields: dict[str, Any], ends: frozenset[int]) -> Iterator[tuple[str, list[int], float]]:
    for tokens, bias in fields.get("sequence_bias") or []:
        yield "sequence_bias", _ids(tokens), float(bias)
    for tokens in map(_ids, fields.get("bad_words_ids") or []):
        if len(tokens) != 1 or tokens[0] not in ends:  # transformers never bans an end token this way
            yield "bad_words_ids", tokens, -math.inf
    for token in _ids(fields.get("suppress_tokens")):
        yield "suppress_tokens", [token], -math.inf


def _interpret(fields: dict[str, Any], source: str, config: ModelConfig, turn_ends: set[int]) -> Generation:
    stated = (
        fields.get("eos_token_id"),
        *(getattr(each, "eos_token_id", None) for each in (config.whole, config.text)),
    )
    ends = frozenset(next(filter(None, map(_ids, stated)), []))
    biases = {}
    ignored = _in_effect(fields, _IGNORED)
    for key, tokens, bias in _sequence_biases(fields, ends):
        if len(tokens) == 1:
            biases[tokens[0]] = bias
        else:
            ignored.append(f"{key} of several tokens")
    notes = [f"Ignored in {source}: {', '.join(dict.fromkeys(ignored))}."] if ignored else []
    suggested = _in_effect(fields, (_SAMPLING if fields.get("do_sample") else {}) | {"repetition_penalty": 1})
    if suggested:
        values = ", ".join(f"{key} = {json.dumps(fields[key])[:20]}" for key in suggested)
        notes.append(f"Only the run's own sampling settings apply, not those in {source} ({values}).")
    return Generation(ends | turn_ends, biases, tuple(notes))


def read_generation(name: str, folder: Path, config: ModelConfig, turn_ends: set[int]) -> Generation:
    """A checkpoint's generation settings. Older ones have no generation_config.json, and keep them in config.json."""
    path = folder / GENERATION_CONFIG
    source = GENERATION_CONFIG if path.is_file() else "config.json"
    try:
        fields = json.loads(path.read_bytes()) if path.is_file() else config.fields
        return _interpret(fields, source, config, turn_ends)
    except (OSError, ValueError, TypeError, AttributeError) as error:
        if source != GENERATION_CONFIG:
            raise BadInputError(f"Can't read the {source} of {name}: {first_line(error)}") from error
        fallback = _interpret({}, source, config, turn_ends)
        return Generation(fallback.end_tokens, {}, (f"Its {source} is damaged, and ignored: {first_line(error)}",))
