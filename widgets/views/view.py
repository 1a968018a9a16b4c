"""What a view declares about itself. Its tab, its menu entry, its key and its export come from this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QRectF

from draftscope.app.analysis.advice import blame_on_kernels
from draftscope.app.analysis.narration import narrate
from draftscope.app.analysis.scene import Scene, Values
from draftscope.app.analysis.view_info import ViewInfo
from draftscope.app.exports.stops import round_values, thinned
from draftscope.widgets.drawing.canvas import Canvas, Paint

CAPTION_HEIGHT = 2.9  # in type sizes: two lines


class Stop(NamedTuple):
    """A setting of a control that the students' page has a picture for."""

    value: float | str
    label: str


@dataclass(frozen=True, kw_only=True)
class Control:
    """A control that the window puts under the picture. It sets `scene.values[name]`, which the painter reads."""

    name: str  # lessons may set it. Views whose controls have one name share its value
    label: str
    help: str
    shown: Callable[[Scene], bool] = lambda scene: True


@dataclass(frozen=True, kw_only=True)
class Slider(Control):
    low: float
    high: float
    step: float = 1
    start: Callable[[Scene], float]  # its value until it is moved
    wording: Callable[[float], str] = lambda value: f"{value:g}"
    marks: tuple[float, ...] = ()  # the values worth a stop, where evenly spaced ones would miss what matters
    notches: tuple[float, ...] = ()  # where its handle rests, if not at every step. A lesson may set any value
    ink: str = ""  # the palette's name for the colour that its value has in the picture

    @property
    def positions(self) -> Sequence[float]:
        steps = round((self.high - self.low) / self.step)
        return self.notches or [self.low + index * self.step for index in range(steps + 1)]

    def value(self, scene: Scene) -> float:
        value = scene.number(self.name, 0) if scene.is_set(self.name) else self.start(scene)
        return max(self.low, min(self.high, value))

    def stops(self, scene: Scene) -> list[Stop]:
        """Up to twelve, with both ends, the value that it starts at and the one that it has."""
        own = self.value(scene)
        start = max(self.low, min(self.high, self.start(scene)))
        kept: dict[str, float] = {self.wording(value): value for value in (start, self.low, self.high, own)}
        offered = self.marks or round_values(self.low, self.high, self.step)
        others = [value for value in offered if self.wording(value) not in kept]
        return [Stop(value, self.wording(value)) for value in thinned(others, list(kept.values()))]


@dataclass(frozen=True, kw_only=True)
class Selector(Control):
    options: Mapping[str, str]  # the values and their labels; the first is chosen until another is
    offered: Callable[[Scene], Sequence[str]] | None = None  # the values that apply, if not all do; the default first
    drops_down: bool = False  # in the window it is a list, and not a row of buttons
    resets: tuple[str, ...] = ()  # the sliders that a choice puts back to their start

    def value(self, scene: Scene) -> str:
        return scene.choice(self.name, self.offered(scene) if self.offered else list(self.options))

    def outcome(self, value: str) -> Values:
        return {**dict.fromkeys(self.resets, ""), self.name: value}

    def stops(self, scene: Scene) -> list[Stop]:
        offered = self.offered(scene) if self.offered else self.options
        return [Stop(value, label) for value, label in self.options.items() if value in offered]


@dataclass(frozen=True, kw_only=True)
class Button(Control):
    press: Callable[[Scene], Values] = lambda scene: {}  # the values to set at once
    count_up: int = 0  # its own value then rises by this much, in motion
    group: str = ""  # the label of several buttons that make one choice, which the students' page offers together
    wording: Callable[[Scene], str] | None = None  # its label on that page, where the scene has a better one

    def outcome(self, scene: Scene) -> Values:
        """The values that a press has set once its motion is over."""
        counted = {self.name: round(scene.number(self.name, 0)) + self.count_up} if self.count_up else {}
        return {**self.press(scene), **counted}


@dataclass(frozen=True, kw_only=True)
class TextInput(Control):
    submit: Callable[[Scene, str], Values]
    # With a model loaded, the text is also run as a guess in the current round, if this says that it has to be.
    needs_model: Callable[[Scene, str], bool] = lambda scene, text: False


@dataclass(frozen=True, kw_only=True)
class KernelsOffer(Control):
    """A button that repeats the run on show as the lab's experiment `kernels`. Only the window has it."""


KERNELS_OFFER = KernelsOffer(
    name="compare_kernels",
    label="Is it llama.cpp? Try the same file on Draftscope's kernels",
    help="Runs these files and this prompt on both kernels, in the Lab, and compares their speed-ups and their texts.",
    shown=lambda scene: bool(blame_on_kernels(scene.frame.trace)),
)


@dataclass(frozen=True, kw_only=True)
class View(ViewInfo):
    """A view's entry in the registry: its `ViewInfo`, its painter and its controls."""

    new_painter: Callable[[], Paint]  # one for each place that shows the view, so a painter may keep a layout
    caption: Callable[[Scene], str] | None = lambda scene: narrate(scene.frame)  # the sentence under the picture
    describe: Callable[[Scene], str] | None = None  # for screen readers, where the caption doesn't say it all
    controls: tuple[Control, ...] = ()
    moves: bool = False  # whether the picture depends on `frame.fraction`
    zoomable: bool = False

    @property
    def control_names(self) -> list[str]:
        return [control.name for control in self.controls]

    @property
    def tells_round(self) -> bool:
        """Whether it follows a round from its first guess to its commit: it moves, and with the guesses alone."""
        return self.moves and (self.needs == ("guesses",) or self.place == "text")


def paint_picture(view: View, paint: Paint, canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    if reason := view.lacking(scene.frame.trace):
        canvas.hint(rect, reason)
    else:
        paint(canvas, rect, scene)


def paint_caption(view: View, canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    """Writes the sentence under a picture. Under one that can't be drawn goes what the server did tell."""
    if view.caption:
        canvas.paragraph(rect, narrate(scene.frame) if view.lacking(scene.frame.trace) else view.caption(scene), 1.15)
