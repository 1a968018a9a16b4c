"""What a back end declares about itself. Importing a declaration needs no torch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from draftscope.app.decoding.model import Model, ModelSpec
from draftscope.app.drafters.kind import DrafterKind, Weights
from draftscope.app.errors import BadInputError
from draftscope.app.models.format import Format
from draftscope.app.progress import Downloads, Monitor, Stage
from draftscope.app.settings.schema import Settings

Report = dict[str, str]  # rows for `doctor`


@dataclass(frozen=True)
class HeadSpec:
    """A head to load for a target."""

    kind: str  # its drafter's name
    name: str = ""  # a folder or a hub name; without one, the target's own head or the bundled one
    int8: bool = False


@dataclass(frozen=True)
class HeadLoader:
    """How a back end loads one kind of head."""

    load: Callable[[HeadSpec, Model, Monitor], Weights]
    check: Callable[[HeadSpec, str, Monitor], None]  # given the target's name, refuses what it can without weights


class Software(Protocol):
    """What a back end needs besides Draftscope's own dependencies."""

    def problem(self) -> str | None:
        """What is missing and how to get it, if anything is."""

    def can_install(self) -> bool: ...

    def install(self, monitor: Monitor) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Backend:
    """A back end's entry in the registry. What a loaded model can do is asked of the `Model`."""

    name: str  # for --backend
    formats: tuple[Format, ...]
    load: Callable[[ModelSpec, Monitor], Model]
    # Refuses what `load` would, as far as that can be told without weights. It is given the model's name, whether
    # the model is to draft, and the size of its download.
    check: Callable[[str, bool, int, Monitor], None] = lambda name, drafts, download_bytes, monitor: None
    # Says, from a model's name and headers, why another back end has to run it, if one does.
    screen: Callable[[str, Monitor], str | None] = lambda name, monitor: None
    cpu_only: bool = False
    heads: Mapping[str, HeadLoader] = field(default_factory=dict)  # by their drafter's name
    software: Software | None = None
    kernels: tuple[str, ...] = ()  # the values of --kernels that it tells apart
    report: Callable[[Monitor], Report] = lambda monitor: {}
    check_device: Callable[[str, str, Monitor], Report] | None = None  # given a model's name, if any, and --kernels
    release_memory: Callable[[], None] = lambda: None  # gives back what a stopped load has freed
    # What a first run of these models has left to do that needs no weights. Telling that needs no torch.
    first_steps: Callable[[Settings, Sequence[str]], Mapping[Stage, Callable[[Monitor], None]]] = lambda *_: {}
    variants: tuple["Backend", ...] = ()  # the same back end for further formats, with what it can do for those

    def for_model(self, name: str) -> "Backend":
        """The declaration for this model's format."""
        return next((each for each in self.variants if any(stored.opens(name) for stored in each.formats)), self)

    @property
    def is_installed(self) -> bool:
        return self.software is None or self.software.problem() is None

    def unsupported_reason(self, name: str, monitor: Monitor | None = None) -> str | None:
        """A clause on why this model needs another back end. Refuses a model that is missing or damaged.

        Without a monitor, the hub isn't asked.
        """
        return self.for_model(name).screen(name, monitor or Monitor(downloads=Downloads.NONE))

    def head_loader(self, kind: DrafterKind, target: str) -> HeadLoader:
        if kind.name not in self.heads:
            states = "inner layers" if kind.reads == "layers" else kind.reads
            raise BadInputError(
                f"{target} can't give {kind.indefinite} its {states} on the back end {self.name}. Choose the "
                "target's safetensors release, or run the pair in llama-server and give that as the server."
            )
        return self.heads[kind.name]
