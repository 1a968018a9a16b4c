"""A small diagram for each way to guess: the text below, the guesses above, the target and the drafter between."""

from PySide6.QtCore import QPointF, QRectF

from draftscope.app.drafters.registry import kind_named
from draftscope.app.trace.rounds import Fate
from draftscope.widgets.drawing.canvas import Canvas
from draftscope.widgets.drawing.lanes import centred, s_curve, stroke
from draftscope.widgets.drawing.layout import rows
from draftscope.widgets.drawing.xy_plot import dot
from draftscope.widgets.views.machine.target import paint_stack

_TEXT_TOKENS = 8
_GUESSES = 4
_TARGET_LAYERS = 12
_COPIED = range(2, 2 + _GUESSES)  # of the text's tokens, by the lookup
_WIRE = 0.11


def diagram_rows(canvas: Canvas, rect: QRectF) -> tuple[QRectF, QRectF, QRectF]:
    """The guesses, the models and the text."""
    token = min(1.3 * canvas.unit, 0.15 * rect.height())
    guesses, _, models, _, text = rows(rect, token, 0.11 * rect.height(), 0, 0.07 * rect.height(), token)
    return guesses, models, text


def _cells(row: QRectF, count: int) -> list[QRectF]:
    pitch = row.width() / (count - 0.2)
    return [QRectF(row.left() + index * pitch, row.top(), 0.8 * pitch, row.height()) for index in range(count)]


def _up(canvas: Canvas, x: float, start: float, end: float) -> None:
    canvas.arrow(QPointF(x, start - 1), QPointF(x, end + 2), canvas.colours.purple, _WIRE)


def _paint_copying(canvas: Canvas, text: list[QRectF], guesses: list[QRectF]) -> None:
    for index, guess in zip(_COPIED, guesses, strict=True):
        canvas.box(text[index], canvas.tint(canvas.colours.purple, 0.5))
        start, end = QPointF(text[index].center().x(), text[index].top()), QPointF(guess.center().x(), guess.bottom())
        bend = end + QPointF(0, 0.5 * canvas.unit)
        stroke(canvas, s_curve(start, bend), canvas.colours.purple, _WIRE)
        _up(canvas, end.x(), bend.y() + 1, end.y())


def paint_diagram(canvas: Canvas, rect: QRectF, drafter: str) -> None:
    colours = canvas.colours
    unit = canvas.unit
    kind = kind_named(drafter)
    build = kind.sketch
    assert build is not None
    above, models, below = diagram_rows(canvas, rect)
    target = QRectF(models.left(), models.top(), 0.24 * rect.width(), models.height())
    side = rect.left() + 0.47 * rect.width()
    text = _cells(below, _TEXT_TOKENS)
    guesses = _cells(above.adjusted(side - rect.left(), 0, 0, 0), _GUESSES)
    for cell in text:
        canvas.box(cell, canvas.tint(colours.muted, 0.28))
    for cell in guesses:
        canvas.box(cell, canvas.tint(colours.purple, 0.14), colours.of(Fate.DRAFTED), weight=0.06)
    with canvas.faded(1 if build.taps else 0.35):  # A drafter that doesn't read the target leaves it pale.
        paint_stack(canvas, target, 0, _TARGET_LAYERS, colours.blue, None, 1.4)
    if not build.layers:
        _paint_copying(canvas, text, guesses)
        return
    body = centred(QPointF((side + rect.right()) / 2, models.center().y()), rect.right() - side, 0)
    body.adjust(0, -build.height * models.height() / 2, 0, build.height * models.height() / 2)
    for index, height in enumerate(build.taps):
        outlet = QPointF(target.right(), target.bottom() - height * target.height())
        inlet = QPointF(body.left(), body.bottom() - body.height() * (index + 0.5) / len(build.taps))
        stroke(canvas, s_curve(outlet, inlet, upright=False), colours.blue, _WIRE)
        dot(canvas, outlet, 0.24 * unit, colours.blue)
    paint_stack(canvas, body, 0, build.layers, colours.purple, None, 2)
    _up(canvas, (body if not build.taps else text[-1]).center().x(), below.top(), body.bottom())
    for cell in guesses if kind.one_pass else guesses[:1]:
        _up(canvas, cell.center().x(), body.top(), cell.bottom())
    for cell in () if kind.one_pass else guesses[1:]:  # Each further guess goes back through the drafter.
        x = cell.center().x()
        pitch = guesses[1].left() - guesses[0].left()
        start, end = QPointF(x - 0.7 * pitch, cell.bottom() + 1), QPointF(x, body.top())
        canvas.line(start, end, canvas.tint(colours.purple, 0.4), 0.07)
        _up(canvas, x, body.top(), cell.bottom())
