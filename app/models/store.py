"""The models that are loaded now. Each is replaced only when a setting that concerns it changes."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from app.models.model import Model, ModelSpec
from app.models.registry import backend_for
from app.progress import Monitor
from app.settings.schema import Settings

Part = TypeVar("Part")


class ModelStore:
    def __init__(self) -> None:
        self._models: dict[str, Model] = {}
        self._attached: dict[str, tuple[Hashable, Any]] = {}

    @property
    def target(self) -> Model:
        return self._models["target"]

    def _load(self, role: str, spec: ModelSpec, monitor: Monitor) -> Model:
        if role in self._models and self._models[role].spec != spec:
            if role == "target":
                self._attached.clear()
            self._models.pop(role).close()  # first, so that both are never in memory together
        if role not in self._models:
            self._models[role] = backend_for(spec.name).load(spec, monitor)
        return self._models[role]

    def load_target(self, settings: Settings, monitor: Monitor) -> Model:
        return self._load("target", ModelSpec(settings.target.strip(), settings.device, settings.kernels), monitor)

    def load_draft(self, spec: ModelSpec, monitor: Monitor) -> Model:
        return self._load("draft", spec, monitor)

    def attached(self, slot: str, choice: Hashable, load: Callable[[], Part]) -> Part:
        """Something that belongs to the target, such as a head. It is kept until the choice or the target changes."""
        if slot not in self._attached or self._attached[slot][0] != choice:
            self._attached.pop(slot, None)
            self._attached[slot] = (choice, load())
        part: Part = self._attached[slot][1]
        return part

    def close(self) -> None:
        self._attached.clear()
        while self._models:
            self._models.popitem()[1].close()
