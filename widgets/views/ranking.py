"""Drafters ranked on one text: a row for each replay, and one for the run that wrote it."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF

from draftscope.app.analysis.labels import one_line
from draftscope.app.analysis.ranking import COLUMNS, cells_of
from draftscope.app.results import RankedDrafter
from draftscope.widgets.drawing.canvas import Canvas
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.views.rule_comparison import two_lines

# In type sizes.
_WIDTH = 44.0
_HEADING = 2.6
_ROW = 2.4
_TALLEST_ROW = 3.6
_LARGEST_TYPE = 1.4

_BELOW = ("and how it was set", "plain decoding gains 1", "of its guesses", "of the target's")


def _paint_gain(canvas: Canvas, rect: QRectF, row: RankedDrafter, figure: str, most: float, size: float) -> None:
    unit = canvas.unit * size
    words, track, _ = columns(rect, 3 * unit, 0, 1.2 * unit)
    canvas.text(words, figure, size, bold=True)
    length = track.width() * (row.tokens_per_round or 0) / most
    colour = canvas.colours.muted if row.is_original else canvas.colours.blue
    canvas.block(QRectF(track.left(), track.center().y() - 0.5 * unit, length, unit), canvas.tint(colour, 0.7))


def paint_ranking(canvas: Canvas, rect: QRectF, ranking: Sequence[RankedDrafter]) -> None:
    room = min(rect.width() / _WIDTH, rect.height() / (_HEADING + len(ranking) * _ROW))
    size = max(1.0, min(_LARGEST_TYPE, room / canvas.unit))
    unit = canvas.unit * size
    height = min(_TALLEST_ROW * unit, (rect.height() - _HEADING * unit) / len(ranking))
    heading, *lines = rows(rect, _HEADING * unit, *[height] * len(ranking))

    def cells(line: QRectF) -> list[QRectF]:
        return columns(line.adjusted(0.4 * unit, 0, 0, 0), 0.36 * line.width(), 0, 7.5 * unit, 7 * unit)

    for cell, title, below in zip(cells(heading), COLUMNS, _BELOW, strict=True):
        two_lines(canvas, cell, title, below, size, bold=True)
    most = max(1.0, *(row.tokens_per_round or 0 for row in ranking))
    for line, row in zip(lines, ranking, strict=True):
        canvas.block(QRectF(line.left(), line.top(), line.width(), 1), canvas.colours.line)
        if row.is_original:
            canvas.block(line.adjusted(0, 1, 0, 0), canvas.tint(canvas.colours.muted, 0.1))
        name, gain, accepted, saved = cells(line)
        names, (figure, _), hits, passes = cells_of(row)
        two_lines(canvas, name.adjusted(0, 0, -0.5 * unit, 0), one_line(names[0]), one_line(names[1]), size)
        _paint_gain(canvas, gain, row, figure, most, size)
        two_lines(canvas, accepted, *hits, size)
        two_lines(canvas, saved, *passes, size)
        canvas.tips.append((name, ", ".join(names)))
