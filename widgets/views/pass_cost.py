"""The cost of a pass: the weights go by once, however many tokens use them."""

import math

from PySide6.QtCore import QPointF, QRectF

from draftscope.app.analysis import pass_cost
from draftscope.app.analysis.labels import counted, visible
from draftscope.app.analysis.pass_cost import TOKENS, CostCurve, times
from draftscope.app.analysis.scene import Scene
from draftscope.app.trace.rounds import Fate, Phase, TokenRef
from draftscope.widgets.drawing.canvas import CENTRE, RIGHT, Canvas
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.motion import progress
from draftscope.widgets.drawing.xy_plot import SMALL, Plot, dot, polygon, ticks
from draftscope.widgets.views.view import Slider, View

_SLABS = 8  # that stand for the weights in memory
_BLOCKS_A_PASS = 8  # that go by on the belt; whole, so that a pass ends as it began
_LEAST_AXIS = 16  # tokens
_LABEL_SPOTS = (0.7, 0.85, 0.6, 0.95, 0.5, 0.3)  # along a line


def _paint_memory(canvas: Canvas, rect: QRectF, size: str, share: float) -> None:
    colours = canvas.colours
    unit = canvas.unit
    canvas.box(rect, None, colours.line)
    slabs, name = rows(rect.adjusted(0.4 * unit, 0.4 * unit, -0.4 * unit, -0.2 * unit), 0, 2.4 * unit)
    height = slabs.height() / _SLABS
    for index in range(_SLABS):
        reading = 0 < share < 1 and index == int(share * _SLABS)
        slab = QRectF(slabs.left(), slabs.top() + index * height, slabs.width(), height * 0.75)
        canvas.block(slab, canvas.tint(colours.blue, 0.8 if reading else 0.2 if 0 < share < 1 else 0.45))
    first, second = rows(name, 1.2 * unit, 0)
    canvas.text(first, "Memory", 0.95, align=CENTRE, bold=True)
    canvas.text(second, size or "the weights", SMALL, colours.muted, CENTRE)


def _paint_belt(canvas: Canvas, rect: QRectF, share: float) -> None:
    colours = canvas.colours
    unit = canvas.unit
    track, head = columns(rect, 0, 0.9 * unit)
    canvas.block(track, canvas.tint(colours.blue, 0.14))
    polygon(canvas, [head.topLeft(), QPointF(head.right(), head.center().y()), head.bottomLeft()], colours.blue)
    pitch = 2.2 * unit
    shift = share * _BLOCKS_A_PASS % 1 * pitch
    for index in range(-1, math.ceil(track.width() / pitch)):
        block = QRectF(track.left() + index * pitch + shift, track.top(), 0.62 * pitch, track.height())
        block = block.adjusted(0, 0.2 * unit, 0, -0.2 * unit).intersected(track)
        canvas.block(block, canvas.tint(colours.blue, 0.8 if 0 < share < 1 else 0.45))


def _passing_tokens(scene: Scene, count: int) -> list[tuple[str, Fate, TokenRef]]:
    """The tokens of the run's own pass, if the picture shows that many."""
    trace = scene.frame.trace
    index = pass_cost.pass_round(scene.frame)
    if index < 0 or count != len(trace.rounds[index].guesses) + 1:
        return []
    last = trace.totals[index].emitted
    return [
        (visible(trace.pieces[trace.tokens[last]]), Fate.PLAIN, trace.locate(last)),
        *(
            (
                visible(piece) if (piece := trace.pieces[guess.token]) else " ",
                Fate.DRAFTED,
                TokenRef(index, "guess", at),
            )
            for at, guess in enumerate(trace.rounds[index].guesses)
        ),
    ]


def _paint_cells(
    canvas: Canvas,
    rect: QRectF,
    drop: float,
    count: int,
    share: float,
    refs: list[TokenRef],
    selection: TokenRef | None,
) -> None:
    """Draws tokens without their text, in as many lines as make them largest."""
    unit = canvas.unit
    amber = canvas.colours.amber
    busy = 0 < share < 1
    body = rect.adjusted(0, drop, 0, 0)
    wire = amber if busy else canvas.tint(amber, 0.6)
    pitch, lines = max(
        (
            min(
                4.5 * unit,
                1.5 * body.height() if lines == 1 else body.height() / lines,
                body.width() / math.ceil(count / lines),
            ),
            lines,
        )
        for lines in (range(1, 25) if count > _LEAST_AXIS else (1,))
    )
    across = math.ceil(count / lines)
    left = body.center().x() - (across - 0.2) * pitch / 2
    side = 0.8 * pitch
    height = side if lines > 1 else min(body.height(), 3.4 * unit)
    thickness = min(0.16 * unit, side / 3)
    fill = canvas.tint(amber, 0.45)
    for column in range(across):
        canvas.block(QRectF(left + column * pitch + (side - thickness) / 2, rect.top(), thickness, drop), wire)
    # Whole lines, with the gaps cut out afterwards: a block for each of 500 tokens is too slow for motion.
    for line in range(lines):
        cells = min(across, count - line * across)
        strip = QRectF(left, body.top() + line * pitch, max(0.0, (cells - 1) * pitch + side), height)
        canvas.block(strip, fill)
        if busy:
            canvas.block(strip.adjusted(0, height * (1 - share), 0, 0), canvas.tint(amber, 0.7))
    for column in range(across - 1):
        gutter = QRectF(left + column * pitch + side, body.top(), pitch - side, (lines - 1) * pitch + height)
        canvas.block(gutter, canvas.colours.panel)
    numbered = min(side, height) > 1.1 * unit
    for index in range(count if numbered or refs else 0):
        cell = QRectF(left + index % across * pitch, body.top() + index // across * pitch, side, height)
        if numbered:
            canvas.text(cell, str(index + 1), SMALL, align=CENTRE)
        if refs:
            canvas.mark(cell, refs[index], selection)


def _paint_tokens(canvas: Canvas, rect: QRectF, scene: Scene, count: int, share: float) -> None:
    """Draws the pass's tokens. Each hangs from the belt, and all fill up together."""
    unit = canvas.unit
    amber = canvas.colours.amber
    busy = 0 < share < 1
    passing = _passing_tokens(scene, count)
    drop = min(3.5 * unit, 0.3 * rect.height())
    body = rect.adjusted(0, drop, 0, 0)
    wire = amber if busy else canvas.tint(amber, 0.6)
    for size in (1.3, 1.15, 1.0, SMALL) if passing else ():
        widths = [canvas.width(label, size, mono=True) + 0.6 * unit for label, _, _ in passing]
        gap = min(0.8 * unit, (body.width() - sum(widths)) / count)
        if gap < 0.2 * unit or 1.5 * size * unit > body.height():
            continue
        x = body.center().x() - (sum(widths) + gap * (count - 1)) / 2
        for width, (label, fate, ref) in zip(widths, passing, strict=True):
            chip = QRectF(x, body.top(), width, min(body.height(), 2.8 * size * unit))
            canvas.block(QRectF(chip.center().x() - 0.08 * unit, rect.top(), 0.16 * unit, drop), wire)
            canvas.chip(chip, label, fate, size)
            if busy:
                canvas.block(QRectF(x, chip.bottom() - 0.25 * unit, width * share, 0.25 * unit), amber)
            canvas.mark(chip, ref, scene.selection)
            x += width + gap
        return
    _paint_cells(canvas, rect, drop, count, share, [ref for _, _, ref in passing], scene.selection)


def _paint_stream(canvas: Canvas, rect: QRectF, scene: Scene, count: int) -> None:
    unit = canvas.unit
    share = progress(scene.frame, Phase.VERIFY)
    memory, right = columns(rect, max(5.4 * unit, 0.18 * rect.width()), 0)
    _paint_memory(canvas, memory, pass_cost.weights_size(scene.frame.trace), share)
    belt_height = min(3.4 * unit, 0.19 * rect.height())
    title, belt, tokens, note = rows(right, 1.4 * unit, belt_height, 0, 1.3 * unit)
    weights = "Each weight in use" if scene.frame.trace.header.target.experts else "Every weight"
    canvas.text(title, f"{weights} goes by once", 0.95, canvas.colours.blue, CENTRE, bold=True)
    _paint_belt(canvas, belt, share)
    _paint_tokens(canvas, tokens.adjusted(0.6 * unit, 0, -0.9 * unit, -0.1 * unit), scene, count, share)
    uses = "1 token uses it" if count == 1 else f"all {count} tokens use it"
    if count > 1 and scene.frame.trace.header.target.experts:
        uses = "some of the tokens use it"
    canvas.text(note, f"and {uses} on the way", 0.95, align=CENTRE)


def _paint_bars(canvas: Canvas, rect: QRectF, curve: CostCurve, count: int) -> None:
    colours = canvas.colours
    unit = canvas.unit
    arithmetic = curve.arithmetic(count)
    measured = curve.costs.get(count)
    header, body = rows(rect, 1.5 * unit, 0)
    left = rect.left() + 5.6 * unit
    longest = max(2.2, arithmetic or 0, measured or 0)
    scale = (rect.right() - left - 3.6 * unit) / longest
    canvas.text(QRectF(rect.topLeft(), QPointF(left, header.bottom())), "Modelled", SMALL, colours.muted)
    bound = "≤ " if curve.arithmetic_is_a_bound else ""
    bars = (("Reading", 1.0, colours.blue, ""), ("Arithmetic", arithmetic, colours.amber, bound))
    end = left + (measured or 0) * scale
    for row, (name, cost, colour, prefix) in zip(rows(body, body.height() / 2, 0), bars, strict=True):
        canvas.text(QRectF(row.left(), row.top(), 5.5 * unit, row.height()), name, 1.0, bold=True)
        if cost is None:
            canvas.text(
                row.adjusted(5.9 * unit + (scale if measured else 0), 0, 0, 0), "not known", 0.95, colours.muted
            )
            continue
        bar = QRectF(left, row.top() + 0.1 * row.height(), max(2.0, cost * scale), 0.8 * row.height())
        canvas.box(bar, canvas.tint(colour, 0.55))
        label = prefix + times(cost)
        width = canvas.width(label, 0.95) + 0.8 * unit
        x = bar.right()
        if width < bar.width():
            x = left
        if measured and x < end < x + width:
            x = end
        canvas.text(QRectF(x, bar.top(), width, bar.height()), label, 0.95, align=CENTRE)
    if measured:
        canvas.block(QRectF(end - 0.08 * unit, header.bottom() - 0.1 * unit, 0.16 * unit, body.height()), colours.text)
        label = f"the pass, measured: {times(measured)}"
        width = canvas.width(label, 0.95, bold=True) + 2
        x = min(rect.right() - width, max(left, end - width / 2))
        canvas.text(QRectF(x, header.top(), width, header.height()), label, 0.95, bold=True)
    else:
        canvas.text(header, "the pass takes the longer of the two", SMALL, colours.muted, RIGHT)


def _paint_curve(canvas: Canvas, rect: QRectF, curve: CostCurve, count: int) -> None:
    colours = canvas.colours
    unit = canvas.unit
    widest = max(count, curve.free_width, min(_LEAST_AXIS, 2 * curve.widest + 2))
    end = widest if curve.arithmetic(widest) else curve.widest  # of the line for arithmetic
    shown = {width: cost for width, cost in curve.costs.items() if width <= widest}
    arithmetic = curve.arithmetic(end) or 0.0
    key, body = rows(rect, 1.4 * unit, 0)
    dot(canvas, QPointF(key.left() + 0.5 * unit, key.center().y()), 0.28 * unit, colours.text)
    title = f"Time of a pass, {curve.source}"
    words = key.adjusted(1.1 * unit, 0, 0, 0)
    canvas.text(words, title if canvas.width(title, SMALL) < words.width() else curve.source, SMALL)
    plot = Plot(canvas, body, widest, 1.12 * max(2.0, arithmetic, *shown.values()))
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
    for width, cost in shown.items():
        spot = dot(canvas, at(width, cost), (0.42 if width == count else 0.26) * unit, colours.text)
        plot.taken.append(spot)
        canvas.tips.append((spot, f"{counted(width, 'token')}: {times(cost)}, {curve.source}"))
    if count not in shown and (modelled := curve.modelled(count)):
        plot.taken.append(dot(canvas, at(count, modelled), 0.36 * unit, colours.panel, colours.text))
    if curve.widest > 1:
        _paint_knee(plot, curve)
    lines = [("reading", colours.blue, [at(x * widest, 1) for x in _LABEL_SPOTS])]
    if arithmetic:
        name = "arithmetic, at most" if curve.arithmetic_is_a_bound else "arithmetic"
        lines += [(name, colours.amber, [at(x * end, x * arithmetic) for x in _LABEL_SPOTS])]
    for name, colour, spots in lines:
        any(plot.label(spot, name, colour, True, reach) for reach in (0, 3) for spot in spots)
    canvas.handles.append((area, lambda point: {TOKENS: pass_cost.stop_for(plot.x_under(point))}))


def _paint_knee(plot: Plot, curve: CostCurve) -> None:
    canvas = plot.canvas
    area = plot.area
    unit = plot.canvas.unit
    knee = plot.at(curve.free_width, curve.costs[curve.free_width])
    green = canvas.colours.green
    label = f"{curve.knee_words}: {counted(curve.free_width, 'token')}"
    if canvas.width(label, 0.95, bold=True) > area.width() - unit:
        label = f"free to {counted(curve.free_width, 'token')}"
    size = canvas.width(label, 0.95, bold=True) + 2
    left = max(area.left() + 0.3 * unit, min(knee.x() - size / 2, area.right() - size))
    box = QRectF(left, area.top() - 0.3 * unit, size, 1.3 * unit)
    canvas.block(box, canvas.colours.panel)
    canvas.text(box, label, 0.95, green, bold=True)
    canvas.arrow(QPointF(knee.x(), box.bottom()), knee - QPointF(0, 0.55 * unit), green, 0.13)
    plot.taken += [box, QRectF(knee.x() - 0.3 * unit, box.top(), 0.6 * unit, knee.y() - box.top())]


def paint_pass_cost(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    unit = canvas.unit
    curve = pass_cost.curve_of(scene.frame.trace)
    count = pass_cost.tokens_on_show(scene)
    left, _, right = columns(rect, 0.54 * rect.width(), 0.025 * rect.width(), 0)
    stream, _, bars = rows(left, 0, 0.04 * rect.height(), max(5 * unit, 0.36 * rect.height()))
    _paint_stream(canvas, stream, scene, count)
    _paint_bars(canvas, bars, curve, count)
    _paint_curve(canvas, right, curve, count)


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
                wording=lambda stop: str(pass_cost.tokens_at(stop)),
            ),
        ),
        moves=True,
    )
]
