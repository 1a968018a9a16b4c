"""Break-even: gates that fewer guesses survive, and the formula's curve among real runs."""

import math
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QPointF, QRectF

from draftscope.app.analysis import break_even
from draftscope.app.analysis.break_even import BLOCK_COST, GUESS_COST, GUESSES, HIT_RATE, LIMITS, RunPoint
from draftscope.app.analysis.diagnosis import break_even_words
from draftscope.app.analysis.labels import counted, harmless, number, percent
from draftscope.app.analysis.scene import Scene, Values
from draftscope.app.analysis.theory import Formula
from draftscope.widgets.drawing.canvas import CENTRE, Canvas
from draftscope.widgets.drawing.lanes import first_fitting
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.xy_plot import SMALL, Plot, dot, dots
from draftscope.widgets.views.view import Slider, View

_GUESS_COST_HELP = "Drafting and checking one, as a share of a plain pass. In a block, only checking it."
_BLOCK_COST_HELP = "The drafter's one pass, which makes all of a round's guesses, as a share of a plain pass."
_CURVE_STEPS = 50
_LEAST_DOT_PITCH = 4.5  # pixels; a crowd that would be finer is drawn as a bar
_HIGHEST_AXIS = 5  # a speed-up; above it the line at 1 would be lost


def _paint_crowd(canvas: Canvas, rect: QRectF, before: float, share: float) -> None:
    """Draws a hundred rounds as dots: those still going, those that this gate stopped, and those stopped earlier."""
    colours = canvas.colours
    pitch, across = max((min(rect.width() / count, rect.height() * count / 100), count) for count in (2, 4, 5, 10, 20))
    if pitch < _LEAST_DOT_PITCH:
        for part, colour in ((before, colours.vermilion), (share, colours.blue)):
            canvas.block(rect.adjusted(0, rect.height() * (1 - part), 0, 0), canvas.tint(colour, 0.65))
        return
    wide = min(1.5 * pitch, rect.width() / across)
    high = rect.height() * across / 100
    corner = QPointF(rect.center().x() - wide * (across - 1) / 2, rect.bottom() - high / 2)
    points = [corner + QPointF(index % across * wide, -(index // across) * high) for index in range(100)]
    going = round(100 * share)
    arrived = round(100 * before)
    dots(canvas, points[:going], 0.8 * pitch, colours.blue)
    dots(canvas, points[going:arrived], 0.8 * pitch, colours.vermilion)
    dots(canvas, points[arrived:], 0.45 * pitch, colours.line)


def _paint_gates(canvas: Canvas, rect: QRectF, formula: Formula, is_example: bool) -> None:
    colours = canvas.colours
    unit = canvas.unit
    title, counts, body, names = rows(rect, 1.4 * unit, 1.4 * unit, 0, 1.4 * unit)
    question = "An example: 100 rounds at the gates" if is_example else "Of 100 rounds, how many clear each gate?"
    canvas.text(title, question, 0.95, bold=True)
    shares = [1.0, *formula.survivors]
    pitch = body.width() / len(shares)
    every = math.ceil(1.7 * unit / pitch)
    size = min(1.15, max(SMALL, pitch / unit / 2.4))
    for gate, share in enumerate(shares):
        left = body.left() + gate * pitch
        crowd = QRectF(left + 0.1 * pitch, body.top(), 0.8 * pitch, body.height() - 0.15 * unit)
        _paint_crowd(canvas, crowd, shares[max(0, gate - 1)], share)
        # Counted from the last gate, which is the one that decides whether so many guesses are worth making.
        if (formula.guesses - gate) % every == 0 and (gate >= every or gate == 0):
            cell = QRectF(left + pitch / 2 - 2 * unit, counts.top(), 4 * unit, counts.height())
            count = f"{100 * share:.0f}"
            half = canvas.width(count, size, bold=True) / 2
            cell.moveLeft(max(body.left() + half, min(body.right() - half, cell.center().x())) - cell.width() / 2)
            canvas.text(cell, count, size, colours.blue, CENTRE, bold=True)
            wide = pitch > 3.5 * unit
            name = (f"guess {gate}" if wide else str(gate)) if gate else "start" if pitch > 2 * unit else ""
            canvas.text(cell.translated(0, names.top() - counts.top()), name, SMALL, colours.muted, CENTRE)
    thickness = min(0.2 * unit, pitch / 8)
    for gate in range(1, len(shares)):
        x = body.left() + gate * pitch - thickness / 2
        canvas.block(QRectF(x, body.top(), thickness, body.height()), canvas.tint(colours.muted, 0.6))
    canvas.block(QRectF(body.left(), body.bottom(), body.width(), 1), colours.muted)


def _paint_sum(canvas: Canvas, rect: QRectF, scene: Scene, formula: Formula) -> None:
    colours = canvas.colours
    unit = canvas.unit
    examples = break_even.examples_in(scene)
    verdict = colours.green if round(formula.speed_up, 2) >= 1 else colours.vermilion
    gain = (number(formula.tokens_per_round, 2), "tokens a round", colours.blue)
    cost = (number(formula.round_cost, 2), "passes of time", colours.text)
    result = (number(formula.speed_up, 2, "×"), "fitted formula" if formula.fit else "by the formula", verdict)
    has_own_cost = GUESS_COST in break_even.measured_values(scene.frame)
    if examples & {HIT_RATE, GUESSES}:
        gain = ("?" if break_even.lacks_cost(scene) else gain[0], gain[1], colours.muted)
    elif not has_own_cost:  # no "by the formula" follows
        gain = (gain[0], "tokens, modelled", colours.blue)
    if break_even.lacks_cost(scene):
        cost = ("?", "passes of time", colours.muted)
        result = ("?", "not measured", colours.muted)
    elif examples:
        result = (result[0], "an example", colours.muted)
    elif not has_own_cost:
        result = (result[0], "at your cost", colours.text)
    terms = (gain, cost, result)
    width = rect.width() / 3
    size = rect.height() / unit * 0.45
    for index, (figure, name, colour) in enumerate(terms):
        top, bottom = rows(QRectF(rect.left() + index * width, rect.top(), width, rect.height()), 0, 1.2 * unit)
        canvas.text(top, figure, size, colour, CENTRE, bold=True)
        canvas.text(bottom, name, SMALL, colours.muted, CENTRE)
        if index:
            canvas.text(top.translated(-width / 2, 0), " ÷="[index], 0.8 * size, colours.muted, CENTRE)


def _values_of(point: RunPoint, _: QPointF) -> Values:
    return point.values


def _paint_run(plot: Plot, point: RunPoint, radius: float, colour: str) -> QPointF:
    canvas = plot.canvas
    centre = plot.at(point.hit_rate, min(point.speed_up, plot.y_top))
    reach = plot.draw_dot(centre, radius, colour).adjusted(-3, -3, 3, 3)
    figures = f"hit rate {percent(point.hit_rate)}, ×{point.speed_up:.2f} measured"
    canvas.tips.append((reach, harmless(f"{point.title} ({point.target}): {figures}. Click to set the sliders to it.")))
    canvas.handles.append((reach, partial(_values_of, point)))
    return centre


def _paint_key(canvas: Canvas, rect: QRectF, curve_name: str) -> None:
    unit = canvas.unit
    colours = canvas.colours
    y = rect.center().y()
    names = ("Speed-up:", curve_name, "real runs")
    title, line, formula, spot, runs = columns(
        rect, canvas.width(names[0], 0.95, True) + 0.7 * unit, 1.4 * unit, canvas.width(names[1], SMALL) + unit, unit, 0
    )
    canvas.text(title, names[0], 0.95, bold=True)
    canvas.line(QPointF(line.left(), y), QPointF(line.right() - 0.4 * unit, y), colours.blue, 0.18)
    canvas.text(formula, names[1], SMALL)
    dot(canvas, QPointF(spot.left() + 0.35 * unit, y), 0.3 * unit, colours.muted)
    canvas.text(runs, first_fitting(canvas, [f"{names[2]}, at their own costs", names[2]], runs.width(), SMALL), SMALL)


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


def _paint_curve(canvas: Canvas, rect: QRectF, scene: Scene, formula: Formula) -> None:
    colours = canvas.colours
    unit = canvas.unit
    key, body = rows(rect, 1.4 * unit, 0)
    lacks_cost = break_even.lacks_cost(scene)
    if lacks_cost:  # the formula's ceiling needs no cost
        formula = formula._replace(guess_cost=0.0, block_cost=0.0)
    _paint_key(canvas, key, counted(formula.guesses, "free guess", "free guesses") if lacks_cost else "the formula")
    own = break_even.point_of(scene.frame)
    loser = break_even.losing_point()
    others = [point for point in break_even.recorded_points() if point.run_id != scene.frame.trace.header.run_id]
    heights = [min(formula.speed_up_at(1), _HIGHEST_AXIS), 0 if lacks_cost else formula.speed_up]
    heights.append(own.speed_up if own else 0)
    plot = Plot(canvas, body, 1, 1.08 * max(3, *heights))
    at = plot.at

    slower = QRectF(at(0, 1), at(1, 0))
    canvas.block(slower, canvas.tint(colours.vermilion, 0.13))
    canvas.block(QRectF(slower.left(), slower.top(), slower.width(), 1), colours.vermilion)
    plot.taken.append(QRectF(slower.left(), slower.top(), slower.width(), 1))
    plot.draw_axes("hit rate: how often a guess is right", percent)
    curve = [(step / _CURVE_STEPS, formula.speed_up_at(step / _CURVE_STEPS)) for step in range(_CURVE_STEPS + 1)]
    plot.draw_line([point for point in curve if point[1] <= plot.y_top], colours.blue, 0.18)
    places = {
        point.run_id: _paint_run(plot, point, 0.3, colours.vermilion if point.speed_up < 1 else colours.muted)
        for point in others
        if point.speed_up <= plot.y_top
    }
    if not lacks_cost:
        plot.taken.append(dot(canvas, at(formula.hit_rate, formula.speed_up), 0.5 * unit, colours.panel, colours.blue))
        canvas.handles.append((plot.taken[-1], lambda point: {HIT_RATE: round(100 * plot.x_under(point))}))
    if even := formula.break_even:
        plot.taken.append(dot(canvas, at(even, 1), 0.24 * unit, colours.panel, colours.vermilion))
    here = _paint_run(plot, own, 0.38, colours.text) if own else None
    _name_slower(plot, slower)
    if own and here is not None:
        plot.label(here, f"this run ×{own.speed_up:.2f}", bold=True, reach=6)
    spot = places.get(loser.run_id) if loser else None
    if loser and spot is not None:
        names = (f"a run that loses ×{loser.speed_up:.2f}", f"×{loser.speed_up:.2f}")
        any(plot.label(spot, name, colours.vermilion, reach=reach) for reach in (0, 8) for name in names)
    if even:
        plot.label(at(even, 1), break_even_words(even), colours.vermilion, bold=True, reach=8)


def paint_break_even(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    unit = canvas.unit
    formula = break_even.formula_of(scene)
    left, _, right = columns(rect, max(20.6 * unit, 0.42 * rect.width()), 0.025 * rect.width(), 0)
    gates, _, figures = rows(left, 0, 0.03 * rect.height(), min(4.4 * unit, max(3 * unit, 0.2 * rect.height())))
    _paint_gates(canvas, gates, formula, bool(break_even.examples_in(scene) & {HIT_RATE, GUESSES}))
    _paint_sum(canvas, figures, scene, formula)
    _paint_curve(canvas, right, scene, formula)


def _slider(name: str, label: str, help: str, suffix: str = "") -> Slider:
    low, high = LIMITS[name]
    start = partial(break_even.starting_value, name)
    return Slider(
        name=name, label=label, help=help, low=low, high=high, start=start, wording=lambda value: f"{value:g}{suffix}"
    )


VIEWS = [
    View(
        name="break-even",
        title="Break-even",
        help="When guessing pays, and when it is slower than plain decoding.",
        order=60,
        new_painter=lambda: paint_break_even,
        caption=break_even.break_even_caption,
        facts=break_even.FACTS,
        controls=(
            _slider(HIT_RATE, "Hit rate", "How often a guess is right, when those before it were.", "%"),
            _slider(GUESS_COST, "Cost of a guess", _GUESS_COST_HELP, "%"),
            replace(_slider(BLOCK_COST, "Of a block", _BLOCK_COST_HELP, "%"), shown=break_even.drafts_blocks),
            _slider(GUESSES, "Guesses", "How many tokens ahead a round guesses."),
        ),
    )
]
