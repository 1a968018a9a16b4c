"""Keeps a drafter and its draft model matched while a user changes one of them. Nothing is downloaded."""

from msgspec.structs import replace

from draftscope.app.drafters.model import DRAFTER as DRAFT_MODEL
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.models.gguf import names
from draftscope.app.models.hub.layout import learned_kind_in
from draftscope.app.models.matching import location
from draftscope.app.settings.presets import bundled_draft_for, catalogue
from draftscope.app.settings.schema import Settings

_LEARNED = [kind.name for kind in DRAFTERS.values() if kind.recognizes]


def drafter_for(draft_model: str) -> str | None:
    """The drafter that runs it. None where only a download could tell."""
    name = draft_model.strip()
    if not name:
        return None
    if names.opens(name) or any(name == preset.settings.draft_model for preset in catalogue().presets):
        return DRAFT_MODEL.name
    folder = location(name)
    return (learned_kind_in(folder) or DRAFT_MODEL).name if folder else None


def with_drafter(settings: Settings, drafter: str) -> Settings:
    """Another drafter for the same target. A draft model of another kind gives way to the bundled one."""
    draft = settings.draft_model
    if drafter in _LEARNED:
        draft = draft if drafter_for(draft) in (drafter, None) else ""
    elif (drafter_for(draft) if draft else settings.drafter) in _LEARNED:
        draft = bundled_draft_for(settings.target)
    return replace(settings, drafter=drafter, draft_model=draft)
