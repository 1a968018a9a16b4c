"""Resolves a run's settings, once, into what will be loaded and how it will decode. Needs no torch."""

from dataclasses import dataclass

from msgspec.structs import replace

from draftscope.app.decoding.model import ModelSpec
from draftscope.app.drafters.kind import DrafterKind
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.engine.options import check_options, models_of, rule_in_effect
from draftscope.app.models.backend import Backend, HeadSpec
from draftscope.app.models.registry import Choice, backend_of, backends_for, choose_backend, format_of, is_local
from draftscope.app.progress import Downloads, Monitor
from draftscope.app.rules.registry import RULES
from draftscope.app.rules.rule import Rule
from draftscope.app.settings.declaration import AUTO
from draftscope.app.settings.schema import DECLARED, NO_DRAFTER, Settings

_ONLY_IN_EFFECT = ("draft_p_min", "lenience", "rule_file")


@dataclass(frozen=True)
class Plan:
    """A run with nothing left to decide. At most one of `draft` and `head` is set."""

    settings: Settings  # as the trace records them, with the drafter, the rule and the threshold in effect
    target: ModelSpec
    drafter: DrafterKind
    rule: Rule
    draft: ModelSpec | None = None
    head: HeadSpec | None = None
    # Why a model isn't on the back end that was wanted for it
    target_note: str = ""
    draft_note: str = ""

    @property
    def backend(self) -> Backend:
        """The target's, which also runs its head."""
        return backend_of(self.target)

    @property
    def models(self) -> list[ModelSpec]:
        return [self.target, self.draft] if self.draft else [self.target]

    def without_guesses(self) -> "Plan":
        """Plain decoding of the same text."""
        settings = in_effect(self.settings.without_guesses())
        return Plan(settings, self.target, DRAFTERS[NO_DRAFTER], RULES[settings.rule], target_note=self.target_note)

    @property
    def names(self) -> list[str]:
        """All that may have to be downloaded, the target first."""
        return models_of(self.settings)


def drafter_kind(settings: Settings, monitor: Monitor) -> DrafterKind:
    """The drafter's kind. One setting names a draft model or a learned drafter, and only its config tells which."""
    kind = DRAFTERS[settings.drafter]
    name = settings.draft_model.strip()
    if kind.weights == "model" and kind.chosen_by == DECLARED["draft_model"]:
        target = settings.target.strip()
        if monitor.downloads is not Downloads.NONE and not is_local(name) and not is_local(target):
            format_of(target).missing_bytes(target, monitor)  # if neither can be had, the error names the target
        return format_of(name).learned_kind(name, monitor) or kind
    return kind


def in_effect(settings: Settings) -> Settings:
    """The settings with the rule in effect, and without what has no bearing on how guesses are kept."""
    settings = replace(settings, rule=rule_in_effect(settings).name)
    idle = (DECLARED[name] for name in _ONLY_IN_EFFECT if not DECLARED[name].applies(settings))
    return settings.with_values({setting.name: setting.default for setting in idle})


def _draft_backend(name: str, settings: Settings, monitor: Monitor) -> Choice:
    """A draft model may be in another format than its target, which the chosen back end needn't run."""
    runs_it = any(backend.name == settings.backend for backend in backends_for(name))
    return choose_backend(name, settings.backend if runs_it else AUTO, settings.device, monitor)


def resolve(settings: Settings, monitor: Monitor) -> Plan:
    """The plan for these settings. It loads nothing, but may fetch a draft model's small files and GGUF headers."""
    check_options(settings)
    name = settings.target.strip()
    backend, note = choose_backend(name, settings.backend, settings.device, monitor)
    target = ModelSpec(name, settings.device, settings.kernels, backend=backend.name)
    kind = drafter_kind(settings, monitor)
    settings = in_effect(replace(settings, drafter=kind.name))
    weights = settings.value(kind.chosen_by).strip() if kind.chosen_by else ""
    head = HeadSpec(kind.name, weights, settings.draft_int8) if kind.weights == "head" else None
    draft = None
    draft_note = ""
    if kind.weights == "model":
        draft_backend, draft_note = _draft_backend(weights, settings, monitor)
        draft = ModelSpec(weights, settings.device, settings.kernels, settings.draft_int8, draft_backend.name)
    return Plan(settings, target, kind, RULES[settings.rule], draft, head, note, draft_note)
