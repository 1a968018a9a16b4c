"""The formula's speed-up at each hit rate, dashed because it is a model, among the dots of measured runs."""

from functools import partial

from PySide6.QtCore import QPointF, QRectF, Qt

from draftscope.app.analysis import break_even
from draftscope.app.analysis.break_even import HIT_RATE, RunPoint
from draftscope.app.analysis.diagnosis import break_even_words
from draftscope.app.analysis.labels import counted, harmless, percent
from draftscope.app.analysis.plain_source import source_captions
from draftscope.app.analysis.run_formula import run_formula
from draftscope.app.analysis.scene import Scene, Values
from draftscope.app.analysis.scope import SO_FAR, WITH_NOISE, counts_whole_run, is_noisy, own_scope_words
from draftscope.app.analysis.theory import Formula
from draftscope.widgets.drawing.canvas import CENTRE, Canvas
from draftscope.widgets.drawing.lanes import first_fitting
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.xy_plot import SMALL, Plot, dot
from draftscope.widgets.views.break_even.symbols import inks_of

_CURVE_STEPS = 50
_HIGHEST_AXIS = 5  # a speed-up; above it the line at 1 would be lost


def _values_of(point: RunPoint, _: QPointF) -> Values:
    return point.values


def _paint_run(plot: Plot, point: RunPoint, radius: float, colour: str) -> QPointF:
    canvas = plot.canvas
    centre = plot.at(point.hit_rate, min(point.speed_up, plot.y_top))
    reach = plot.draw_dot(centre, radius, colour).adjusted(-3, -3, 3, 3)
    figures = f"hit rate {percent(point.hit_rate)}, ×{point.speed_up:.2f} measured"
    offer = " Click to set the sliders to it." if canvas.interactive else ""
    canvas.tips.append((reach, harmless(f"{point.title} ({point.target}): {figures}.{offer}")))
    canvas.handles.append((reach, partial(_values_of, point)))
    return centre


def _paint_key(canvas: Canvas, rect: QRectF, curve_name: str) -> None:
    unit = canvas.unit
    colours = canvas.colours
    y = rect.center().y()
    line, name, spot, runs = columns(rect, 1.7 * unit, canvas.width(curve_name, SMALL) + unit, 0.9 * unit, 0)
    for left in (0.1, 0.85):
        start = QPointF(line.left() + left * unit, y)
        canvas.line(start, start + QPointF(0.4 * unit, 0), inks_of(canvas).a, 0.16)
    canvas.text(name, curve_name, SMALL)
    dot(canvas, QPointF(spot.left() + 0.35 * unit, y), 0.3 * unit, colours.muted)
    names = ("measured runs, at their own costs", "measured runs", "runs")
    canvas.text(runs, first_fitting(canvas, names, runs.width(), SMALL), SMALL)


def _name_own_run(canvas: Canvas, rect: QRectF, scene: Scene, own: RunPoint, formula: Formula) -> None:
    unit = canvas.unit
    spot, words = columns(rect, 1.7 * unit, 0)
    dot(canvas, QPointF(spot.left() + 0.65 * unit, spot.center().y()), 0.36 * unit, canvas.colours.text)
    how = (WITH_NOISE,) if is_noisy(scene.frame) else source_captions(scene.frame.trace) or ("measured",)
    figure = f"×{own.speed_up:.2f} {how[-1]}"
    brief = "this run" if counts_whole_run(scene.frame) else f"this run {SO_FAR}"
    guesses = run_formula(scene.frame).guesses
    whose = "this run" if guesses == formula.guesses else f"this run, with k = {guesses}"
    options = (f"{whose}: {figure}, {own_scope_words(scene.frame)}", f"{brief}: {figure}")
    canvas.text(words, first_fitting(canvas, options, words.width(), SMALL, True), SMALL, bold=True)


def _name_slower(plot: Plot, zone: QRectF) -> None:
    """Names the zone of slower runs, inside it or else just above."""
    canvas = plot.canvas
    unit = plot.canvas.unit
    name = "slower than plain"
    width = canvas.width(name, SMALL) + 0.6 * unit
    for shift in range(int((zone.width() - width) / unit)):
        box = QRectF(zone.right() - width - shift * unit, zone.bottom() - 1.05 * unit, width, unit)
        if zone.contains(box) and not any(map(box.intersects, plot.taken)):
            canvas.text(box, name, SMALL, canvas.colours.vermilion, CENTRE)
            plot.taken.append(box)
            return
    any(plot.label(plot.at(x, 1), f"below: {name}", canvas.colours.vermilion) for x in (0.05, 0.2, 0.4, 0.6, 0.9))


def paint_curve(canvas: Canvas, rect: QRectF, scene: Scene, formula: Formula) -> None:
    colours = canvas.colours
    unit = canvas.unit
    ink = inks_of(canvas).a
    key, own_key, body = rows(rect, 1.4 * unit, 1.3 * unit, 0)
    lacks_cost = break_even.lacks_cost(scene)
    if lacks_cost:  # the formula's ceiling needs no cost
        formula = formula._replace(guess_cost=0.0, block_cost=0.0)
    _paint_key(canvas, key, counted(formula.guesses, "free guess", "free guesses") if lacks_cost else "the formula")
    own = break_even.point_of(scene.frame)
    loser = break_even.losing_point()
    others = [point for point in break_even.recorded_points() if point.run_id != scene.frame.trace.header.run_id]
    heights = [min(formula.with_hit_rate(1).speed_up, _HIGHEST_AXIS), 0 if lacks_cost else formula.speed_up]
    heights.append(own.speed_up if own else 0)
    plot = Plot(canvas, body, 1, 1.08 * max(3, *heights))
    at = plot.at

    slower = QRectF(at(0, 1), at(1, 0))
    canvas.block(slower, canvas.tint(colours.vermilion, 0.13))
    canvas.block(QRectF(slower.left(), slower.top(), slower.width(), 1), colours.vermilion)
    plot.taken.append(QRectF(slower.left(), slower.top(), slower.width(), 1))
    titles = ("hit rate a: accepted, of the guesses judged", "hit rate a")
    plot.draw_axes(first_fitting(canvas, titles, plot.area.width(), SMALL), percent, title_colour=ink)
    hit_rates = [step / _CURVE_STEPS for step in range(_CURVE_STEPS + 1)]
    curve = [(hit_rate, formula.with_hit_rate(hit_rate).speed_up) for hit_rate in hit_rates]
    plot.draw_line([point for point in curve if point[1] <= plot.y_top], ink, 0.16, Qt.PenStyle.DashLine)
    places = {
        point.run_id: _paint_run(plot, point, 0.3, colours.vermilion if point.speed_up < 1 else colours.muted)
        for point in others
        if point.speed_up <= plot.y_top
    }
    if not lacks_cost:
        plot.taken.append(dot(canvas, at(formula.hit_rate, formula.speed_up), 0.5 * unit, colours.panel, ink))
        canvas.handles.append((plot.taken[-1], lambda point: {HIT_RATE: round(100 * plot.x_under(point))}))
    even = None if lacks_cost else formula.break_even
    if even:
        plot.taken.append(dot(canvas, at(even, 1), 0.24 * unit, colours.panel, colours.vermilion))
    if own:
        _paint_run(plot, own, 0.36, colours.text)
        _name_own_run(canvas, own_key, scene, own, formula)
    if even:
        plot.label(at(even, 1), break_even_words(even), colours.vermilion, bold=True, reach=10)
    _name_slower(plot, slower)
    spot = places.get(loser.run_id) if loser else None
    if loser and spot is not None:
        names = (f"a run with costly guesses ×{loser.speed_up:.2f}", f"another ×{loser.speed_up:.2f}")
        any(plot.label(spot, name, colours.vermilion, reach=reach) for reach in (0, 8) for name in names)
