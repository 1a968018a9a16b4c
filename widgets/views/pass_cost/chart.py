"""The time of a pass by its tokens: measured dots, over the modelled lines of reading and arithmetic."""

from PySide6.QtCore import QPointF, QRectF

from draftscope.app.analysis import pass_cost
from draftscope.app.analysis.kernel_names import on_kernels
from draftscope.app.analysis.labels import counted
from draftscope.app.analysis.pass_cost import TOKENS, CostCurve, times
from draftscope.widgets.drawing.canvas import Canvas
from draftscope.widgets.drawing.lanes import first_fitting
from draftscope.widgets.drawing.layout import rows
from draftscope.widgets.drawing.xy_plot import SMALL, Plot, dot, ticks

_LEAST_AXIS = 16  # tokens
_HEADROOM = 1.2  # above the highest dot, for the knee's words
_LABEL_SPOTS = (0.7, 0.85, 0.6, 0.95, 0.5, 0.3)  # along a line


def paint_chart(canvas: Canvas, rect: QRectF, curve: CostCurve, count: int, processor: str, kernel: str) -> None:
    colours = canvas.colours
    unit = canvas.unit
    widest = max(count, curve.free_width, min(_LEAST_AXIS, 2 * curve.widest + 2))
    end = widest if curve.arithmetic(widest) else curve.widest  # of the line for arithmetic
    shown = {width: cost for width, cost in curve.costs.items() if width <= widest}
    arithmetic = curve.arithmetic(end) or 0.0
    key, body = rows(rect, 1.4 * unit, 0)
    dot(canvas, QPointF(key.left() + 0.5 * unit, key.center().y()), 0.28 * unit, colours.text)
    title = f"{on_kernels('Time of a pass', kernel)}, {curve.source}"
    words = key.adjusted(1.1 * unit, 0, 0, 0)
    titles = (title, f"{on_kernels('A pass', kernel)}, {curve.source}", f"Time of a pass, {curve.source}")
    canvas.text(words, first_fitting(canvas, titles, words.width(), SMALL) or curve.source, SMALL)
    plot = Plot(canvas, body, widest, _HEADROOM * max(2.0, arithmetic, *shown.values()))
    area = plot.area
    at = plot.at

    canvas.block(QRectF(at(0, 1), at(widest, 0)), canvas.tint(colours.blue, 0.2))
    if arithmetic:
        plot.draw_line(((end * step / 24, arithmetic * step / 24) for step in range(25)), colours.amber)
    canvas.block(QRectF(area.left(), at(0, 1).y() - 0.07 * unit, area.width(), 0.14 * unit), colours.blue)
    plot.taken.append(QRectF(area.left(), at(0, 1).y() - 1, area.width(), 2))
    xs = sorted({1, *ticks(widest, min(widest, area.width() / (2.6 * unit)))[1:]})
    plot.draw_axes("tokens in the pass (lines are modelled)", lambda x: f"{x:g}", xs)
    cursor = QRectF(at(count, curve.costs.get(count) or curve.modelled(count) or 1), at(count, 0))
    plot.taken.append(cursor.adjusted(-0.5, 0, 0.5, 0))
    canvas.block(plot.taken[-1], colours.muted)
    rim = colours.text if area.width() / widest < 0.6 * unit else None  # crowded dots' pale rims would hide them
    for width, cost in shown.items():
        radius = 0.42 if width == count else 0.14 if rim else 0.26
        spot = dot(canvas, at(width, cost), radius * unit, colours.text, rim)
        plot.taken.append(spot)
        canvas.tips.append((spot, f"{counted(width, 'token')}: {times(cost)}, {curve.source}"))
    if count not in shown and (modelled := curve.modelled(count)):
        plot.taken.append(dot(canvas, at(count, modelled), 0.36 * unit, colours.panel, colours.text))
    if curve.widest > 1:
        _paint_knee(plot, curve, processor)
    lines = [("reading", colours.blue, [at(x * widest, 1) for x in _LABEL_SPOTS])]
    if arithmetic:
        name = "arithmetic, at most" if curve.arithmetic_is_a_bound else "arithmetic"
        lines += [(name, colours.amber, [at(x * end, x * arithmetic) for x in _LABEL_SPOTS])]
    for name, colour, spots in lines:
        any(plot.label(spot, name, colour, True, reach) for reach in (0, 3) for spot in spots)
    canvas.handles.append((area, lambda point: {TOKENS: pass_cost.stop_for(plot.x_under(point))}))


def _paint_knee(plot: Plot, curve: CostCurve, processor: str) -> None:
    """Points at the widest pass that is nearly free, and says whose limit that is."""
    canvas = plot.canvas
    area = plot.area
    unit = canvas.unit
    knee = plot.at(curve.free_width, curve.costs[curve.free_width])
    green = canvas.colours.green
    room = area.width() - 0.3 * unit
    limit = first_fitting(canvas, (curve.knee_words, f"nearly free to {curve.free_width}"), room, 0.95, True)
    owner = first_fitting(canvas, (f"on {processor}", "on this run's processor", "on its processor"), room, SMALL)
    width = max(canvas.width(limit, 0.95, bold=True), canvas.width(owner, SMALL)) + 2
    left = max(area.left() + 0.3 * unit, min(knee.x() - width / 2, area.right() - width))
    box = QRectF(left, area.top() - 0.3 * unit, width, 2.3 * unit)
    first, second = rows(box, 1.2 * unit, 0)
    canvas.text(first, limit, 0.95, green, bold=True)
    canvas.text(second, owner, SMALL, green)
    tip = knee - QPointF(0, 0.55 * unit)
    if tip.y() > box.bottom():
        canvas.arrow(QPointF(knee.x(), box.bottom()), tip, green, 0.13)
    plot.taken += [box, QRectF(knee.x() - 0.3 * unit, box.top(), 0.6 * unit, knee.y() - box.top())]
