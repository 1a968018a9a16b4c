"""A result of the lab: a chart, or the rules, the kernels or replays side by side."""

from PySide6.QtCore import QRectF

from draftscope.app.analysis import kernel_comparison, result_bars, rule_comparison
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.view_info import Facts, Shows
from draftscope.app.results import Result
from draftscope.app.rules.registry import RULES
from draftscope.widgets.drawing.canvas import Canvas
from draftscope.widgets.drawing.layout import rows
from draftscope.widgets.drawing.result_chart import ResultChart
from draftscope.widgets.views.charts import keep_off_screen, paint_chart
from draftscope.widgets.views.kernel_comparison import ALL, SPEED, TEXTS, paint_kernels
from draftscope.widgets.views.ranking import paint_ranking
from draftscope.widgets.views.rule_comparison import paint_comparison
from draftscope.widgets.views.view import Selector, View

POINTED_RULE = Selector(
    name="pointed_rule",
    label="Point out",
    help="The rule whose row stands out.",
    options={"none": "No rule"} | {rule.name: rule.label for rule in RULES.values() if not rule.runs_user_code},
    shown=lambda scene: bool(scene.result and scene.result.comparison),
)

_KERNELS_ASPECT = Selector(
    name="kernels_aspect",
    label="Show",
    help="What to compare the two kernels by.",
    options={ALL: "All", SPEED: "Speed", TEXTS: "Texts"},
    shown=lambda scene: bool(scene.result and scene.result.kernels),
)

_ALL_FACTS = (rule_comparison.FACTS, kernel_comparison.FACTS, result_bars.FACTS)
_FACTS = Facts(
    {name: meaning for facts in _ALL_FACTS for name, meaning in facts.help.items()},
    lambda scene: {name: value for facts in _ALL_FACTS for name, value in facts.values(scene).items()},
)


def paint_own_picture(canvas: Canvas, rect: QRectF, result: Result, scene: Scene | None = None) -> None:
    """Paints a result that has a picture in place of the chart, with the scene's choices if there is one."""
    if result.comparison:
        paint_comparison(canvas, rect, result.comparison, POINTED_RULE.value(scene) if scene else "")
    elif result.ranking:
        paint_ranking(canvas, rect, result.ranking)
    elif result.kernels:
        paint_kernels(canvas, rect, result.series, result.kernels, _KERNELS_ASPECT.value(scene) if scene else ALL)


def paint_result(canvas: Canvas, rect: QRectF, result: Result, group: str = "", conclusion: str = "") -> None:
    if conclusion:
        rect, below = rows(rect, 0, canvas.paragraph_height(conclusion, rect.width(), 1.1) + 0.8 * canvas.unit)
        canvas.paragraph(below, conclusion, 1.1)
    if result.has_own_picture:
        paint_own_picture(canvas, rect, result)
        return
    chart = ResultChart()
    chart.set_theme(canvas.theme)
    chart.show_result(result, group)
    chart.resize(rect.size().toSize())
    keep_off_screen(chart)
    paint_chart(chart, canvas, rect)
    chart.close()


def _paint(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    if scene.result and scene.result.has_own_picture:
        paint_own_picture(canvas, rect, scene.result, scene)
    elif scene.result:
        paint_result(canvas, rect, scene.result)


VIEWS = [
    View(
        name="lab",
        title="A result of the lab",
        help="What an experiment measured.",
        order=110,
        shows=Shows.RESULT,
        place="page",
        new_painter=lambda: _paint,
        caption=None,
        controls=(POINTED_RULE, _KERNELS_ASPECT),
        facts=_FACTS,
        describe=lambda scene: f"{scene.result.question} {scene.result.conclusion}" if scene.result else "",
    )
]
