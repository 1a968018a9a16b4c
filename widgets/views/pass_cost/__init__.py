"""The cost of a pass: the weights go by once, however many tokens use them."""

from PySide6.QtCore import QRectF

from draftscope.app.analysis import pass_cost
from draftscope.app.analysis.kernel_names import run_kernel
from draftscope.app.analysis.pass_cost import ALL, ASPECT, CHART, READING, SAVING, TOKENS
from draftscope.app.analysis.scene import Scene
from draftscope.widgets.drawing.canvas import Canvas
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.scaling import enlarged
from draftscope.widgets.views.pass_cost.bars import paint_bars
from draftscope.widgets.views.pass_cost.chart import paint_chart
from draftscope.widgets.views.pass_cost.saving import paint_saving
from draftscope.widgets.views.pass_cost.stream import paint_stream
from draftscope.widgets.views.view import Selector, Slider, View

_ASPECT = Selector(
    name=ASPECT,
    label="Show",
    help="Everything at once, or one idea at a time.",
    options={ALL: "All", READING: "Reading", CHART: "Chart", SAVING: "Saving"},
)
_ROOMS = {ALL: (70, 24), READING: (44, 19), CHART: (54, 19), SAVING: (44, 18)}  # in type sizes
_LEAST_FOR_TWO_COLUMNS = 38  # type sizes


def _places(canvas: Canvas, rect: QRectF, aspect: str) -> tuple[QRectF | None, QRectF, QRectF | None]:
    """The rectangles of the belt, the bars and the chart."""
    unit = canvas.unit
    gap = 0.03 * rect.height()
    upright = rect.width() < _LEAST_FOR_TWO_COLUMNS * unit
    if aspect == READING:
        stream, _, bars = rows(rect, 0, gap, max(5.8 * unit, 0.36 * rect.height()))
        return stream, bars, None
    if upright and aspect == CHART:
        bars, _, chart = rows(rect, 6.5 * unit, gap, 0)
        return None, bars, chart
    if upright and rect.height() > 26 * unit:
        stream, _, bars, _, chart = rows(rect, 0.28 * rect.height(), gap / 2, 5.8 * unit, gap / 2, 0)
        return stream, bars, chart
    left, _, chart = columns(rect, (0.44 if aspect == CHART else 0.54) * rect.width(), 0.025 * rect.width(), 0)
    if aspect == CHART:
        margin = max(0.0, left.height() - 10 * unit) / 2
        return None, left.adjusted(0, margin, 0, -margin), chart
    stream, _, bars = rows(left, 0, gap, max(5.8 * unit, 0.38 * rect.height()))
    return stream, bars, chart


def paint_pass_cost(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    trace = scene.frame.trace
    aspect = _ASPECT.value(scene)
    with enlarged(canvas, rect, *_ROOMS[aspect]):
        if aspect == SAVING:
            paint_saving(canvas, rect, trace, pass_cost.saving_at(scene.frame))
            return
        curve = pass_cost.curve_of(trace)
        count = pass_cost.tokens_on_show(scene)
        stream, bars, chart = _places(canvas, rect, aspect)
        if stream is not None:
            paint_stream(canvas, stream, scene, count)
        paint_bars(canvas, bars, curve, count)
        if chart is not None:
            paint_chart(canvas, chart, curve, count, pass_cost.processor_of(trace), run_kernel(trace.header))


VIEWS = [
    View(
        name="pass-cost",
        title="The cost of a pass",
        help="Why a few tokens cost about what one does, and five hundred don't.",
        order=40,
        needs=("times", "phase times", "guesses"),
        new_painter=lambda: paint_pass_cost,
        caption=pass_cost.pass_cost_caption,
        facts=pass_cost.FACTS,
        controls=(
            Slider(
                name=TOKENS,
                label="Tokens in the pass",
                help="How many tokens share one read of the weights.",
                low=1,
                high=len(pass_cost.STOPS),
                start=pass_cost.starting_stop,
                wording=lambda stop: f"{pass_cost.tokens_at(stop):,}",
                marks=tuple(map(pass_cost.stop_for, (2, 4, 5, 6, 8, 16, 32, 64, 200, 500))),
                shown=lambda scene: _ASPECT.value(scene) != SAVING,
            ),
            _ASPECT,
        ),
        moves=True,
    )
]
