"""A round's guesses as a tree, and the mask that lets one pass check them all."""

from itertools import pairwise

from PySide6.QtCore import QPointF, QRectF

from app.analysis.labels import milliseconds, visible
from app.analysis.scene import Scene
from app.drafters.registry import kind_named
from app.trace.rounds import Fate, Round, TokenRef
from widgets.drawing.canvas import CENTRE, RIGHT, Canvas
from widgets.drawing.layout import columns, rows


def _lanes(round_: Round) -> dict[int, int]:
    """A node stays in its parent's lane if it is the first child, and otherwise opens a new one."""
    lanes = {-1: 0}

    def visit(parent: int) -> None:
        children = [slot for slot, guess in enumerate(round_.guesses) if guess.parent == parent]
        for child in children:
            lanes[child] = lanes[parent] if child == children[0] else max(lanes.values()) + 1
            visit(child)

    visit(-1)
    return lanes


def _paint_mask(canvas: Canvas, rect: QRectF, round_: Round, labels: list[str]) -> None:
    cell = rect.height() / len(labels)
    left = rect.right() - rect.height()
    for row, label in enumerate(labels):
        top, sees = rect.top() + row * cell, {0, *(slot + 1 for slot in round_.lineage(row - 1))}
        canvas.text(
            QRectF(rect.left(), top, left - rect.left() - 4, cell),
            label,
            min(0.9, cell / canvas.unit),
            align=RIGHT,
            mono=True,
        )
        for column in range(len(labels)):
            colour = canvas.colours.blue if column in sees else canvas.tint(canvas.colours.muted, 0.12)
            canvas.block(QRectF(left + column * cell, top, cell - 1, cell - 1), colour)


def paint_tree(canvas: Canvas, rect: QRectF, scene: Scene, round_: Round) -> None:
    frame, trace, unit = scene.frame, scene.frame.trace, canvas.unit
    before = trace.totals[frame.round_index].emitted
    labels = [
        visible(trace.pieces[token]) for token in (trace.tokens[before], *(guess.token for guess in round_.guesses))
    ]
    costs = f"{kind_named(round_.drafted.drafter).noun}: {milliseconds(round_.drafted.seconds)}"
    if round_.verified:
        costs += f"   ·   one target pass over all {len(labels)}: {milliseconds(round_.verified.seconds)}"
    canvas.text(
        QRectF(rect.left() + 6.5 * unit, rect.top() - 1.8 * unit, rect.width() - 24 * unit, 1.5 * unit),
        costs,
        0.9,
        canvas.colours.muted,
    )
    if scene.show_mask:
        rect, side = columns(rect, 0, min(rect.width() / 2, rect.height() + 5 * unit))
        mask, caption = rows(side, 0, 1.2 * unit)
        _paint_mask(canvas, mask, round_, labels)
        canvas.text(caption, "mask: what each token sees", 0.85, canvas.colours.muted, RIGHT)

    lanes, depths = _lanes(round_), [0, *round_.depths]
    width = rect.width() / (max(depths) + 2)
    height = min(2.4 * unit, rect.height() / (max(lanes.values()) + 1))
    top, size = rect.center().y() - height * (max(lanes.values()) + 1) / 2, min(1.2, 0.72 * height / unit)

    def cell(depth: int, lane: int) -> QRectF:
        return QRectF(rect.left() + depth * width, top + lane * height, width - unit, height - max(2, height * 0.12))

    def node(box: QRectF, parent: QRectF | None, label: str, fate: Fate, ref: TokenRef) -> None:
        if parent is not None:
            kept = fate in (Fate.ACCEPTED, Fate.CORRECTION, Fate.BONUS)
            corner = QPointF(parent.right() + unit / 2, parent.center().y())
            points = [
                corner - QPointF(unit / 2, 0),
                corner,
                QPointF(corner.x(), box.center().y()),
                QPointF(box.left(), box.center().y()),
            ]
            for start, end in pairwise(points):
                canvas.line(
                    start,
                    end,
                    canvas.colours.blue if kept else canvas.tint(canvas.colours.muted, 0.5),
                    0.16 if kept else 0.07,
                )
        canvas.chip(box, label, fate, size)
        canvas.mark(box, ref, scene.selection)

    boxes = [cell(depth, lanes[row - 1]) for row, depth in enumerate(depths)]
    node(boxes[0], None, labels[0], Fate.PLAIN, trace.locate(before))
    for slot in sorted(range(frame.shown_guesses), key=lambda slot: slot in round_.path):
        ref = TokenRef(frame.round_index, "guess", slot)
        node(boxes[slot + 1], boxes[round_.guesses[slot].parent + 1], labels[slot + 1], round_.guess_fate(slot), ref)
    if round_.judged and round_.judged.choice:
        row, fate = round_.final_row, round_.output_fate(round_.final_row)
        # A correction has no place in the tree, whose guesses at that depth were all wrong.
        box = cell(max(depths) + 1, lanes[row - 1])
        label, ref = visible(trace.pieces[round_.judged.choice.token]), TokenRef(frame.round_index, "output", row)
        node(box, boxes[row] if depths[row] == max(depths) else None, label, fate, ref)
        below = box.translated(0, height if lanes[row - 1] < max(lanes.values()) or not lanes[row - 1] else -height)
        canvas.text(below, "" if fate is Fate.PLAIN else fate.value, 0.9, canvas.colours.of(fate), CENTRE, bold=True)
