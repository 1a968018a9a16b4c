"""The part of a view's declaration that needs no Qt, for the session, its actions and lessons."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal

from draftscope.app.analysis.fidelity import untold_by
from draftscope.app.analysis.scene import Scene
from draftscope.app.trace.events import Detail
from draftscope.app.trace.trace import Trace

_WORDING: dict[Detail, str] = {
    "guesses": "which tokens were guessed",
    "guess text": "the text of rejected guesses",
    "tokens": "each token by itself",
    "token counts": "the number of tokens in each chunk",
    "token ids": "token ids",
    "prompt": "the prompt's tokens",
    "probabilities": "the models' probabilities",
    "phase times": "the times of drafting and verifying",
    "times": "timings",
    "caches": "the lengths of the KV caches",
    "temperature": "the temperature",
    "seed": "the seed",
}


class Shows(Enum):
    """What a view is a picture of."""

    RUN = auto()  # `scene.frame`
    TWO_RUNS = auto()  # `scene.racers`, at `scene.clock`
    RESULT = auto()  # `scene.result`, from the lab


@dataclass(frozen=True)
class Facts:
    """The figures of a view that a lesson's text can quote, by name."""

    help: Mapping[str, str] = field(default_factory=dict)  # what each stands for
    values: Callable[[Scene], Mapping[str, str | None]] = lambda scene: {}  # those that this scene can fill


@dataclass(frozen=True, kw_only=True)
class ViewInfo:
    """A view's name and place, and what it needs of a trace."""

    name: str  # for --view, and in lessons
    title: str
    help: str
    order: int = 100  # among the tabs and in menus
    shows: Shows = Shows.RUN
    # "export": in the window it is part of another, unless a lesson names it.
    # "page": it stands alone, in place of a run's views.
    place: Literal["picture", "text", "side", "export", "page"] = "picture"
    needs: tuple[Detail, ...] = ()
    suits: Callable[[Trace], bool] = lambda trace: True  # whether such a run has anything to fill it with
    stands_in: bool = False  # where a run can fill it, it takes the place of a picture that the run can't
    wide: bool = False  # a side view that needs about as much width as a picture
    hides_future: bool = False  # the text then keeps back the current round, which would give the answer away
    facts: Facts = Facts()
    # What it counts on the system message and earlier turns too, which a shared lesson leaves out.
    counts_on_context: Callable[[Scene], object] = lambda scene: None

    def __post_init__(self) -> None:
        if (self.shows is Shows.RUN) == (self.place == "page"):
            raise ValueError(f'The view {self.name} needs place="page" if, and only if, it shows no single run.')

    @property
    def control_names(self) -> Iterable[str]:
        return ()

    def lacking(self, trace: Trace) -> str:
        """Why it can't draw this trace, if it can't."""
        missing = [_WORDING[detail] for detail in self.needs if detail in trace.lacks]
        return f"This view needs {' and '.join(missing)}, which {untold_by(trace.header)}." if missing else ""

    def is_filled_by(self, trace: Trace) -> bool:
        """Whether it has something to show of this run. The window offers only the views that have."""
        return not self.lacking(trace) and self.suits(trace)


Views = Mapping[str, ViewInfo]  # by name


def first_showing(subject: Shows, views: Iterable[ViewInfo]) -> str:
    """The name of the usual view of such a subject."""
    return next(view.name for view in views if view.shows is subject)


def page_view(names: Iterable[str], views: Views) -> ViewInfo | None:
    """The one of these that stands alone, and so takes the place of the others."""
    return next((views[name] for name in names if name in views and views[name].place == "page"), None)
