"""The models that are loaded now. Each is replaced only when a setting that concerns it changes."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from draftscope.app.decoding.model import Model, ModelSpec
from draftscope.app.models.backend import InChildProcess
from draftscope.app.models.registry import backend_for, is_local
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings

Part = TypeVar("Part")


def _serves(model: Model, spec: ModelSpec) -> bool:
    return model.spec == spec and (not isinstance(model, InChildProcess) or model.alive)


class ModelStore:
    def __init__(self, before_download: Callable[[Settings, Monitor], None] = lambda settings, monitor: None) -> None:
        self._before_download = before_download  # may refuse the run that a model is about to be downloaded for
        self._models: dict[str, Model] = {}
        self._attached: dict[str, tuple[Hashable, Any]] = {}
        self._kept: dict[str, dict[str, Any]] = {}

    @property
    def target(self) -> Model:
        return self._models["target"]

    def _load(self, role: str, spec: ModelSpec, settings: Settings, monitor: Monitor) -> Model:
        if role not in self._models or not _serves(self._models[role], spec):
            if not is_local(spec.name):
                self._before_download(settings, monitor)
            if role in self._models:
                self._unload(role)  # first, so that both are never in memory together
            self._models[role] = backend_for(spec.name).load(spec, monitor)
        model = self._models[role]
        if isinstance(model, InChildProcess):
            model.stop_on(monitor.cancelled)
        return model

    def _unload(self, role: str) -> None:
        if role == "target":
            self._attached.clear()
        self._kept.pop(role, {}).clear()
        self._models.pop(role).close()

    def load_target(self, settings: Settings, monitor: Monitor) -> Model:
        spec = ModelSpec(settings.target.strip(), settings.device, settings.kernels)
        return self._load("target", spec, settings, monitor)

    def load_draft(self, settings: Settings, monitor: Monitor) -> Model:
        spec = ModelSpec(settings.draft_model.strip(), settings.device, settings.kernels, settings.draft_int8)
        return self._load("draft", spec, settings, monitor)

    def attached(self, slot: str, choice: Hashable, load: Callable[[], Part]) -> Part:
        """Something that belongs to the target, such as a head. It is kept until the choice or the target changes."""
        if slot not in self._attached or self._attached[slot][0] != choice:
            self._attached.pop(slot, None)
            self._attached[slot] = (choice, load())
        part: Part = self._attached[slot][1]
        return part

    def kept_with(self, model: Model) -> dict[str, Any]:
        """A place for what should last as long as this model stays loaded, such as a chat's caches."""
        role = next((role for role, loaded in self._models.items() if loaded is model), None)
        return self._kept.setdefault(role, {}) if role else {}

    def close(self) -> None:
        for role in list(self._models):
            self._unload(role)
