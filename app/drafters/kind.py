"""What a drafter declares about itself. Importing a declaration needs no torch."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from draftscope.app.decoding.model import Model
from draftscope.app.decoding.nodes import TreeShape
from draftscope.app.decoding.protocols import Drafter, Target
from draftscope.app.drafters.remembered import Memory
from draftscope.app.progress import Monitor
from draftscope.app.settings.declaration import Setting
from draftscope.app.settings.schema import MAX_K, Settings
from draftscope.app.trace.events import ModelInfo

if TYPE_CHECKING:
    from draftscope.app.decoding.sampling import Sampler


LLAMA_CPP = "llama.cpp"
VLLM = "vLLM"
LM_STUDIO = "LM Studio"


class Weights(Protocol):
    """A draft model or a head, loaded."""

    @property
    def info(self) -> ModelInfo: ...

    @property
    def portable(self) -> bool:
        """Whether other engines read its format."""


def taps_of(weights: Weights | None) -> tuple[int, ...]:
    return weights.info.taps if weights else ()


@dataclass(frozen=True)
class RunContext:
    """All that a drafter is built from, afresh for each run."""

    settings: Settings
    target: Model
    sampler: Sampler
    weights: Any = None  # the draft model or the head, if the kind has one
    plain_text: Sequence[int] = ()  # the prompt and the plain output, for a drafter that reads the future
    new_cache: Callable[[Model], Target] = lambda model: model.new_cache(MAX_K)
    monitor: Monitor | None = None  # for a drafter that can wait long enough to need stopping
    memory: Memory = ()  # earlier runs, for a drafter that remembers

    @property
    def taps(self) -> tuple[int, ...]:
        """The target's layers that the drafter reads, which the target's KV cache must be opened with."""
        return taps_of(self.weights)

    @property
    def tree_shape(self) -> TreeShape:
        return TreeShape(self.settings.branches, self.settings.tree_nodes)


class Sketch(NamedTuple):
    """How a drafter is shown beside the others, in "Five ways to guess"."""

    title: str
    reads: tuple[str, str]  # in a few words, and in fewer
    method: str
    layers: int = 0  # as drawn; none if it has no network
    height: float = 0.0  # as a share of the target's
    taps: tuple[float, ...] = ()  # heights in the target


@dataclass(frozen=True, kw_only=True)
class DrafterKind:
    """A drafter's entry in the registry."""

    name: str  # for --drafter, and in traces
    label: str  # in lists and titles
    noun: str  # within a sentence
    article: Literal["a", "an"] = "a"
    help: str
    build: Callable[[RunContext], Drafter]
    narration: str = "The drafter guesses {what} in {took}"  # may also quote the trace's {header}
    sketch: Sketch | None = None
    settings: tuple[Setting, ...] = ()
    chosen_by: Setting | None = None  # giving this setting chooses this drafter
    missing: str = ""  # what to ask for if that setting is empty; nothing if it may be
    # What that setting names. A model runs by itself, and a head is loaded by its target's back end.
    weights: Literal["model", "head"] | None = None
    recognizes: Callable[[Mapping[str, Any]], bool] | None = None  # a config.json, if it is given as the draft model
    engine_names: Mapping[str, str] = field(default_factory=dict)  # what other engines call it, by engine
    gguf_architecture: str = ""  # of a GGUF file that holds it, if that is no ordinary model
    drawn_by_llama_cpp: bool = False  # there its guesses can be drawn for rejection sampling, and not only picked
    in_target: bool = False  # a target's own files may hold it, as MTP layers
    export_command: str = ""  # writes its bundled head for other engines
    recipe: str = ""  # the module of `app.training` that trains its head
    # What it guesses from. Hidden states are the target's last, and layers are its inner ones.
    reads: Literal["nothing", "text", "tokens", "hidden states", "layers", "future"] = "nothing"
    one_pass: bool = False  # a round's guesses are all made at once
    reference: bool = False  # a floor, a ceiling or no guessing: never a drafter to recommend
    runs_user_code: bool = False
    remembers: bool = False  # it also reads earlier runs. Measurements give it none, so they leave it out

    @property
    def indefinite(self) -> str:
        return f"{self.article} {self.noun}"

    @property
    def grows_trees(self) -> bool:
        return any(setting.name == "branches" for setting in self.settings)

    def new_drafter(self, context: RunContext) -> Drafter:
        drafter = self.build(context)
        drafter.name = self.name
        return drafter
