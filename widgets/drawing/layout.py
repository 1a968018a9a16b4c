"""Cutting rectangles up."""

from PySide6.QtCore import QRectF


def rows(rect: QRectF, *weights: float) -> list[QRectF]:
    """Cuts a rectangle into rows. A weight of 0 takes what the others, given in pixels, leave."""
    spare = max(0.0, rect.height() - sum(weights))
    top = rect.top()
    parts = []
    for weight in weights:
        parts.append(QRectF(rect.left(), top, rect.width(), weight or spare))
        top += weight or spare
    return parts


def columns(rect: QRectF, *weights: float) -> list[QRectF]:
    flipped = rows(QRectF(rect.top(), rect.left(), rect.height(), rect.width()), *weights)
    return [QRectF(part.top(), part.left(), part.height(), part.width()) for part in flipped]
