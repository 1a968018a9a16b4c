"""The headline numbers."""

from PySide6.QtCore import QRectF

from app.analysis.labels import number, percent
from app.analysis.scene import Scene
from app.analysis.summary import divergence
from app.trace.cursor import Frame
from widgets.drawing.canvas import CENTRE, Canvas
from widgets.drawing.layout import columns, rows
from widgets.views.view import View


def headline_figures(frame: Frame) -> dict[str, str]:
    totals, trace = frame.totals, frame.trace
    return {
        "speed-up" if trace.baseline or not trace.provisional else "speed-up, so far": number(frame.speed_up, 2, "×"),
        "tokens a second": number(totals.tokens_per_s),
        "guesses accepted": percent(totals.acceptance_rate),
        "tokens a round": number(totals.tokens_per_round),
    }


def sameness_badge(frame: Frame) -> str:
    if not frame.trace.header.settings.greedy:
        return "same distribution as plain"
    if frame.same_as_plain is None:
        return "same as plain: not measured"
    if frame.same_as_plain:
        return "same as plain: yes ✓"
    split = divergence(frame.trace)
    return "same as plain: no (near-tie)" if split and split["near_tie"] else "same as plain: no ✗"


def paint_headline(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    frame, colours = scene.frame, canvas.colours
    grid, badge = rows(rect, 0, 1.8 * canvas.unit)
    across = 4 if grid.width() > 5 * grid.height() else 1 if grid.height() > 1.3 * grid.width() else 2
    cells = [
        cell
        for row in rows(grid, *[grid.height() / (4 // across)] * (4 // across))
        for cell in columns(row, *[grid.width() / across] * across)
    ]
    size = min(3.0, cells[0].height() / canvas.unit - 1.75, cells[0].width() / canvas.unit / 3.4)
    speed_colour = (
        colours.text if frame.speed_up is None else colours.blue if frame.speed_up >= 1 else colours.vermilion
    )
    for index, (cell, (caption, value)) in enumerate(zip(cells, headline_figures(frame).items(), strict=True)):
        spare = max(1.0, (cell.height() - (size * 1.1 + 1.5) * canvas.unit) / 2)
        _, figure, label = rows(cell, spare, size * 1.1 * canvas.unit, 1.2 * canvas.unit)
        canvas.text(figure, value, size, speed_colour if index == 0 else None, CENTRE, bold=True)
        canvas.text(label, caption, 0.95, colours.muted, CENTRE)
    colour = {True: colours.green, False: colours.vermilion, None: colours.muted}[frame.same_as_plain]
    canvas.box(badge, canvas.tint(colour, 0.14))
    canvas.text(badge, sameness_badge(frame), 1.05, align=CENTRE, bold=frame.same_as_plain is not None)


VIEWS = [
    View(
        name="numbers",
        title="Numbers",
        help="The run's figures up to the cursor.",
        place="side",
        new_painter=lambda: paint_headline,
        caption=None,
    )
]
