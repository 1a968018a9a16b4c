"""The models that are loaded now. Each is replaced only when its spec changes."""

from typing import Any, Literal

from draftscope.app.decoding.model import Model, ModelSpec
from draftscope.app.drafters.kind import Weights
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.models.backend import HeadSpec
from draftscope.app.models.registry import BACKENDS, backend_of
from draftscope.app.progress import Monitor

Role = Literal["target", "draft"]


class ModelStore:
    """A target, a draft model, and a head of each kind for that target."""

    def __init__(self) -> None:
        self._models: dict[Role, Model] = {}
        self._heads: dict[str, tuple[HeadSpec, Weights]] = {}
        self._kept: dict[Role, dict[str, Any]] = {}

    @property
    def target(self) -> Model:
        return self._models["target"]

    def holds(self, role: Role, spec: ModelSpec) -> bool:
        model = self._models.get(role)
        return model is not None and model.spec == spec and model.alive

    def load(self, role: Role, spec: ModelSpec, monitor: Monitor) -> Model:
        if not self.holds(role, spec):
            if role in self._models:
                self._unload(role)  # first, so that both are never in memory together
            self._models[role] = backend_of(spec).load(spec, monitor)
        model = self._models[role]
        model.stop_on(monitor.cancelled)
        return model

    def load_head(self, spec: HeadSpec, monitor: Monitor) -> Weights:
        """Loads a head for the loaded target, unless it is loaded already."""
        if spec.kind not in self._heads or self._heads[spec.kind][0] != spec:
            self._heads.pop(spec.kind, None)
            loader = backend_of(self.target.spec).head_loader(DRAFTERS[spec.kind], self.target.name)
            self._heads[spec.kind] = (spec, loader.load(spec, self.target, monitor))
        return self._heads[spec.kind][1]

    def _unload(self, role: Role) -> None:
        if role == "target":
            self._heads.clear()
        self._kept.pop(role, {}).clear()
        self._models.pop(role).close()

    def kept_with(self, model: Model) -> dict[str, Any]:
        """A place for what should last as long as this model stays loaded, such as a chat's KV caches."""
        role = next((role for role, loaded in self._models.items() if loaded is model), None)
        return self._kept.setdefault(role, {}) if role else {}

    def release_freed_memory(self) -> None:
        """Gives back what a stopped probe or load has freed, or the next would take as much again."""
        for backend in BACKENDS.values():
            backend.release_memory()

    def close(self) -> None:
        for role in list(self._models):
            self._unload(role)
