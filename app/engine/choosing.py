"""One setting names a draft model, an EAGLE-3 head or a DFlash drafter, and its config tells which."""

from msgspec.structs import replace

from draftscope.app.drafters.model import DRAFTER as DRAFT_MODEL
from draftscope.app.models.gguf import names
from draftscope.app.models.hub.layout import LEARNED_NOUNS, learned_kind_in
from draftscope.app.models.matching import location
from draftscope.app.progress import Monitor
from draftscope.app.settings.presets import bundled_draft_for, catalogue
from draftscope.app.settings.schema import Settings


def drafter_for(draft_model: str) -> str | None:
    """The drafter that runs it. None where only a download could tell."""
    name = draft_model.strip()
    if not name:
        return None
    if names.opens(name) or any(name == preset.settings.draft_model for preset in catalogue().presets):
        return DRAFT_MODEL.name
    folder = location(name)
    return (learned_kind_in(folder) or DRAFT_MODEL.name) if folder else None


def recognized(settings: Settings, monitor: Monitor | None = None) -> Settings:
    """With the drafter that the draft model's config asks for. Given a monitor, it downloads the config to see."""
    name = settings.draft_model.strip()
    if settings.server or settings.drafter != DRAFT_MODEL.name or not name or names.opens(name):
        return settings
    if monitor is None:
        return replace(settings, drafter=drafter_for(name) or settings.drafter)
    from draftscope.app.models.hub.download import config_folder  # the hub's client is slow to import

    return replace(settings, drafter=learned_kind_in(config_folder(name, monitor)) or settings.drafter)


def with_drafter(settings: Settings, drafter: str) -> Settings:
    """Another drafter for the same target. A draft model of another kind gives way to the bundled one."""
    draft = settings.draft_model
    if drafter in LEARNED_NOUNS:
        draft = draft if drafter_for(draft) in (drafter, None) else ""
    elif drafter_for(draft) in LEARNED_NOUNS if draft else settings.drafter in LEARNED_NOUNS:
        draft = bundled_draft_for(settings.target)
    return replace(settings, drafter=drafter, draft_model=draft)
