"""Which models fit this machine and each other, from their files alone. Nothing is loaded or downloaded."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import cast

import psutil

from draftscope.app.decoding.model import Vocabulary
from draftscope.app.errors import BadInputError
from draftscope.app.models.format import LocalModel, Spelling
from draftscope.app.models.hub.finding import learned_drafter
from draftscope.app.models.hub.layout import learned_kind_in
from draftscope.app.models.learned.config import read_learned_config, read_target_shape
from draftscope.app.models.learned.finding import bundled_drafters_named_for
from draftscope.app.models.registry import backends_for, format_of

_CACHE_SHARE = 0.1  # of the weights, for a run's KV caches
_RUNTIME_BYTES = 600_000_000  # torch and the window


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


def mismatch(target_name: str, draft_name: str) -> str | None:
    """Why the one can't draft for the other. None also where only a download or a load could tell."""
    try:
        if (place := location(draft_name.strip())) and learned_kind_in(place):
            return _learned_mismatch(target_name.strip(), place)
        target = _spelling(target_name.strip())
        draft = _spelling(draft_name.strip())
    except BadInputError as error:
        return str(error)
    if target is None or draft is None:
        return None
    difference = Vocabulary.difference(cast(Vocabulary, target), cast(Vocabulary, draft))
    return f"Its tokenizer isn't the target's: {difference}." if difference else None


def bundled_for(target_name: str) -> list[LocalModel]:
    found = (learned_drafter(str(folder), folder) for folder in bundled_drafters_named_for(target_name))
    return [model for model in found if model]


def drafters_for(target_name: str, models: Iterable[LocalModel]) -> list[LocalModel]:
    """The models that are known to have the target's tokens or to be made for its shape, the smallest first."""
    place = location(target_name)
    if place is None or _spelling(target_name) is None:
        raise BadInputError(f"{target_name} isn't a model on this machine with a tokenizer to compare.")
    others = (model for model in models if Path(model.path).resolve() != place.resolve())
    fitting = [
        model for model in others if not mismatch(target_name, model.path) and (model.drafter or _spelling(model.path))
    ]
    return sorted(fitting, key=lambda model: model.bytes)
