"""What a drafter declares about itself. Importing a declaration needs no torch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from draftscope.app.decoding.model import Model
from draftscope.app.decoding.nodes import TreeShape
from draftscope.app.decoding.protocols import Drafter, Target
from draftscope.app.models.store import ModelStore
from draftscope.app.progress import Monitor
from draftscope.app.settings.declaration import Setting
from draftscope.app.settings.schema import MAX_K, Settings
from draftscope.app.trace.events import ModelInfo

if TYPE_CHECKING:
    from draftscope.app.decoding.sampling import Sampler


class Weights(Protocol):
    @property
    def info(self) -> ModelInfo: ...


def taps_of(weights: Weights | None) -> tuple[int, ...]:
    return weights.info.taps if weights else ()


@dataclass(frozen=True)
class RunContext:
    """All that a drafter is built from, afresh for each run."""

    settings: Settings
    target: Model
    sampler: Sampler
    weights: Any = None  # what the kind's `load` gave
    plain_text: Sequence[int] = ()  # the prompt and the plain output, for a drafter that reads the future
    new_cache: Callable[[Model], Target] = lambda model: model.new_cache(MAX_K)
    monitor: Monitor | None = None  # for a drafter that can wait long enough to need stopping

    @property
    def taps(self) -> tuple[int, ...]:
        """What the target's cache must be opened with."""
        return taps_of(self.weights)

    @property
    def tree_shape(self) -> TreeShape:
        return TreeShape(self.settings.branches, self.settings.tree_nodes)


@dataclass(frozen=True, kw_only=True)
class DrafterKind:
    name: str  # for --drafter, and in traces
    label: str  # in lists and titles
    noun: str  # within a sentence
    help: str
    build: Callable[[RunContext], Drafter]
    narration: str = "The drafter guesses {what} in {took}"  # may also quote the trace's {header}
    settings: tuple[Setting, ...] = ()
    chosen_by: Setting | None = None  # giving this setting chooses this drafter
    missing: str = ""  # what to ask for if that setting is empty; nothing if it may be
    load: Callable[[ModelStore, Settings, Monitor], Weights] | None = None  # if it has weights
    # Refuses what `load` would, as far as that can be told before any weights are downloaded.
    check: Callable[[Settings, Monitor], None] = lambda settings, monitor: None
    # What it guesses from. Hidden states are the target's last, and layers are its inner ones.
    reads: Literal["nothing", "text", "tokens", "hidden states", "layers", "future"] = "nothing"
    one_pass: bool = False  # a round's guesses are all made at once
    reference: bool = False  # a floor, a ceiling or no guessing: never a drafter to recommend
    runs_user_code: bool = False

    @property
    def grows_trees(self) -> bool:
        return any(setting.name == "branches" for setting in self.settings)

    def new_drafter(self, context: RunContext) -> Drafter:
        drafter = self.build(context)
        drafter.name = self.name
        return drafter
