"""Every setting of a run, with those that the registries' entries declare, and which of them apply."""

from dataclasses import replace

from draftscope.app.drafters.registry import DRAFTERS, kind_named
from draftscope.app.errors import BadInputError
from draftscope.app.settings.declaration import Setting
from draftscope.app.settings.schema import DECLARED, Settings

_OF_DRAFTERS = {setting.name: setting for kind in DRAFTERS.values() for setting in kind.settings}
SETTINGS: dict[str, Setting] = (
    DECLARED | _OF_DRAFTERS | {"drafter": replace(DECLARED["drafter"], choices=tuple(DRAFTERS))}
)


def applies(setting: Setting, settings: Settings) -> bool:
    if settings.server and setting.section not in ("prompt", "sampling"):
        return False
    belongs = setting.name not in _OF_DRAFTERS or setting in kind_named(settings.drafter).settings
    return belongs and setting.applies(settings)


def check_options(settings: Settings) -> None:
    """Refuses nonsense before any model is loaded."""
    for setting in SETTINGS.values():
        setting.check(settings.value(setting))
    if settings.server:
        return
    if not settings.target.strip():
        raise BadInputError("No target model is chosen. Give a hub name or a folder.")
    kind = DRAFTERS[settings.drafter]
    if kind.missing and kind.chosen_by and not settings.value(kind.chosen_by).strip():
        raise BadInputError(f"The drafter `{kind.name}` needs {kind.missing}. Name one, or choose another drafter.")
    if kind.reads == "future" and not settings.greedy:
        raise BadInputError(f"The {kind.noun} can't know the future of a sampled run. Set the temperature to 0.")
    if settings.branches > 1 and not kind.grows_trees:
        able = " or ".join(f"`{each.name}`" for each in DRAFTERS.values() if each.grows_trees)
        raise BadInputError(f"Only the drafter {able} can grow a tree, not `{kind.name}`.")
