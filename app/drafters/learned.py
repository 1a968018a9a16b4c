"""What the declarations of EAGLE-3 and DFlash share."""

from draftscope.app.drafters.kind import Weights
from draftscope.app.models.prerequisites import check_before_download
from draftscope.app.models.registry import backend_for
from draftscope.app.models.store import ModelStore
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings


def check_learned(kind: str, settings: Settings, monitor: Monitor) -> None:
    name = settings.draft_model.strip()
    target = settings.target.strip()
    backend_for(target).check_learned(kind, name, target, monitor)
    if name:
        check_before_download([target, name], monitor)


def load_learned(kind: str, models: ModelStore, settings: Settings, monitor: Monitor) -> Weights:
    name = settings.draft_model.strip()
    target = models.target

    def load() -> Weights:
        weights: Weights = backend_for(target.name).load_learned(kind, name, target, settings.draft_int8, monitor)
        return weights

    return models.attached(kind, (name, settings.draft_int8), load)
