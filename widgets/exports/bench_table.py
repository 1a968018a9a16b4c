"""The benchmark's table as a picture."""

from collections.abc import Sequence
from statistics import fmean

from PySide6.QtCore import QRectF

from draftscope.app.analysis.labels import counted, percent
from draftscope.app.exports.titles import one_line
from draftscope.app.results import BenchRow
from draftscope.widgets.drawing.canvas import LEFT, RIGHT, Canvas
from draftscope.widgets.drawing.layout import columns, rows

BENCH_ROW_HEIGHT = 1.7  # in type sizes
MAX_BENCH_ROWS = 40

_BENCH_COLUMNS = {
    "kind": 6.5,
    "prompt": 0,
    "plain tokens/s": 9.5,
    "speculative": 9.5,
    "speed-up": 9.5,
    "accepted": 5.5,
    "same": 5,
}


def paint_bench(canvas: Canvas, rect: QRectF, results: Sequence[BenchRow]) -> None:
    if not results:
        canvas.hint(rect, "The benchmark has no rows yet.")
        return
    colours = canvas.colours
    shown = results[:MAX_BENCH_ROWS]
    table, footer = rows(rect, 0, 2.6 * canvas.unit)
    height = min(3 * canvas.unit, table.height() / (len(shown) + 1))
    widths = [width * canvas.unit for width in _BENCH_COLUMNS.values()]
    for line, row in zip(rows(table, *[height] * (len(shown) + 1)), [None, *shown], strict=True):
        texts = list(_BENCH_COLUMNS)
        inks = [colours.muted] * len(_BENCH_COLUMNS)
        if row:
            spreads = [text for text, _ in row.spreads("–")]
            texts = [
                one_line(row.kind),
                one_line(row.prompt[:200]),
                *spreads,
                percent(row.acceptance_rate),
                row.verdict,
            ]
            inks = [colours.text] * len(texts)
            inks[4] = colours.blue if row.speed_up >= 1 else colours.vermilion
            inks[6] = colours.vermilion if row.same_output is False else colours.text
        for place, cell in enumerate(columns(line, *widths)):
            cell.setRight(cell.right() - 0.4 * canvas.unit)
            canvas.text(cell, texts[place], 1.0, inks[place], LEFT if place < 2 else RIGHT, bold=place == 4)
        canvas.block(QRectF(line.left(), round(line.bottom()), line.width(), 1), colours.line)
    mean = fmean(row.speed_up for row in results)
    summary = f"The mean speed-up over {counted(len(results), 'prompt')} is {mean:.2f}."
    summary += " Cells give the median and the range."
    if len(shown) < len(results):
        summary += f" The first {len(shown)} rows are shown; the CSV has all."
    canvas.paragraph(footer, summary, 1.1)
