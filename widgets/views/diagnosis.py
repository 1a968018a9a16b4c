"""Why this speed: the time split, the main loss and the setting to change."""

from PySide6.QtCore import QRectF, Qt

from app.analysis.diagnosis import CAVEAT, diagnose
from app.analysis.labels import percent
from app.analysis.scene import Scene
from widgets.drawing.canvas import Canvas
from widgets.drawing.layout import columns, rows
from widgets.views.view import View


def paint_diagnosis(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    found, colours, unit = diagnose(scene.frame), canvas.colours, canvas.unit
    if found is None:
        canvas.hint(rect, "This needs a round with guesses, and a measured plain speed.")
        return
    bar, key, words, caveat = rows(rect, 1.2 * unit, 1.8 * unit, 0, 1.2 * unit)
    parts = (
        ("useful", found.useful_s, colours.blue),
        ("wasted guesses", found.wasted_s, colours.vermilion),
        ("overhead", found.overhead_s, colours.amber),
    )
    total = sum(seconds for _, seconds, _ in parts)
    labels = [f"{name} {percent(seconds / total)}" for name, seconds, _ in parts]
    spans = columns(bar, *(max(1.0, bar.width() * seconds / total) for _, seconds, _ in parts))
    cells = columns(key, *(canvas.width(label, 0.95, bold=True) + unit for label in labels))
    for span, cell, label, (_, _, colour) in zip(spans, cells, labels, parts, strict=True):
        canvas.block(span, colour)
        canvas.text(cell, label, 0.95, colour, bold=True)
    break_even = (
        "No hit rate would pay at these costs"
        if found.break_even is None
        else f"It breaks even at {percent(found.break_even)}"
    )
    canvas.paragraph(
        words,
        f"Main loss: {found.main_loss}.\nThe hit rate is {percent(scene.frame.totals.hit_rate)}. {break_even}, "
        f"and perfect guesses would give ×{found.ceiling:.1f}.\n{found.advice}",
        align=Qt.AlignmentFlag.AlignTop,
    )
    canvas.paragraph(caveat, CAVEAT, 0.9, colours.muted)


VIEWS = [
    View(
        name="why",
        title="Why this speed?",
        help="Where the time went, and what to change.",
        order=70,
        needs=("times", "guesses"),
        new_painter=lambda: paint_diagnosis,
        caption=None,
    )
]
