"""The pieces that every diagnosis has: the speed-up, its time beside plain decoding's, and a gauge of break-even."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF

from draftscope.app.analysis import diagnosis
from draftscope.app.analysis.diagnosis import Part, duration
from draftscope.app.analysis.labels import counted
from draftscope.widgets.drawing.canvas import CENTRE, Canvas
from draftscope.widgets.drawing.lanes import first_fitting
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.xy_plot import SMALL, swatch, swatch_width

_NOTE_HEIGHT = 1.3  # in type sizes

_MEANINGS = {
    diagnosis.PASSES: "One plain pass of the target for each round: what even free guesses would need.",
    diagnosis.DRAFTING: "The drafter's time for the guesses that were accepted.",
    diagnosis.BLOCKS: "The drafter's one pass a round, which takes as long however many guesses are used.",
    diagnosis.WIDENING: "What the passes took beyond plain ones, for the guesses that were accepted.",
    diagnosis.ACCEPTED_GUESSES: "Drafting and verifying the guesses that were accepted.",
    diagnosis.REJECTED_GUESSES: "Drafting and verifying the rejected guesses, and those thrown away after them.",
    diagnosis.OVERHEAD: "Judging the guesses, committing the tokens and rolling back.",
    diagnosis.GUESSING: "What the rounds took beyond plain passes: drafting and verifying all of their guesses.",
    diagnosis.WHOLE_TIME: "The server doesn't tell what it was spent on.",
}


def _colour(canvas: Canvas, part: str) -> str:
    colours = canvas.colours
    return {
        diagnosis.PASSES: colours.blue,
        diagnosis.WIDENING: colours.green,
        diagnosis.REJECTED_GUESSES: colours.vermilion,
        diagnosis.OVERHEAD: colours.amber,
    }.get(part, colours.purple)


def _paint_passes(canvas: Canvas, bar: QRectF, count: int, note: str) -> None:
    """Notches a bar into its passes, where they are wide enough to see, and counts them."""
    pitch = bar.width() / count
    notch = max(0.0, (bar.height() - 1.2 * canvas.unit) / 2)
    for index in range(1, count if pitch >= 4 else 0):
        for top in (bar.top(), bar.bottom() - notch):
            canvas.block(QRectF(round(bar.left() + index * pitch), top, 1, notch), canvas.colours.panel)
    passes = counted(count, "pass", "passes")
    labels = (f"{passes}, {note}", passes, f"{count:,}")
    label = first_fitting(canvas, labels, bar.width() - 4, 0.95)
    canvas.text(bar, label, 0.95, align=CENTRE)


def account_rows(rect: QRectF, unit: float, cells: dict[Part, QRectF], notes: int) -> list[QRectF]:
    """The places of the speed-up, the times, their key, the gauge and the notes."""
    key_height = max(cell.bottom() for cell in cells.values())
    notes_height = _NOTE_HEIGHT * unit * notes
    spare = max(0.0, rect.height() - key_height - notes_height - 4.9 * unit)
    title, times, _, key, _, gauge, below = rows(
        rect, 1.8 * unit + 0.08 * spare, 0.56 * spare, 0.04 * spare, key_height, 0.1 * spare, 0, notes_height
    )
    return [title, times, key, gauge, below]


def paint_speed_up(canvas: Canvas, rect: QRectF, speed_up: float, captions: Sequence[str]) -> None:
    figure = f"×{speed_up:.2f}"
    size = min(2.2, rect.height() / canvas.unit * 0.68)
    number, words = columns(rect, canvas.width(figure, size, bold=True) + 0.5 * canvas.unit, 0)
    colour = canvas.colours.green if round(speed_up, 2) >= 1 else canvas.colours.vermilion
    canvas.text(number, figure, size, colour, bold=True)
    canvas.text(words, first_fitting(canvas, captions, words.width(), 1.0))


def paint_times(canvas: Canvas, rect: QRectF, plain_s: float, parts: Sequence[Part], tokens: int, rounds: int) -> None:
    unit = canvas.unit
    own_s = sum(part.seconds for part in parts)
    scale = (rect.width() - 9 * unit) / max(plain_s, own_s)
    plain, ours = (row.adjusted(0, 0.12 * unit, 0, -0.12 * unit) for row in rows(rect, rect.height() / 2, 0))
    left = rect.left() + 4.6 * unit
    for row, name, seconds in ((plain, "Plain", plain_s), (ours, "This run", own_s)):
        canvas.text(row, name, bold=True)
        canvas.text(row.adjusted(5 * unit + seconds * scale, 0, 0, 0), duration(seconds), bold=True)
    bar = QRectF(left, plain.top(), plain_s * scale, plain.height())
    canvas.block(bar, canvas.tint(canvas.colours.blue, 0.25))
    _paint_passes(canvas, bar, tokens, "one a token")
    for part in parts:
        bar = QRectF(left, ours.top(), part.seconds * scale, ours.height())
        canvas.block(bar, canvas.tint(_colour(canvas, part.name), 0.55))
        if part.name == diagnosis.PASSES:
            _paint_passes(canvas, bar, rounds, "one a round")
        elif len(parts) > 1 and canvas.width(f"{part.percent}%", 0.95) + 0.3 * unit < bar.width():
            canvas.text(bar, f"{part.percent}%", 0.95, align=CENTRE)
        canvas.tips.append((bar, f"{duration(part.seconds)}. {_MEANINGS[part.name]}"))
        left = bar.right()


def key_cells(canvas: Canvas, width: float, parts: Sequence[Part], stressed: Part | None) -> dict[Part, QRectF]:
    """The key's cells, from its own corner, wrapped into lines. Losses too small to see are left out."""
    unit = canvas.unit
    cells = {}
    x = 0.0
    y = 0.0
    for part in parts:
        if not (part.percent or part.name == diagnosis.REJECTED_GUESSES):
            continue
        size = swatch_width(canvas, f"{part.name} {part.percent}%", 0.95, part == stressed)
        if x and x + size > width:
            x, y = 0.0, y + 1.35 * unit
        cells[part] = QRectF(x, y, size, 1.35 * unit)
        x += size + 0.9 * unit
    return cells


def paint_key(canvas: Canvas, rect: QRectF, cells: dict[Part, QRectF], stressed: Part | None) -> None:
    for part, cell in cells.items():
        placed = cell.translated(rect.topLeft())
        fill = canvas.tint(_colour(canvas, part.name), 0.55)
        swatch(canvas, placed, fill, f"{part.name} {part.percent}%", 0.95, part == stressed)
        canvas.tips.append((placed, _MEANINGS[part.name]))


def _paint_centred(canvas: Canvas, row: QRectF, options: Sequence[str], middle: float, size: float, bold: bool) -> None:
    text = first_fitting(canvas, options, row.width() - 2, size, bold)
    width = canvas.width(text, size, bold) + 2
    left = max(row.left(), min(middle - width / 2, row.right() - width))
    canvas.text(QRectF(left, row.top(), width, row.height()), text, size, bold=bold)


def paint_gauge(
    canvas: Canvas, rect: QRectF, own: float, own_words: Sequence[str], even: float, even_words: Sequence[str]
) -> None:
    """Draws a scale from 0 to 1: what loses at this run's costs, what wins, and the run's own place."""
    colours = canvas.colours
    unit = canvas.unit
    above, bar, below = rows(rect, 1.5 * unit, 0, 1.4 * unit)
    x, mark = (bar.left() + share * bar.width() for share in (even, own))
    zones = (
        (QRectF(bar.left(), bar.top(), x - bar.left(), bar.height()), "slower", colours.vermilion),
        (QRectF(x, bar.top(), bar.right() - x, bar.height()), "faster", colours.green),
    )
    for zone, name, colour in zones:
        canvas.block(zone, canvas.tint(colour, 0.25))
        if zone.left() < mark < zone.right():  # the name takes the roomier side of the mark
            (zone.setRight if mark > zone.center().x() else zone.setLeft)(mark)
        label = first_fitting(canvas, (f"{name} than plain", name), zone.width(), 1)
        canvas.text(zone, label, SMALL, align=CENTRE)
    canvas.block(
        QRectF(mark - 0.11 * unit, bar.top() - 0.2 * unit, 0.22 * unit, bar.height() + 0.2 * unit), colours.text
    )
    _paint_centred(canvas, above.translated(0, -0.1 * unit), own_words, mark, 1.0, True)
    _paint_centred(canvas, below, even_words, x, SMALL, False)


def paint_notes(canvas: Canvas, rect: QRectF, notes: Sequence[Sequence[str]]) -> None:
    """Writes a line for each, in the longest of its wordings that fits."""
    for row, wordings in zip(rows(rect, *[_NOTE_HEIGHT * canvas.unit] * len(notes)), notes, strict=True):
        canvas.text(row, first_fitting(canvas, wordings, row.width(), SMALL), SMALL, canvas.colours.muted)
