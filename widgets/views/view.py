"""What a view declares about itself. Its tab, its menu entry, its key and its export come from this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from PySide6.QtCore import QRectF

from draftscope.app.analysis.narration import narrate
from draftscope.app.analysis.scene import Scene, Values
from draftscope.app.analysis.view_info import ViewInfo
from draftscope.widgets.drawing.canvas import Canvas, Paint

CAPTION_HEIGHT = 2.9  # in type sizes: two lines


@dataclass(frozen=True, kw_only=True)
class Control:
    """A control that the window puts under the picture. It sets `scene.values[name]`, which the painter reads."""

    name: str  # unique among all views; lessons may set it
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

    def value(self, scene: Scene) -> float:
        return max(self.low, min(self.high, scene.number(self.name, self.start(scene))))


@dataclass(frozen=True, kw_only=True)
class Selector(Control):
    options: Mapping[str, str]  # the values and their labels; the first is chosen until another is

    def value(self, scene: Scene) -> str:
        return scene.text(self.name) if scene.text(self.name) in self.options else next(iter(self.options))


@dataclass(frozen=True, kw_only=True)
class Button(Control):
    press: Callable[[Scene], Values] = lambda scene: {}  # the values to set at once
    count_up: int = 0  # its own value then rises by this much, in motion


@dataclass(frozen=True, kw_only=True)
class TextInput(Control):
    submit: Callable[[Scene, str], Values]
    # With a model loaded, the text is also run as a guess in the current round, if this says that it has to be.
    needs_model: Callable[[Scene, str], bool] = lambda scene, text: False


@dataclass(frozen=True, kw_only=True)
class View(ViewInfo):
    """A view's entry in the registry: its `ViewInfo`, its painter and its controls."""

    new_painter: Callable[[], Paint]  # one for each place that shows the view, so a painter may keep a layout
    caption: Callable[[Scene], str] | None = lambda scene: narrate(scene.frame)  # the sentence under the picture
    describe: Callable[[Scene], str] | None = None  # for screen readers, where the caption doesn't say it all
    controls: tuple[Control, ...] = ()
    moves: bool = False  # whether the picture depends on `frame.fraction`
    zoomable: bool = False


def paint_picture(view: View, paint: Paint, canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    if reason := view.lacking(scene.frame.trace):
        canvas.hint(rect, reason)
    else:
        paint(canvas, rect, scene)


def paint_caption(view: View, canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    """Writes the sentence under a picture. Under one that can't be drawn goes what the server did tell."""
    if view.caption:
        canvas.paragraph(rect, narrate(scene.frame) if view.lacking(scene.frame.trace) else view.caption(scene), 1.15)
