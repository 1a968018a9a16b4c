"""Larger type for a picture that has more room than it needs."""

from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QRectF

from draftscope.widgets.drawing.canvas import Canvas

_MOST = 2.2


@contextmanager
def enlarged(canvas: Canvas, rect: QRectF, width: float, height: float) -> Iterator[None]:
    """Raises the canvas's unit for as long as a picture of so many units still fits."""
    before = canvas.unit
    canvas.unit = max(before, int(min(rect.width() / width, rect.height() / height, before * _MOST)))
    try:
        yield
    finally:
        canvas.unit = before
