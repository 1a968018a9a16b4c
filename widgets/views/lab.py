"""A result of the lab, as a chart."""

from PySide6.QtCore import QRectF

from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.view_info import Shows
from draftscope.app.results import Result
from draftscope.widgets.drawing.canvas import Canvas
from draftscope.widgets.drawing.layout import rows
from draftscope.widgets.drawing.result_chart import ResultChart
from draftscope.widgets.views.charts import keep_off_screen, paint_chart
from draftscope.widgets.views.view import View


def paint_result(canvas: Canvas, rect: QRectF, result: Result, group: str = "", conclusion: str = "") -> None:
    if conclusion:
        rect, below = rows(rect, 0, canvas.paragraph_height(conclusion, rect.width(), 1.1) + 0.8 * canvas.unit)
        canvas.paragraph(below, conclusion, 1.1)
    chart = ResultChart()
    chart.set_theme(canvas.theme)
    chart.show_result(result, group)
    chart.resize(rect.size().toSize())
    keep_off_screen(chart)
    paint_chart(chart, canvas, rect)
    chart.close()


def _paint(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    if scene.result:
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
        describe=lambda scene: f"{scene.result.question} {scene.result.conclusion}" if scene.result else "",
    )
]
