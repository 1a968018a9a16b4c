"""The models that a picker offers, each with what speaks for or against it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from draftscope.app.drafters.registry import kind_named
from draftscope.app.models.folders import folders_around
from draftscope.app.models.format import LocalModel
from draftscope.app.models.matching import bundled_for, fits_in_memory, mismatch, too_slow_reason, unsupported_reason
from draftscope.app.models.registry import format_of, local_models
from draftscope.app.settings.presets import catalogue


@dataclass(frozen=True)
class ModelChoice:
    name: str
    format: str
    bytes: int | None  # None if it isn't downloaded
    remark: str
    usable: bool = True


def _reason_against(model: LocalModel, drafting_for: str) -> str | None:
    if drafting_for:
        return mismatch(drafting_for, model.name) or too_slow_reason(drafting_for, model)
    return unsupported_reason(model.name)


def model_choices(folders: Sequence[str], drafting_for: str = "") -> Iterator[ModelChoice]:
    """One by one, since comparing tokenizers takes a moment each."""
    local = local_models([*folders, *folders_around(drafting_for)])
    local = [*bundled_for(drafting_for), *local] if drafting_for else [model for model in local if not model.drafter]
    for model in sorted(local, key=lambda model: model.bytes) if drafting_for else local:
        kind = " ".join(filter(None, (model.format, model.quantization)))
        if reason := _reason_against(model, drafting_for):
            yield ModelChoice(model.name, kind, model.bytes, reason, usable=False)
        elif not fits_in_memory(model):
            yield ModelChoice(model.name, kind, model.bytes, "Too large for the free memory")
        elif model.drafter:
            remark = f"{kind_named(model.drafter).label} for a target of this shape"
            yield ModelChoice(model.name, kind, model.bytes, remark)
        else:
            yield ModelChoice(
                model.name, kind, model.bytes, "Matches the target, and fits" if drafting_for else "Fits in memory"
            )
    presets = [preset.settings for preset in catalogue().presets]
    names = (
        [each.draft_model for each in presets if each.target == drafting_for]
        if drafting_for
        else [each.target for each in presets]
    )
    for name in dict.fromkeys(filter(None, names)):
        if name not in [model.name for model in local]:
            yield ModelChoice(name, format_of(name).label.lower(), None, "Not downloaded yet")
