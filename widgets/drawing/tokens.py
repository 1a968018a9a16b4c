"""Lays tokens out as running text. What is placed never moves, so any prefix can be drawn at once."""

import re
from bisect import bisect_left
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from draftscope.app.analysis.labels import NEWLINE, SPACE, TAB, running_text, visible
from draftscope.app.trace.rounds import Fate, TokenRef
from draftscope.widgets.drawing.canvas import Canvas, text_width
from draftscope.widgets.drawing.theme import font

LINE_HEIGHT = 1.6  # in type sizes

_PADDING = 0.25
_LINES = re.compile(r"[^\n]*\n|[^\n]+")
_TAB = TAB + "   "
_BLANKS = f" {NEWLINE}{TAB}"
_RUNS = re.compile(f"[{_BLANKS}]+|[^{_BLANKS}]+")


class Word(NamedTuple):
    ref: TokenRef
    token: int
    fate: Fate
    position: int | None  # in the prompt and the output together; None if it isn't part of the text


class Fragment(NamedTuple):
    line: int
    x: float
    width: float
    text: str
    word: Word


class Pen(NamedTuple):
    line: int = 0
    x: float = 0.0
    partial: bytes = b""  # the first bytes of a character that the next token goes on with


def _padding(fate: Fate, pixels: int) -> float:
    return 0.0 if fate is Fate.PROMPT else _PADDING * pixels


def place(word: Word, piece: bytes, pen: Pen, width: float, pixels: int, out: list[Fragment]) -> Pen:
    if word.position is not None or word.fate is Fate.DRAFTED:
        label, partial = running_text(piece, pen.partial)
    else:  # a dropped token mustn't break a line or finish a character
        label = visible(piece)
        partial = pen.partial
    line = pen.line
    x = pen.x
    for part in _LINES.findall(label):
        text = part.replace("\n", NEWLINE).replace("\t", _TAB)
        size = text_width(text, pixels, False, True) + _padding(word.fate, pixels)
        if x and x + size > width:
            line = line + 1
            x = 0.0
        out.append(Fragment(line, x, size, text, word))
        line, x = (line + 1, 0.0) if part.endswith("\n") else (line, x + size)
    return Pen(line, x, partial)


def on_lines(fragments: list[Fragment], count: int, first: int, last: int) -> list[Fragment]:
    """Those of the first `count` fragments that lie on these lines."""
    start, end = (bisect_left(fragments, line, hi=count, key=lambda each: each.line) for line in (first, last + 1))
    return fragments[start:end]


def fragment_rect(fragment: Fragment, origin: QPointF, pixels: int) -> QRectF:
    top = origin.y() + round(fragment.line * LINE_HEIGHT * pixels)
    return QRectF(origin.x() + fragment.x, top + 0.08 * pixels, fragment.width - 1.5, (LINE_HEIGHT - 0.2) * pixels)


def draw_fragment(canvas: Canvas, fragment: Fragment, rect: QRectF, pixels: int, fill: QColor | None = None) -> None:
    fate = fragment.word.fate
    painter = canvas.painter
    canvas.chip_shape(rect, Fate.PLAIN if fill and fragment.word.position is not None else fate, fill)
    baseline = QPointF(rect.left() - 0.75 + _padding(fate, pixels) / 2, rect.top() + 1.05 * pixels)
    painter.setFont(font(pixels, False, True))
    x = baseline.x()
    for run in _RUNS.findall(fragment.text):
        blank = run[0] in _BLANKS
        if not (blank and fate is Fate.PROMPT):
            # Blanks are faint, so that they can be seen without getting in the way of reading.
            painter.setPen(canvas.tint(canvas.colours.text, 0.42) if blank else QColor(canvas.chip_text_colour(fate)))
            painter.drawText(QPointF(x, baseline.y()), run.replace(" ", SPACE))
        x += text_width(run, pixels, False, True)
