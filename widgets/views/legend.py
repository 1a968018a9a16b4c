"""The one legend."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from app.analysis.scene import Scene
from app.exports.palette import LEGEND
from widgets.drawing.canvas import CENTRE, Canvas

FULL_ENTROPY_BITS = 5

_SIZE = 0.9


def doubt_shade(canvas: Canvas, doubt: float) -> QColor:
    return canvas.tint(canvas.colours.purple, 0.04 + 0.52 * min(1.0, doubt))


def _scale(canvas: Canvas, rect: QRectF, title: str, steps: dict[str, float]) -> None:
    canvas.text(rect, title, _SIZE, canvas.colours.muted)
    left = rect.left() + canvas.width(title, _SIZE) + canvas.unit
    for index, (label, doubt) in enumerate(steps.items()):
        box = QRectF(left + index * 3.2 * canvas.unit, rect.top(), 3 * canvas.unit, rect.height())
        canvas.box(box, doubt_shade(canvas, doubt))
        canvas.text(box, label, _SIZE, align=CENTRE)


def paint_legend(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    if scene.colouring == "probability":
        _scale(
            canvas, rect, "The target's probability of each token", {f"{1 - step / 4:g}": step / 4 for step in range(5)}
        )
    elif scene.colouring == "entropy":
        steps = {str(bits): bits / FULL_ENTROPY_BITS for bits in range(FULL_ENTROPY_BITS + 1)}
        _scale(canvas, rect, "The target's entropy, in bits", steps)
    elif scene.colouring == "round":
        canvas.text(
            rect, "The colour changes with each round, so one stretch is one pass.", _SIZE, canvas.colours.muted
        )
    else:
        needed = sum(canvas.width(fate.value, _SIZE) + 1.5 * canvas.unit for fate in LEGEND)
        scale, left = min(1.0, rect.width() / needed), rect.left()
        for fate in LEGEND:
            width = (canvas.width(fate.value, _SIZE) + canvas.unit) * scale
            canvas.chip(QRectF(left, rect.top(), width, rect.height()), fate.value, fate, _SIZE * scale, mono=False)
            left += width + canvas.unit * 0.5 * scale
