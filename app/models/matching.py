"""Which models fit this machine and each other, from their files alone. Nothing is loaded or downloaded."""

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import cast

import psutil

from draftscope.app.decoding.model import Vocabulary
from draftscope.app.errors import BadInputError
from draftscope.app.models.format import LocalModel, Spelling
from draftscope.app.models.gguf.files import open_files
from draftscope.app.models.gguf.heads import ASSISTANT
from draftscope.app.models.hub.finding import learned_drafter
from draftscope.app.models.hub.layout import learned_kind_in, read_fields
from draftscope.app.models.learned.config import read_learned_config, read_target_shape
from draftscope.app.models.learned.finding import bundled_drafters_named_for
from draftscope.app.models.registry import backends_for, format_of

_CACHE_SHARE = 0.1  # of the weights, for a run's KV caches
_RUNTIME_BYTES = 600_000_000  # torch and the window
# Copies of one model differ in their parameters by a tied output layer, MTP layers or a vision tower.
_SAME_SIZE = 1.5


def fits_in_memory(model: LocalModel) -> bool:
    """Whether a model fits in free memory. The models that this app holds count as free, since it replaces them."""
    app = psutil.Process()
    ours = 0
    for process in (app, *app.children()):
        with suppress(psutil.Error):
            memory = process.memory_info()
            ours += memory.rss - getattr(memory, "shared", 0)  # mapped files count as available already
    return bool(model.bytes * (1 + _CACHE_SHARE) + _RUNTIME_BYTES <= psutil.virtual_memory().available + ours)


def location(name: str) -> Path | None:
    """The model's file or folder, if any of it is on this machine."""
    return format_of(name).location(name)


def unsupported_reason(name: str) -> str | None:
    """Why a model on this machine can't be loaded, as far as finding it tells."""
    try:
        location(name)
    except BadInputError as error:
        return str(error)
    return None


def _spelling(name: str) -> Spelling | None:
    if (place := location(name)) is None:
        return None
    try:
        return format_of(name).spelling(place)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise BadInputError(f"Can't read the tokenizer in {place}.") from error


def _learned_mismatch(target_name: str, folder: Path) -> str | None:
    config = read_learned_config(folder)
    if not any(config.kind in backend.heads for backend in backends_for(target_name)):
        return f"It reads its target's inner layers, which a {format_of(target_name).label} target doesn't give here."
    shape = read_target_shape(place) if (place := location(target_name)) else None
    differences = config.differences(shape) if shape else []
    return f"It was made for a target with {'; '.join(differences)}." if differences else None


def _is_assistant(folder: Path) -> bool:
    with suppress(BadInputError):
        return str(read_fields(folder).get("model_type")) in ("gemma4_assistant", "gemma4_unified_assistant")
    return False


def mismatch(target_name: str, draft_name: str) -> str | None:
    """Why the one can't draft for the other. None also where only a download or a load could tell."""
    try:
        if (place := location(draft_name.strip())) and learned_kind_in(place):
            return _learned_mismatch(target_name.strip(), place)
        if place and _is_assistant(place):
            return f"It is {ASSISTANT}. vLLM runs it, and so does llama-server from a GGUF file."
        target = _spelling(target_name.strip())
        draft = _spelling(draft_name.strip())
    except BadInputError as error:
        return str(error)
    if target is None or draft is None:
        return None
    difference = Vocabulary.difference(cast(Vocabulary, target), cast(Vocabulary, draft))
    return f"Its tokenizer isn't the target's: {difference}." if difference else None


def _parameters(place: Path) -> int:
    if not place.is_dir():
        return open_files(place).parameters()
    from safetensors import SafetensorError, safe_open

    count = 0
    for path in place.glob("*.safetensors"):
        with suppress(SafetensorError, OSError), safe_open(path, "np") as file:
            count += sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118
    return count


def too_slow_reason(target_name: str, draft: LocalModel) -> str | None:
    """Why a draft model can't make this target faster, if their sizes tell."""
    target_name = target_name.strip()
    if draft.name == target_name:
        return "The target itself: always right, and never faster"
    with suppress(BadInputError):
        place = None if draft.drafter else location(target_name)
        if place is None or not (parameters := _parameters(place)):
            return None
        ratio = _parameters(Path(draft.path)) / parameters
        if 1 / _SAME_SIZE < ratio < _SAME_SIZE:
            return "A copy of the target, or about its size: too slow to draft for it"
        if ratio > 1 or draft.bytes >= format_of(target_name).stored_bytes(target_name):
            return "Larger than the target: too slow to draft for it"
    return None


def bundled_for(target_name: str) -> list[LocalModel]:
    found = (learned_drafter(str(folder), folder) for folder in bundled_drafters_named_for(target_name))
    return [model for model in found if model]


def drafters_for(target_name: str, models: Iterable[LocalModel]) -> list[LocalModel]:
    """The models that are known to have the target's tokens or to be made for its shape.

    The smallest come first, and those that are too slow last.
    """
    place = location(target_name)
    if place is None or _spelling(target_name) is None:
        raise BadInputError(f"{target_name} isn't a model on this machine with a tokenizer to compare.")
    others = (model for model in models if Path(model.path).resolve() != place.resolve())
    fitting = [
        model for model in others if not mismatch(target_name, model.name) and (model.drafter or _spelling(model.name))
    ]
    return sorted(fitting, key=lambda model: (bool(too_slow_reason(target_name, model)), model.bytes))
