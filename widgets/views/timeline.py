"""Real milliseconds of the last few rounds, above plain decoding of as many tokens."""

from PySide6.QtCore import QPointF, QRectF

from draftscope.app.analysis.arrivals import timed_with, tokens_in
from draftscope.app.analysis.labels import milliseconds, visible
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.timeline import FACTS, Stretch, last_stretch, timeline_caption
from draftscope.app.trace.rounds import TokenRef
from draftscope.widgets.drawing.canvas import CENTRE, Canvas
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.xy_plot import SMALL, polygon, swatch, swatch_width, ticks
from draftscope.widgets.views.view import View


def _paint_label(canvas: Canvas, box: QRectF, label: str, largest: float, mono: bool = False) -> None:
    """Writes a label across the box if it fits, else up it, else not at all."""
    for size in (largest, SMALL):
        if canvas.width(label, size, not mono, mono) + 4 < box.width():
            canvas.text(box, label, size, align=CENTRE, bold=not mono, mono=mono)
            return
    if box.width() > 0.9 * canvas.unit:
        fits = mono and canvas.width(label, SMALL, mono=True) < box.height() - 4
        canvas.painter.save()
        canvas.painter.translate(box.bottomLeft())
        canvas.painter.rotate(-90)
        canvas.text(QRectF(2, 0, box.height() - 4, box.width()), label, SMALL, align=CENTRE, mono=fits)
        canvas.painter.restore()


def _paint_heading(canvas: Canvas, rect: QRectF, name: str, note: str) -> None:
    title, rest = columns(rect, canvas.width(name, 1.05, bold=True) + 0.6 * canvas.unit, 0)
    canvas.text(title, name, 1.05, bold=True)
    canvas.text(rest, note, SMALL, canvas.colours.muted)


def _paint_total(canvas: Canvas, lane: QRectF, x: float, seconds: float) -> None:
    cell = QRectF(x + 0.4 * canvas.unit, lane.top(), 6 * canvas.unit, lane.height())
    canvas.text(cell, milliseconds(seconds), 1.2, bold=True)


def _paint_rounds(canvas: Canvas, lane: QRectF, scene: Scene, stretch: Stretch, scale: float) -> list[float]:
    """Gives the x at which the first round starts, and at which each one ends."""
    colours = canvas.colours
    edges = [lane.left()]
    trace = scene.frame.trace
    for index in stretch.rounds:
        round_ = trace.rounds[index]
        x = edges[-1]
        assert round_.verified is not None
        drafting = round_.drafted.seconds
        verifying = round_.verified.seconds
        whole = QRectF(x, lane.top(), round_.seconds * scale, lane.height())
        for seconds, colour, label in (
            (drafting, colours.purple, ""),
            (verifying, colours.blue, f"+{tokens_in(trace, timed_with(trace, index))}"),
            (round_.seconds - drafting - verifying, colours.amber, ""),
        ):
            box = QRectF(x, lane.top(), max(0.0, seconds * scale - 1), lane.height())
            canvas.box(box, canvas.tint(colour, 0.5))
            if label:
                _paint_label(canvas, box, label, 1.5)
            x += seconds * scale
        canvas.mark(whole, TokenRef(index, "output", round_.final_row), scene.selection)
        took = milliseconds(round_.seconds)
        canvas.tips.append((whole, took if "guesses" in trace.lacks else f"Round {index + 1}: {took}"))
        edges.append(x)
    _paint_total(canvas, lane, edges[-1], stretch.seconds)
    return edges


def _paint_plain(canvas: Canvas, lane: QRectF, scene: Scene, stretch: Stretch, scale: float) -> list[float]:
    """Gives the x at which the first pass starts, and at which each one ends."""
    trace = scene.frame.trace
    edges = [lane.left()]
    for position, token, seconds in zip(stretch.positions, stretch.plain_tokens, stretch.plain_seconds, strict=True):
        box = QRectF(edges[-1], lane.top(), seconds * scale, lane.height())
        label = visible(trace.pieces[token])
        box.setWidth(max(0.7 * box.width(), box.width() - 2))
        canvas.box(box, canvas.tint(canvas.colours.blue, 0.25))
        _paint_label(canvas, box, label, 1.0, mono=True)
        if token == trace.tokens[position]:  # a sampled plain run writes another text
            canvas.mark(box, trace.locate(position), scene.selection)
        canvas.tips.append((box, f"{label}: {milliseconds(seconds)}"))
        edges.append(edges[-1] + seconds * scale)
    _paint_total(canvas, lane, edges[-1], sum(stretch.plain_seconds))
    return edges


def _paint_axis(canvas: Canvas, rect: QRectF, longest: float, scale: float) -> None:
    unit = canvas.unit
    muted = canvas.colours.muted
    canvas.block(QRectF(rect.left(), rect.top() + 0.3 * unit, longest * scale, 1), muted)
    for seconds in ticks(longest, longest * scale / (6 * unit)):
        x = rect.left() + seconds * scale
        canvas.block(QRectF(x, rect.top() + 0.3 * unit, 1, 0.7 * unit), muted)
        label = QRectF(x + 0.25 * unit, rect.top() + 0.35 * unit, 5 * unit, 1.15 * unit)
        canvas.text(label, f"{seconds * 1000:,g} ms", SMALL, muted)


def paint_timeline(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    trace = scene.frame.trace
    unit = canvas.unit
    colours = canvas.colours
    stretch = last_stretch(scene.frame)
    if stretch is None:
        canvas.hint(rect, "The timeline starts with the first whole round.")
        return
    spare = rect.height() - 4.9 * unit
    heading, ours, between, theirs, axis, footing = rows(
        rect, 1.7 * unit, 0.36 * spare, 0.2 * spare, 0.44 * spare, 1.5 * unit, 0
    )
    longest = max(stretch.seconds, sum(stretch.plain_seconds), 1e-6)
    scale = (rect.width() - 6.2 * unit) / longest

    drafting = "the drafter's one pass" if trace.header.drafter.block_size else "drafting"
    kinds = {drafting: colours.purple, "the target's pass": colours.blue, "the rest": colours.amber}
    if "phase times" in trace.header.lacks:
        kinds = {"the wait for a chunk" if "guesses" in trace.lacks else "a whole round": colours.blue}
    title, *cells = columns(heading, 0, *(swatch_width(canvas, name) + 0.8 * unit for name in kinds))
    first, last = stretch.rounds.start + 1, stretch.rounds.stop
    span = f"rounds {first} to {last}" if last > first else f"round {last}"
    _paint_heading(canvas, title, "This run", "as it arrived" if "guesses" in trace.lacks else span)
    for cell, (name, colour) in zip(cells, kinds.items(), strict=True):
        swatch(canvas, cell, canvas.tint(colour, 0.5), name)
    above = _paint_rounds(canvas, ours, scene, stretch, scale)
    _paint_axis(canvas, axis, longest, scale)
    if not stretch.plain_seconds:
        canvas.hint(theirs, "Plain decoding hasn't been timed.")
        return
    edges = _paint_plain(canvas, theirs, scene, stretch, scale)
    _paint_heading(canvas, footing, "Plain decoding", stretch.plain_source)
    start = stretch.positions.start - 1
    below = [edges[totals.emitted - start] for totals in trace.totals[stretch.rounds.start : stretch.rounds.stop + 1]]
    for at in range(len(stretch.rounds)):  # each round fans out to the passes that it stands for
        corners = [QPointF(x, between.top() + 2) for x in (above[at], above[at + 1] - 2)]
        corners += [QPointF(x, between.bottom() - 2) for x in (below[at + 1] - 2, below[at])]
        polygon(canvas, corners, canvas.tint(colours.muted, 0.22 if at % 2 else 0.11))


VIEWS = [
    View(
        name="timeline",
        title="Timeline",
        help="The last rounds' milliseconds, above plain decoding of the same tokens.",
        order=82,
        needs=("times", "token counts"),
        new_painter=lambda: paint_timeline,
        caption=timeline_caption,
        facts=FACTS,
    )
]
