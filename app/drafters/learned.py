"""What the declarations of EAGLE-3 and DFlash share."""

from app.drafters.kind import Weights
from app.models.registry import backend_for
from app.models.store import ModelStore
from app.progress import Monitor
from app.settings.schema import Settings


def load_learned(kind: str, models: ModelStore, settings: Settings, monitor: Monitor) -> Weights:
    name, target = settings.draft_model.strip(), models.target

    def load() -> Weights:
        weights: Weights = backend_for(target.name).load_learned(kind, name, target, settings.draft_int8, monitor)
        return weights

    return models.attached(kind, (name, settings.draft_int8), load)
