"""The inspector: why one token was kept or dropped, over both models' odds at its position."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QRectF, Qt

from draftscope.app.analysis.contrast import visible_apart
from draftscope.app.analysis.explanation import Explanation, TokenOdds, decisive_token, explain
from draftscope.app.analysis.labels import chance, probability, visible
from draftscope.app.analysis.scene import Scene
from draftscope.app.trace.events import UNKNOWN_TOKEN
from draftscope.app.trace.rounds import Fate
from draftscope.widgets.drawing.canvas import CENTRE, LEFT, Canvas
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.scaling import enlarged
from draftscope.widgets.views.view import Button, View

EXACT = "exact-figures"

_TOP_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignTop


class _Column(NamedTuple):
    title: str
    symbol: str
    colour: str  # its name in the palette
    tip: str
    read: Callable[[TokenOdds], float | None]


_COLUMNS = (
    _Column("target", "p", "blue", "p: the target's odds for each token here.", lambda row: row.p),
    _Column("drafter", "q", "purple", "q: the drafter's odds for each token here.", lambda row: row.q),
    _Column(
        "redraw",
        "residual",
        "amber",
        "The residual: the odds by which the correction is drawn. A dash is a figure that the trace doesn't keep.",
        lambda row: row.residual,
    ),
)


def inspected(scene: Scene) -> Explanation | None:
    ref = scene.selection or decisive_token(scene.frame)
    return explain(scene.frame, ref) if ref else None


def _is_exact(scene: Scene) -> bool:
    return bool(scene.number(EXACT, 0))


def _labels(scene: Scene, found: Explanation) -> list[str]:
    return visible_apart(scene.frame.trace.pieces, [row.token for row in found.candidates])


def describe_inspection(scene: Scene) -> str:
    """The same in words, for screen readers."""
    found = inspected(scene)
    if found is None:
        return ""
    chances = [
        f"{label}: "
        + ", ".join(
            f"{each.symbol} = {probability(value)}" for each in _COLUMNS if (value := each.read(row)) is not None
        )
        for label, row in zip(_labels(scene, found), found.candidates, strict=True)
    ]
    return "\n".join(filter(None, [found.fate.value, *chances, found.rule, found.exact]))


def _bar(canvas: Canvas, rect: QRectF, value: float | None, colour: str, exact: bool) -> None:
    rect = rect.adjusted(2, rect.height() * 0.08, -2, -rect.height() * 0.08)
    if value is None:
        canvas.text(rect, "–", 0.9, canvas.colours.muted, CENTRE)
        return
    canvas.box(rect, canvas.tint(canvas.colours.muted, 0.08))
    canvas.box(QRectF(rect.left(), rect.top(), rect.width() * value, rect.height()), canvas.tint(colour, 0.45))
    canvas.text(rect.adjusted(0.25 * canvas.unit, 0, 0, 0), probability(value) if exact else chance(value), 0.9)


def _paint_table(canvas: Canvas, rect: QRectF, scene: Scene, found: Explanation) -> None:
    unit = canvas.unit
    exact = _is_exact(scene)
    labels = _labels(scene, found)
    shown = [each for each in _COLUMNS if any(each.read(row) is not None for row in found.candidates)]
    longest = max(canvas.width(label, 0.9, True, True) for label in labels) + 0.7 * unit
    width = max(3.9 * unit, (rect.width() - max(longest, 4 * unit)) / max(1, len(shown)))
    line = min(2.3 * unit, (rect.height() - 1.4 * unit) / len(labels))
    head, *body = rows(rect, 1.4 * unit, *[line] * len(labels))
    for column, cell in zip(shown, columns(head, 0, *[width] * len(shown))[1:], strict=True):
        title = column.symbol if exact else column.title
        canvas.text(cell, title, 0.9, getattr(canvas.colours, column.colour), CENTRE, bold=True)
        canvas.tips.append((cell, column.tip))
    for row, label, area in zip(found.candidates, labels, body, strict=True):
        name, *cells = columns(area, 0, *[width] * len(shown))
        fate = found.fate if row.token == found.token else Fate.CORRECTION if row.token == found.correction else None
        colour = None if fate is None or fate is Fate.PLAIN else canvas.colours.of(fate)
        canvas.text(
            name, label, 0.9, colour, bold=fate is not None, mono=canvas.width(label, 0.9, True, True) < name.width()
        )
        canvas.tips.append((name, label))
        for column, cell in zip(shown, cells, strict=True):
            _bar(canvas, cell, column.read(row), getattr(canvas.colours, column.colour), exact)


def _paint_title(canvas: Canvas, rect: QRectF, scene: Scene, found: Explanation) -> None:
    unit = canvas.unit
    label = "  " if found.token == UNKNOWN_TOKEN else visible(scene.frame.trace.pieces.get(found.token, b""))
    role = "the target's" if found.fate is Fate.PLAIN else found.fate.value
    room = rect.width() - canvas.width(role, 1.1, bold=True) - 0.8 * unit
    chip, _, name = columns(rect, min(canvas.width(label, 1.15, mono=True) + 1.2 * unit, room), 0.6 * unit, 0)
    canvas.chip(chip, label, found.fate, 1.15)
    canvas.text(name, role, 1.1, canvas.colours.of(found.fate), bold=True)


def paint_inspector(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    found = inspected(scene)
    if found is None:
        canvas.hint(rect, "Click any token to see why it was kept or dropped.")
        return
    sentence = found.exact if _is_exact(scene) and found.exact else found.rule
    wide = rect.width() > 1.9 * rect.height()
    with enlarged(canvas, rect, *((44, 12) if wide else (20, 19))):
        unit = canvas.unit
        if wide and found.candidates:
            words, _, table = columns(rect, 0.4 * rect.width(), 1.5 * unit, 0)
            title, _, rule = rows(words, 2.2 * unit, 0.8 * unit, 0)
            canvas.paragraph(rule, sentence, 1.2, align=_TOP_LEFT)
        else:
            least = (1.4 + 1.3 * len(found.candidates)) * unit if found.candidates else 0
            height = min(canvas.paragraph_height(sentence, rect.width()) + unit, rect.height() - 1.9 * unit - least)
            title, rule, table = rows(rect, 1.9 * unit, max(1.0, height), 0)
            canvas.paragraph(rule, sentence, align=LEFT)
        _paint_title(canvas, title, scene, found)
        if found.candidates:
            _paint_table(canvas, table, scene, found)


VIEWS = [
    View(
        name="inspector",
        title="Inspector",
        help="Why one token was kept or dropped.",
        place="side",
        new_painter=lambda: paint_inspector,
        caption=None,
        describe=describe_inspection,
        controls=(
            Button(
                name=EXACT,
                label="Exact figures",
                help="Switches between everyday words and the rule's own figures: p, q, the draw and the margin.",
                press=lambda scene: {EXACT: float(not _is_exact(scene))},
                shown=lambda scene: "probabilities" not in scene.frame.trace.header.lacks,
            ),
        ),
    )
]
