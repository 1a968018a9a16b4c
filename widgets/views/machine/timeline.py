"""The machine's strip by itself, over the last few rounds."""

from PySide6.QtCore import QPointF, QRectF

from draftscope.app.analysis.arrivals import shows_rounds, timed_with, tokens_in
from draftscope.app.analysis.labels import counted, milliseconds
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.timeline import Stretch, last_stretch
from draftscope.app.analysis.token_labels import token_of
from draftscope.app.trace.rounds import TokenRef
from draftscope.app.trace.trace import Trace
from draftscope.widgets.drawing.canvas import Canvas
from draftscope.widgets.drawing.lanes import SMALLEST_TYPE, centred, first_fitting
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.xy_plot import polygon, swatch, swatch_width
from draftscope.widgets.views.machine.strip import PHASE_TINT, TimeRow

_TALLEST = 19  # in type sizes


def _paint_heading(canvas: Canvas, rect: QRectF, name: str, note: str) -> None:
    title, rest = columns(rect, canvas.width(name, 1.05, bold=True) + 0.6 * canvas.unit, 0)
    canvas.text(title, name, 1.05, bold=True)
    canvas.text(rest, first_fitting(canvas, (note,), rest.width(), SMALLEST_TYPE), SMALLEST_TYPE, canvas.colours.muted)


def _paint_key(canvas: Canvas, rect: QRectF, trace: Trace, stretch: Stretch) -> None:
    colours = canvas.colours
    kinds = {"draft": colours.purple, "verify": colours.blue, "judge and commit": colours.amber}
    if "phase times" in trace.header.lacks:
        kinds = {"a whole round" if shows_rounds(trace) else "the wait for a chunk": colours.blue}
    title, *cells = columns(rect, 0, *(swatch_width(canvas, name) + 0.8 * canvas.unit for name in kinds))
    first, last = stretch.rounds.start + 1, stretch.rounds.stop
    span = f"rounds {first} to {last}" if last > first else f"round {last}"
    _paint_heading(canvas, title, "This run", span if shows_rounds(trace) else "as it arrived")
    for cell, (name, colour) in zip(cells, kinds.items(), strict=True):
        swatch(canvas, cell, canvas.tint(colour, PHASE_TINT), name)


def _paint_total(canvas: Canvas, lane: QRectF, x: float, seconds: float) -> None:
    took = milliseconds(seconds)
    cell = QRectF(x + 0.4 * canvas.unit, lane.top(), canvas.width(took, 1.2, True), lane.height())
    canvas.text(cell, took, 1.2, bold=True)


def _paint_rounds(canvas: Canvas, lane: QRectF, scene: Scene, stretch: Stretch, span: float) -> list[float]:
    """Gives the x at which the first round starts, and at which each one ends."""
    colours = canvas.colours
    trace = scene.frame.trace
    row = TimeRow(canvas, lane, span, 1.15)
    edges = [row.x]
    for index in stretch.rounds:
        round_ = trace.rounds[index]
        assert round_.verified is not None
        tokens = tokens_in(trace, timed_with(trace, index))
        row.bar(round_.drafted.seconds, 1, colours.purple)
        row.bar(round_.verified.seconds, 1, colours.blue, f"+{counted(tokens, 'token')}", f"+{tokens}")
        row.bar(max(0.0, round_.seconds - round_.drafted.seconds - round_.verified.seconds), 1, colours.amber)
        whole = QRectF(edges[-1], lane.top(), row.x - edges[-1], lane.height())
        canvas.mark(whole, TokenRef(index, "output", round_.final_row), scene.selection)
        took = milliseconds(round_.seconds)
        canvas.tips.append((whole, f"Round {index + 1}: {took}" if shows_rounds(trace) else took))
        edges.append(row.x)
    _paint_total(canvas, lane, row.x, stretch.seconds)
    return edges


def _paint_plain(canvas: Canvas, lane: QRectF, scene: Scene, stretch: Stretch, span: float) -> list[float]:
    """Gives the x at which the first pass starts, and at which each one ends."""
    trace = scene.frame.trace
    row = TimeRow(canvas, lane, span, 1.0)
    edges = [row.x]
    for position, token, seconds in zip(stretch.positions, stretch.plain_tokens, stretch.plain_seconds, strict=True):
        bar = row.token(seconds, 1, token_of(trace, trace.locate(position), token).label)
        if token == trace.tokens[position]:  # a sampled plain run writes another text
            canvas.mark(bar, trace.locate(position), scene.selection)
        edges.append(row.x)
    _paint_total(canvas, lane, row.x, sum(stretch.plain_seconds))
    return edges


def paint_timeline(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    trace = scene.frame.trace
    unit = canvas.unit
    stretch = last_stretch(scene.frame)
    if stretch is None:
        canvas.hint(rect, "The timeline starts with the first whole round.")
        return
    rect = centred(rect.center(), rect.width(), min(rect.height(), _TALLEST * unit))
    span = max(stretch.seconds, sum(stretch.plain_seconds), 1e-6)
    heading, body, footing = rows(rect, 1.7 * unit, 0, 1.7 * unit)
    body.setWidth(body.width() - canvas.width(milliseconds(span), 1.2, True) - 0.5 * unit)
    ours, between, theirs = rows(body, 0.34 * body.height(), 0.22 * body.height(), 0)
    _paint_key(canvas, heading, trace, stretch)
    above = _paint_rounds(canvas, ours, scene, stretch, span)
    if not stretch.plain_seconds:
        canvas.hint(theirs, "Plain decoding hasn’t been timed.")
        return
    edges = _paint_plain(canvas, theirs, scene, stretch, span)
    _paint_heading(canvas, footing, "Plain decoding", stretch.plain_source)
    start = stretch.positions.start - 1
    below = [edges[totals.emitted - start] for totals in trace.totals[stretch.rounds.start : stretch.rounds.stop + 1]]
    for at in range(len(stretch.rounds)):  # each round fans out to the passes that it stands for
        corners = [QPointF(x, between.top() + 2) for x in (above[at], above[at + 1] - 2)]
        corners += [QPointF(x, between.bottom() - 2) for x in (below[at + 1] - 2, below[at])]
        polygon(canvas, corners, canvas.tint(canvas.colours.muted, 0.22 if at % 2 else 0.11))
