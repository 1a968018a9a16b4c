"""The drafters that there are."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from draftscope.app.drafters.kind import DrafterKind
from draftscope.app.drafters.none import NoDrafter
from draftscope.app.drafters.typed import TYPED

# Each of these modules of `app.drafters` declares a DRAFTER.
_MODULES = (
    "model",
    "mtp",
    "eagle3",
    "dflash",
    "lookup",
    "memory",
    "oracle",
    "blind",
    "custom",
    "none",
)

DRAFTERS: dict[str, DrafterKind] = {
    kind.name: kind for kind in (import_module(f"draftscope.app.drafters.{module}").DRAFTER for module in _MODULES)
}


def kind_named(name: str) -> DrafterKind:
    """The kind for a name in a trace, or a stand-in for another engine's drafter or a later version's."""
    if known := (DRAFTERS | {TYPED.name: TYPED}).get(name):
        return known
    return DrafterKind(name=name, label=name, noun="drafter", help="", build=lambda run: NoDrafter())


def kind_of_config(config: Mapping[str, Any]) -> DrafterKind | None:
    """The learned drafter that a config.json describes. The last to recognize it wins, so one can refine another."""
    learned = [kind for kind in reversed(DRAFTERS.values()) if kind.recognizes]
    if stated := config.get("speculators_model_type"):
        return next((kind for kind in learned if kind.name == stated), None)
    return next((kind for kind in learned if kind.recognizes and kind.recognizes(config)), None)
