"""The drafters that there are."""

from importlib import import_module

from draftscope.app.drafters.kind import DrafterKind
from draftscope.app.drafters.none import NoDrafter
from draftscope.app.drafters.typed import TYPED
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings

# Each of these modules of `app.drafters` declares a DRAFTER.
_MODULES = (
    "model",
    "mtp",
    "eagle3",
    "dflash",
    "lookup",
    "oracle",
    "blind",
    "custom",
    "none",
)

DRAFTERS: dict[str, DrafterKind] = {
    kind.name: kind for kind in (import_module(f"draftscope.app.drafters.{module}").DRAFTER for module in _MODULES)
}


def kind_named(name: str) -> DrafterKind:
    """For a name in a trace, which may be that of another engine's drafter or of a later version's."""
    if known := (DRAFTERS | {TYPED.name: TYPED}).get(name):
        return known
    return DrafterKind(name=name, label=name, noun="drafter", help="", build=lambda run: NoDrafter())


def check_drafter(settings: Settings, monitor: Monitor) -> None:
    """Before weights are downloaded, refuses a drafter that the models' small files rule out."""
    kind_named(settings.drafter).check(settings, monitor)
