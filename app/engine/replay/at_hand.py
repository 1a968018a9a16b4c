"""The drafters on this machine that may suit a run's text. Needs no torch."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from draftscope.app.analysis.labels import short_name
from draftscope.app.drafters.model import DRAFTER as DRAFT_MODEL
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.engine.replay.request import ReplayRequest, resolve_replay, target_of
from draftscope.app.errors import BadInputError
from draftscope.app.models.folders import folders_around
from draftscope.app.models.format import LocalModel
from draftscope.app.models.matching import bundled_for, fits_in_memory, mismatch, too_slow_reason
from draftscope.app.models.registry import local_models
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings

_LARGEST_BYTES = 1_500_000_000  # of a draft model, where the target isn't here to compare it with


def _suits(model: LocalModel, target: str, target_parameters: int) -> bool:
    if not fits_in_memory(model):
        return False
    if not target:
        in_16_bits = 2 * target_parameters or _LARGEST_BYTES
        return not model.drafter and model.bytes < min(in_16_bits, _LARGEST_BYTES)
    return not (mismatch(target, model.name) or too_slow_reason(target, model))


def _has_head(request: ReplayRequest, monitor: Monitor) -> bool:
    """Told from the files, so that no target is loaded in vain."""
    with suppress(BadInputError):
        plan = resolve_replay(request, monitor)
        assert plan.head
        plan.backend.head_loader(plan.drafter, plan.target.name).check(plan.head, plan.target.name, monitor)
        return True
    return False


def drafters_at_hand(request: ReplayRequest, folders: Sequence[str], monitor: Monitor) -> Iterator[Settings]:
    """The request's settings with each of them, the cheapest first. Some may turn out to be of another family."""
    chosen = replace(request.settings, draft_model="", mtp_head="", draft_int8=False)
    target = target_of(request)
    for kind in DRAFTERS.values():
        if kind.reads == "text" and not kind.runs_user_code and (request.memory or not kind.remembers):
            yield replace(chosen, drafter=kind.name, branches=1)
    models = local_models([*folders, *folders_around(target), *folders_around(request.settings.draft_model)])
    models += bundled_for(target) if target else []
    distinct = {(short_name(model.name), model.bytes): model for model in models}  # one file may have been copied
    for model in sorted(distinct.values(), key=lambda model: model.bytes):
        if _suits(model, target, request.original.header.target.parameters):
            yield replace(chosen, drafter=model.drafter or DRAFT_MODEL.name, draft_model=model.name)
    for kind in DRAFTERS.values():
        settings = replace(chosen, drafter=kind.name)
        if kind.in_target and _has_head(ReplayRequest(request.original, settings), monitor):
            yield settings
