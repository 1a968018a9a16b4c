"""Motion as a function of a frame's fraction, so that stepping back reverses it and animations have it."""

from PySide6.QtCore import QPointF, QRectF

from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.rounds import Phase


def ease(share: float) -> float:
    return share * share * (3 - 2 * share)


def during(fraction: float, start: float, end: float) -> float:
    """A progress that rises from 0 to 1 while the fraction goes from `start` to `end`."""
    return max(0.0, min(1.0, (fraction - start) / (end - start)))


def progress(frame: Frame, phase: Phase) -> float:
    """How far the current round is through this phase: 0 before it, and 1 after."""
    if frame.phase is None or frame.phase < phase:
        return 0.0
    return frame.fraction if frame.phase == phase and not frame.at_end else 1.0


def mix(start: float, end: float, share: float) -> float:
    return start + (end - start) * share


def between(start: QRectF, end: QRectF, share: float) -> QRectF:
    def corner(one: QPointF, other: QPointF) -> QPointF:
        return one + (other - one) * share

    return QRectF(corner(start.topLeft(), end.topLeft()), corner(start.bottomRight(), end.bottomRight()))
