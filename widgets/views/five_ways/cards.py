"""A card for each way to guess, with rows that line up across them."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF, Qt

from draftscope.app.analysis.five_ways import WAYS, DrafterComparison, DrafterTotals, Way, worded
from draftscope.app.analysis.labels import percent
from draftscope.widgets.drawing.canvas import CENTRE, RIGHT, Canvas
from draftscope.widgets.drawing.lanes import first_fitting, fitting_size
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.xy_plot import SMALL
from draftscope.widgets.views.five_ways.diagrams import diagram_rows, paint_diagram

NOT_MEASURED = "Not measured: it has no trained weights here."

_TOP = Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignTop
_OVERVIEW_ROWS = (("reads",), ("a guess takes", "a guess"), ("first guess right", "first right"), ("speed-up",))


def _cards(
    canvas: Canvas, rect: QRectF, measurement: DrafterComparison, gutter: float, unmeasured_share: float = 1.0
) -> tuple[QRectF, list[QRectF]]:
    """Paints the frames and their titles. Gives the room beside them for the rows' names, and the room in each."""
    colours = canvas.colours
    unit = canvas.unit
    gap = 0.008 * rect.width()
    shares = [1.0 if way.drafter in measurement.figures else unmeasured_share for way in WAYS]
    bodies = []
    width = (rect.width() - gutter) / sum(shares)
    for way, area in zip(WAYS, columns(rect, gutter, *(share * width for share in shares))[1:], strict=True):
        card = area.adjusted(gap, 1, -1, 0)
        if way.drafter in measurement.figures:
            canvas.box(card, canvas.tint(colours.muted, 0.06))
        else:
            canvas.box(card, None, canvas.tint(colours.muted, 0.6), Qt.PenStyle.DashLine, 0.07)
        title, body = rows(card.adjusted(0.045 * width, 0, -0.045 * width, -0.3 * unit), 1.9 * unit, 0)
        canvas.text(
            title,
            way.sketch.title,
            fitting_size(canvas, way.sketch.title, title.width(), 1.2, True),
            None,
            CENTRE,
            True,
        )
        bodies.append(body)
    return QRectF(rect.left(), bodies[0].top(), gutter, bodies[0].height()), bodies


def _name_row(canvas: Canvas, row: QRectF, names: Sequence[str]) -> None:
    canvas.text(row, first_fitting(canvas, names, row.width(), 0.92), 0.92, canvas.colours.muted, RIGHT)


def _name_diagram(canvas: Canvas, rect: QRectF) -> None:
    for row, name in zip(diagram_rows(canvas, rect), ("guesses", "target", "text"), strict=True):
        canvas.text(row, name, 0.92, canvas.colours.blue if name == "target" else canvas.colours.muted, RIGHT)


def _paint_figures(canvas: Canvas, lines: Sequence[QRectF], measurement: DrafterComparison, way: Way) -> None:
    reads, *rest = lines
    canvas.text(reads, first_fitting(canvas, way.sketch.reads, reads.width(), 1.0), align=CENTRE)
    if (figures := measurement.figures.get(way.drafter)) is None:
        room = rest[0].united(rest[-1])
        fits = canvas.paragraph_height(NOT_MEASURED, room.width(), 0.92) <= room.height()
        canvas.paragraph(room, NOT_MEASURED if fits else "Not measured", 0.92, canvas.colours.muted, CENTRE)
        return
    words = worded(measurement, figures)
    pays = round(measurement.speed_up(figures), 2) >= 1
    canvas.text(rest[0], words["guess_time"], 1.05, align=CENTRE, bold=True)
    canvas.text(rest[1], words["first"], 1.05, align=CENTRE, bold=True)
    ink = canvas.colours.green if pays else canvas.colours.vermilion
    canvas.text(rest[2], f"×{words['speed_up']}", 1.3, ink, CENTRE, bold=True)


def paint_overview(canvas: Canvas, rect: QRectF, measurement: DrafterComparison) -> None:
    unit = canvas.unit
    names, bodies = _cards(canvas, rect, measurement, (6.8 if rect.width() > 52 * unit else 4.2) * unit)
    line = max(1.45 * unit, 0.1 * names.height())
    diagram, _, *lines = rows(names, 0, 0.4 * unit, *[line] * len(_OVERVIEW_ROWS))
    _name_diagram(canvas, diagram)
    for row, options in zip(lines, _OVERVIEW_ROWS, strict=True):
        _name_row(canvas, row, options)
    for way, body in zip(WAYS, bodies, strict=True):
        diagram, _, *lines = rows(body, 0, 0.4 * unit, *[line] * len(_OVERVIEW_ROWS))
        paint_diagram(canvas, diagram, way.drafter)
        _paint_figures(canvas, lines, measurement, way)
        canvas.tips.append((body, way.sketch.method))


def paint_reads(canvas: Canvas, rect: QRectF, measurement: DrafterComparison) -> None:
    unit = canvas.unit
    names, bodies = _cards(canvas, rect, measurement, 3.6 * unit)
    size = 1.0 if bodies[0].width() > 9 * unit else SMALL
    text_height = max(canvas.paragraph_height(way.sketch.method, bodies[0].width(), size) for way in WAYS) + 1
    _name_diagram(canvas, rows(names, 0, 0.5 * unit, text_height)[0])
    for way, body in zip(WAYS, bodies, strict=True):
        diagram, _, words = rows(body, 0, 0.5 * unit, text_height)
        paint_diagram(canvas, diagram, way.drafter)
        canvas.paragraph(words, way.sketch.method, size, align=_TOP)


def _depth_rows(canvas: Canvas, rect: QRectF) -> list[QRectF]:
    """The bars, and under them the guess's place, the counts and the hit rate."""
    return rows(rect, 0, 1.35 * canvas.unit, *[1.15 * canvas.unit] * 3)


def _paint_depth_bars(canvas: Canvas, rect: QRectF, figures: DrafterTotals) -> None:
    colours = canvas.colours
    unit = canvas.unit
    width = rect.width() / len(figures.by_depth)
    sign = "%" if canvas.width("00%", 0.95, True) < width - 2 else ""
    for depth, (counts, lane) in enumerate(
        zip(figures.by_depth, columns(rect, *[width] * len(figures.by_depth)), strict=True), 1
    ):
        bars, place, accepted, drafted, hit_rate = _depth_rows(canvas, lane)
        _, track = rows(bars.adjusted(0.1 * width, 0, -0.1 * width, 0), 1.0 * unit, 0)
        drop = track.height() * (1 - (counts.of_drafted or 0))
        canvas.block(track, canvas.tint(colours.muted, 0.13))
        canvas.block(track.adjusted(0, drop, 0, 0), colours.blue)
        label = QRectF(lane.left(), track.top() + drop - 1.2 * unit, width, 1.2 * unit)
        canvas.text(label, percent(counts.of_drafted).replace("%", sign), 0.95, align=CENTRE, bold=True)
        canvas.text(place, str(depth), 0.95, align=CENTRE, bold=True)
        canvas.text(accepted, f"{counts.accepted:,}", SMALL, colours.blue, CENTRE)
        canvas.text(drafted, f"{counts.drafted:,}", SMALL, colours.muted, CENTRE)
        canvas.text(hit_rate, percent(counts.hit_rate).replace("%", sign), SMALL, align=CENTRE)
        judged = f"judged in {counts.reached:,}, and accepted in {counts.accepted:,}"
        canvas.tips.append((lane, f"Guess {depth} was made in {counts.drafted:,} rounds, {judged}."))


def paint_depths(canvas: Canvas, rect: QRectF, measurement: DrafterComparison) -> None:
    unit = canvas.unit
    names, bodies = _cards(canvas, rect, measurement, (5.2 if rect.width() > 52 * unit else 4.2) * unit, 0.68)
    bars, *lines = _depth_rows(canvas, names)
    canvas.paragraph(bars, "share of guesses accepted", 0.92, canvas.colours.muted, RIGHT)
    for row, options in zip(lines, (("guess",), ("accepted",), ("of rounds", "of"), ("hit rate",)), strict=True):
        _name_row(canvas, row, options)
    canvas.tips.append((lines[-1], "How often the guess was right when all those before it were."))
    for way, body in zip(WAYS, bodies, strict=True):
        if figures := measurement.figures.get(way.drafter):
            _paint_depth_bars(canvas, body, figures)
        else:
            canvas.paragraph(body, NOT_MEASURED, 0.92, canvas.colours.muted, CENTRE)
