"""The acceptance rules side by side: a row for each, and the place where the lenient one distorts most."""

from PySide6.QtCore import QPointF, QRectF, Qt

from draftscope.app.analysis.labels import chance, one_line
from draftscope.app.analysis.rule_comparison import distortion_words, gain_words, lead_words
from draftscope.app.results import Comparison, Distortion, RuleRow
from draftscope.widgets.drawing.canvas import RIGHT, Canvas, Colour
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.xy_plot import SMALL, swatch, swatch_width

# In type sizes.
_TABLE_WIDTH = 41.0
_PLACE_WIDTH = 15.0
_PLACE_HEIGHT = 14.0
_GAP = 1.5
_HEADING = 2.5
_ROW = 2.2  # with two lines
_TALLEST_ROW = 4.0
_LARGEST_TYPE = 1.2

_TOP = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignTop


def two_lines(
    canvas: Canvas, rect: QRectF, main: str, below: str, size: float, colour: Colour | None = None, bold: bool = False
) -> None:
    """A line, with a quieter one under it if there is room."""
    unit = canvas.unit * size
    if below and rect.height() >= 2 * unit:
        middle = rect.center().y()
        second = QRectF(rect.left(), middle + 0.05 * unit, rect.width(), unit)
        canvas.text(second, below, SMALL * size, canvas.colours.muted)
        rect = QRectF(rect.left(), middle - 1.05 * unit, rect.width(), 1.1 * unit)
    canvas.text(rect, main, size, colour, bold=bold)


def _colour_of(canvas: Canvas, row: RuleRow) -> str:
    return {True: canvas.colours.blue, False: canvas.colours.vermilion, None: canvas.colours.muted}[row.lossless]


def _paint_gain(canvas: Canvas, rect: QRectF, row: RuleRow, most: float, size: float) -> None:
    unit = canvas.unit * size
    figure, track, _ = columns(rect, 2.7 * unit, 0, 0.8 * unit)
    canvas.text(figure, gain_words(row), size, bold=True)
    middle = track.center().y()

    def x_of(tokens: float) -> float:
        return track.left() + track.width() * max(0.0, min(1.0, tokens / most))

    bar = QRectF(track.left(), middle - 0.5 * unit, x_of(row.tokens_per_round) - track.left(), unit)
    canvas.block(bar, canvas.tint(_colour_of(canvas, row), 0.7))
    low = x_of(row.tokens_per_round - row.margin)
    high = x_of(row.tokens_per_round + row.margin)
    canvas.line(QPointF(low, middle), QPointF(high, middle), canvas.colours.text, 0.08)
    for x in (low, high):
        canvas.line(QPointF(x, middle - 0.22 * unit), QPointF(x, middle + 0.22 * unit), canvas.colours.text, 0.08)


def _paint_table(canvas: Canvas, rect: QRectF, comparison: Comparison, pointed: str, size: float) -> None:
    count = len(comparison.rows)
    unit = canvas.unit * size
    height = min(_TALLEST_ROW * unit, (rect.height() - _HEADING * unit) / count)
    heading, *lines = rows(rect, _HEADING * unit, *[height] * count)

    def cells(line: QRectF) -> list[QRectF]:
        return columns(line.adjusted(0.4 * unit, 0, 0, 0), 10.2 * unit, 0, 7.2 * unit, 10.6 * unit)

    titles = (
        ("Rule", "and who uses it"),
        ("Tokens a round", f"with {comparison.k} guesses" if comparison.k != 1 else "with 1 guess"),
        ("Lead", "over the top row"),
        ("Distortion", "in total variation"),
    )
    for cell, (title, below) in zip(cells(heading), titles, strict=True):
        two_lines(canvas, cell, title, below, size, bold=True)
    most = max(1.0, *(row.tokens_per_round + row.margin for row in comparison.rows))
    for line, row in zip(lines, comparison.rows, strict=True):
        canvas.block(QRectF(line.left(), line.top(), line.width(), 1), canvas.colours.line)
        if row.name == pointed:
            canvas.block(line.adjusted(0, 1, 0, 0), canvas.tint(canvas.colours.amber, 0.16))
        name, gain, lead, distortion = cells(line)
        warning = None if row.lossless else _colour_of(canvas, row)
        two_lines(canvas, name, one_line(row.label), one_line(row.remark), size, warning)
        _paint_gain(canvas, gain, row, most, size)
        canvas.text(lead, lead_words(row, comparison.rows[0]), size)
        two_lines(canvas, distortion, *distortion_words(row), size, warning, bold=row.lossless is False)
        canvas.tips.append((line, f"--rule {row.name}: {gain_words(row)} ± {row.margin:.2f} tokens a round (95%)"))


def _paint_place(canvas: Canvas, rect: QRectF, worst: Distortion, label: str, size: float) -> None:
    unit = canvas.unit * size
    colours = canvas.colours
    before = f"“{' '.join(worst.before.split())}”"
    words = min(4 * unit, canvas.paragraph_height(before, rect.width(), size))
    heading, context, _, key, body = rows(rect, _HEADING * unit, words, 0.3 * unit, 1.5 * unit, 0)
    two_lines(
        canvas, heading, f"{label}, at its worst", f"{chance(worst.distance)} off, for the token after", size, bold=True
    )
    canvas.paragraph(context, before, size, align=_TOP)
    theirs, own = columns(key, swatch_width(canvas, "the target", SMALL * size) + unit, 0)
    swatch(canvas, theirs, colours.blue, "the target", SMALL * size)
    swatch(canvas, own, colours.vermilion, label.lower(), SMALL * size)

    outcomes = worst.outcomes
    height = min(3.4 * unit, body.height() / max(1, len(outcomes)))
    most = max([0.01, *(max(each.target, each.rule) for each in outcomes)])
    for line, outcome in zip(rows(body, *[height] * len(outcomes)), outcomes, strict=True):
        name, track = columns(line, 5.6 * unit, 0)
        canvas.text(name.adjusted(0, 0, -0.4 * unit, 0), one_line(outcome.token), size, align=RIGHT)
        thickness = min(unit, 0.44 * height)
        top = line.center().y() - thickness
        for share, colour in ((outcome.target, colours.blue), (outcome.rule, colours.vermilion)):
            length = (track.width() - 3 * unit) * max(0.0, share) / most
            canvas.block(QRectF(track.left(), top + 0.5, max(1.0, length), thickness - 1), colour)
            figure = QRectF(track.left() + length + 0.25 * unit, top, 2.9 * unit, thickness)
            canvas.text(figure, chance(share), SMALL * size)
            top += thickness


def paint_comparison(canvas: Canvas, rect: QRectF, comparison: Comparison, pointed: str = "") -> None:
    """`pointed` is the name of a rule whose row stands out. The worst place is left out where it has no room."""
    unit = canvas.unit
    table_height = _HEADING + len(comparison.rows) * _ROW
    place = None
    if comparison.worst and rect.width() >= (_TABLE_WIDTH + _GAP + _PLACE_WIDTH) * unit:
        share = _PLACE_WIDTH / (_TABLE_WIDTH + _GAP + _PLACE_WIDTH)
        rect, _, place = columns(rect, 0, _GAP * unit, share * rect.width())
    elif comparison.worst and rect.height() >= (table_height + _PLACE_HEIGHT) * unit:
        rect, place = rows(rect, 0, _PLACE_HEIGHT * unit)
    room = min(rect.width() / _TABLE_WIDTH, rect.height() / table_height)
    size = max(1.0, min(_LARGEST_TYPE, room / unit))
    _paint_table(canvas, rect, comparison, pointed, size)
    if place and (worst := comparison.worst):
        label = next((row.label for row in comparison.rows if row.name == worst.rule), worst.rule)
        _paint_place(canvas, place, worst, one_line(label), size)
