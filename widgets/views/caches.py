"""Each model's cache as a strip that grows, and is cut back on rollback."""

from PySide6.QtCore import QRectF

from app.analysis.scene import Scene
from app.drafters.registry import kind_named
from app.trace.rounds import Fate
from widgets.drawing.canvas import RIGHT, Canvas
from widgets.drawing.layout import columns, rows
from widgets.views.view import View

_CELLS, _PAGE = 48, 16


def _paint_strip(canvas: Canvas, rect: QRectF, name: str, first: int, settled: int, length: int, peak: int) -> None:
    label, _, strip, note = columns(rect, 5.5 * canvas.unit, 0.5 * canvas.unit, 0, 9.5 * canvas.unit)
    canvas.text(label, name, 0.95, align=RIGHT)
    cells = max(_CELLS, peak - first)
    width = strip.width() / cells
    for entry in range(first, first + cells):
        box = QRectF(strip.left() + (entry - first) * width, strip.top(), width - 2, strip.height())
        if entry < min(settled, length):
            canvas.box(box, canvas.tint(canvas.colours.blue, 0.45))
        elif entry < peak:
            canvas.chip_shape(box, Fate.DRAFTED if entry < length else Fate.REJECTED)
        else:
            canvas.box(box, canvas.tint(canvas.colours.muted, 0.06))
    cut = f", {peak - length} cut" if peak > length else ""
    canvas.text(note.adjusted(8, 0, 0, 0), f"{length:,} entries{cut}", 0.95, bold=True)


def paint_caches(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    frame, unit = scene.frame, canvas.unit
    now = frame.caches
    peak = frame.round.verified.caches if frame.round and frame.round.verified else now
    committed = len(frame.trace.header.prompt_ids) + frame.token_count
    first = max(0, (committed - _CELLS // 3) // _PAGE * _PAGE)
    height = min(2.4 * unit, (rect.height() - 2.6 * unit) / 2)
    rect = rect.adjusted(0, (rect.height() - 2 * height - 2.6 * unit) / 2, 0, 0)
    caption, _, target, _, drafter = rows(rect, 1.5 * unit, 0.5 * unit, height, 0.5 * unit, height)
    key = f"An entry for each token, from {first + 1:,} on. Solid: committed. Dashed: a guess. Struck: rolled back."
    canvas.text(caption, key, 0.95, canvas.colours.muted)
    _paint_strip(canvas, target, "target", first, committed, now.target, peak.target)
    kind = frame.trace.header.settings.drafter
    if now.drafter is None:
        canvas.hint(drafter, "The drafter has no cache." if frame.token_count else "")
    else:
        # An MTP head's entry pairs a state with the next token, so it has one fewer.
        settled = committed - (kind_named(kind).reads == "hidden states")
        _paint_strip(canvas, drafter, kind_named(kind).noun, first, settled, now.drafter, peak.drafter or 0)


VIEWS = [
    View(
        name="caches",
        title="Caches",
        help="Each model's cache, growing and cut back.",
        order=84,
        needs=("caches",),
        new_painter=lambda: paint_caches,
    )
]
