"""Arrivals: a server's latest tokens, stacked by when they came. It is all that inferred rounds rest on."""

from PySide6.QtCore import QPointF, QRectF

from draftscope.app.analysis.arrivals import Batch, batches_before, goes_by_arrivals, token_noun
from draftscope.app.analysis.labels import counted, milliseconds
from draftscope.app.analysis.recent_text import fate_of, state_of
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.token_labels import token_of
from draftscope.widgets.drawing.canvas import CENTRE, Canvas
from draftscope.widgets.drawing.layout import rows
from draftscope.widgets.views.view import View

# In type sizes.
_LEAST_WIDTH = 6.0  # of a short wait
_ROW = 1.9
_LABEL = 1.5

_MOST_BATCHES = 16
_WIDEST = 0.4  # of the picture; a longer wait is cut


def _columns(rect: QRectF, batches: list[Batch], usual: float) -> list[tuple[Batch, QRectF]]:
    """The latest that fit, each as wide as its wait. A short one gets the usual width."""
    short = sorted(batch.seconds for batch in batches)[len(batches) // 4] or 1.0
    fitting: list[tuple[Batch, float]] = []
    for batch in reversed(batches):
        width = min(usual * batch.seconds / short or usual, _WIDEST * rect.width())
        if width + sum(taken for _, taken in fitting) > rect.width():
            break
        fitting.append((batch, width))
    columns = []
    left = rect.left()
    for batch, width in reversed(fitting):
        columns.append((batch, QRectF(left, rect.top(), width, rect.height())))
        left += width
    return columns


def _paint_stack(canvas: Canvas, rect: QRectF, scene: Scene, batch: Batch, usual: float) -> None:
    trace = scene.frame.trace
    unit = canvas.unit
    room = max(2, int((rect.height() - _LABEL * unit) / (_ROW * unit)))
    shown = batch.positions if len(batch.positions) <= room else batch.positions[-room + 1 :]
    width = min(rect.width(), usual) - 0.5 * unit
    top = rect.bottom() - len(shown) * _ROW * unit
    cell = QRectF(rect.center().x() - width / 2, top, width, (_ROW - 0.2) * unit)
    if width < unit:
        return
    above = cell.translated(0, -_ROW * unit)
    if hidden := len(batch.positions) - len(shown):
        canvas.text(above, f"and {hidden:,} more", 0.95, canvas.colours.muted, CENTRE)
        above.translate(0, -_LABEL * unit)
    canvas.text(above, f"{batch.tokens:,}", 1.2, align=CENTRE, bold=True)
    for position in shown:
        ref = trace.locate(position)
        canvas.chip(cell, token_of(trace, ref).label, state_of(trace, fate_of(trace, ref), ref.round))
        canvas.mark(cell, ref, scene.selection)
        cell = cell.translated(0, _ROW * unit)


def _paint(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    trace = scene.frame.trace
    if not goes_by_arrivals(trace):
        canvas.hint(rect, "This is for a reply that was streamed without its rounds.")
        return
    batches = batches_before(scene.frame, _MOST_BATCHES)
    if not batches:
        canvas.hint(rect, "This starts with what arrives after the first token.")
        return
    unit = canvas.unit
    colours = canvas.colours
    title, stacks, waits = rows(rect, _LABEL * unit, 0, _LABEL * unit)
    noun = token_noun(trace) if "token counts" in trace.lacks and not trace.rounds_inferred else "token"
    canvas.text(title, f"The {noun}s that arrived together, and the wait before them", 1.05, bold=True)
    labels = [token_of(trace, trace.locate(position)).label for batch in batches for position in batch.positions]
    usual = max(_LEAST_WIDTH * unit, *(1.1 * canvas.width(label, mono=True) + 1.2 * unit for label in labels))
    for batch, column in _columns(stacks, batches, usual):
        _paint_stack(canvas, column.adjusted(0, 0, 0, -0.2 * unit), scene, batch, usual)
        canvas.line(column.bottomLeft(), column.bottomRight(), colours.muted)
        canvas.line(column.bottomRight(), column.bottomRight() + QPointF(0, 0.5 * unit), colours.muted)
        took = milliseconds(batch.seconds)
        if canvas.width(took) < column.width():
            canvas.text(QRectF(column.left(), waits.top(), column.width(), waits.height()), took, align=CENTRE)
        canvas.tips.append((column, f"{counted(batch.tokens, noun)} after {took}"))


VIEWS = [
    View(
        name="arrivals",
        title="Arrivals",
        help="Which of a server's tokens arrived together. Those of one round do.",
        order=83,
        stands_in=True,
        suits=goes_by_arrivals,
        new_painter=lambda: _paint,
    )
]
