"""Everything that a view draws from. The same scene always gives the same picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from draftscope.app.analysis.race import Racer
from draftscope.app.analysis.things import Thing
from draftscope.app.drafters.remembered import Memory
from draftscope.app.results import Result
from draftscope.app.trace.cursor import Frame, step_of
from draftscope.app.trace.rounds import Phase, TokenRef
from draftscope.app.trace.trace import Trace

Colouring = Literal["fate", "probability", "entropy", "round"]
Values = Mapping[str, float | str]


@dataclass(frozen=True)
class Scene:
    """A frame of a trace, with the user's selection and options."""

    frame: Frame
    selection: TokenRef | None = None
    colouring: Colouring = "fate"
    show_mask: bool = False
    show_template: bool = False
    values: Values = field(default_factory=dict)  # what was set on the views' controls; another run starts afresh
    earlier_turns: tuple[Trace, ...] = ()  # of the same chat
    memory: Memory = ()  # the runs before this one that a lookup could have drawn on
    hurried: bool = False  # a live run is being followed in real time, so finer motion may be left out
    against: Trace | None = None  # another run, to compare this one with
    racers: tuple[Racer, Racer] | None = None
    clock: float | None = None  # seconds into their race; by default its finish
    result: Result | None = None
    pointed: Thing | None = None  # what the pointer is on, in the code or in a picture

    def at(self, frame: Frame) -> "Scene":
        return replace(
            self, frame=frame, selection=self.selection if self.selection and frame.shows(self.selection) else None
        )

    @property
    def before_round(self) -> "Scene":
        """The scene without the round in hand, beside a view that asks the reader to guess it."""
        frame = self.frame
        if frame.round is None or frame.at_end:
            return self
        return self.at(Frame(frame.trace, step_of(frame.whole_rounds, Phase.DRAFT) - 1))

    @property
    def race_seconds(self) -> float:
        return max(racer.seconds for racer in self.racers) if self.racers else 0.0

    def number(self, name: str, default: float) -> float:
        value = self.values.get(name)
        return default if value is None or isinstance(value, str) else value

    def text(self, name: str) -> str:
        return str(self.values.get(name, ""))

    def is_set(self, name: str) -> bool:
        """Whether a slider was moved. An empty text puts it back."""
        return not isinstance(self.values.get(name, ""), str)

    def choice(self, name: str, options: Sequence[str]) -> str:
        """The option that was chosen, or else the first."""
        return self.text(name) if self.text(name) in options else options[0]
