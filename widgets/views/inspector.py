"""The inspector: p beside q, and the rule with one position's own numbers."""

from PySide6.QtCore import QRectF, Qt

from app.analysis.explanation import Explanation, decisive_token, explain
from app.analysis.labels import probability, visible
from app.analysis.scene import Scene
from app.trace.rounds import Fate
from widgets.drawing.canvas import CENTRE, Canvas
from widgets.drawing.layout import columns, rows
from widgets.views.view import View

_RESIDUAL_ROWS = 3


def inspected(scene: Scene) -> Explanation | None:
    ref = scene.selection or decisive_token(scene.frame)
    return explain(scene.frame, ref) if ref else None


def describe_inspection(scene: Scene) -> str:
    """The same in words, for screen readers."""
    found = inspected(scene)
    if found is None:
        return ""
    chances = [
        f"{visible(scene.frame.trace.pieces.get(row.token, b''))}: "
        + ", ".join(
            f"{name} = {probability(value)}" for name, value in (("p", row.p), ("q", row.q)) if value is not None
        )
        for row in found.candidates
    ]
    return "\n".join([found.fate.value, *chances, found.rule])


def _bar(canvas: Canvas, rect: QRectF, value: float | None, colour: str) -> None:
    rect = rect.adjusted(2, 1.5, -2, -1.5)
    if value is None:
        canvas.text(rect, "–", 0.9, canvas.colours.muted, CENTRE)
        return
    canvas.box(rect, canvas.tint(canvas.colours.muted, 0.08))
    canvas.box(QRectF(rect.left(), rect.top(), rect.width() * value, rect.height()), canvas.tint(colour, 0.45))
    canvas.text(rect.adjusted(4, 0, 0, 0), probability(value), min(0.95, rect.height() / canvas.unit * 0.9))


def paint_inspector(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    found, unit, colours = inspected(scene), canvas.unit, canvas.colours
    if found is None:
        canvas.hint(rect, "Click any token to see why it was kept or dropped.")
        return
    pieces = scene.frame.trace.pieces
    residual = list(zip(found.residual.tokens, found.residual.probabilities, strict=True)) if found.residual else []
    residual = residual[:_RESIDUAL_ROWS] + [row for row in residual[_RESIDUAL_ROWS:] if row[0] == found.token]
    lines = len(found.candidates) + bool(found.candidates) + len(residual) + bool(residual)
    words = min(canvas.paragraph_height(found.rule, rect.width()), rect.height() * 0.4) + 0.8 * unit
    line = min(1.6 * unit, (rect.height() - 1.9 * unit - words) / max(1, lines))
    title, rule, *table = rows(rect, 1.9 * unit, words, *[line] * lines)

    label = visible(pieces.get(found.token, b""))
    chip, _, name = columns(
        title, min(canvas.width(label, 1.15, mono=True) + 1.2 * unit, rect.width() * 0.55), 0.6 * unit, 0
    )
    canvas.chip(chip, label, found.fate, 1.15)
    canvas.text(
        name, "the target's" if found.fate is Fate.PLAIN else found.fate.value, 1.1, colours.of(found.fate), bold=True
    )
    canvas.paragraph(rule, found.rule, align=Qt.AlignmentFlag.AlignVCenter)

    def cells(token: int | None) -> list[QRectF]:
        text, p, q = columns(table.pop(0), 0, rect.width() * 0.31, rect.width() * 0.31)
        if token is not None:
            canvas.text(
                text,
                visible(pieces.get(token, b"")),
                min(0.95, line / unit * 0.8),
                bold=token == found.token,
                mono=True,
            )
        return [text, p, q]

    if found.candidates:
        _, p_cell, q_cell = cells(None)
        canvas.text(p_cell, "p, target", 0.9, colours.blue, CENTRE, bold=True)
        canvas.text(q_cell, "q, drafter", 0.9, colours.purple, CENTRE, bold=True)
    for candidate in found.candidates:
        _, p_cell, q_cell = cells(candidate.token)
        _bar(canvas, p_cell, candidate.p, colours.blue)
        _bar(canvas, q_cell, candidate.q, colours.purple)
    if residual:
        canvas.text(table.pop(0), "residual, for the correction", 0.9, colours.amber, bold=True)
    for token, chance in residual:
        _, p_cell, q_cell = cells(token)
        _bar(canvas, p_cell.united(q_cell), chance, colours.amber)


VIEWS = [
    View(
        name="inspector",
        title="Inspector",
        help="Why one token was kept or dropped.",
        place="side",
        new_painter=lambda: paint_inspector,
        caption=None,
        describe=describe_inspection,
    )
]
