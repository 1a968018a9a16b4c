"""The run as a CPU simulator would draw it: a row for each token, and time going across."""

from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF

from app.analysis.labels import visible
from app.analysis.scene import Scene
from app.trace.cursor import Frame
from app.trace.rounds import Fate, TokenRef
from widgets.drawing.canvas import CENTRE, RIGHT, Canvas
from widgets.drawing.layout import columns, rows
from widgets.views.view import View

_TERMS = (
    ("predicted", "drafted", Fate.DRAFTED),
    ("executed", "verified", Fate.PLAIN),
    ("retired", "accepted", Fate.ACCEPTED),
    ("flushed", "rejected", Fate.REJECTED),
    ("flushed", "discarded", Fate.DISCARDED),
    ("retired", "correction", Fate.CORRECTION),
    ("retired", "bonus", Fate.BONUS),
)
_ROW_HEIGHT, _SMALLEST_ROW = 1.35, 1.3
_MAX_ROUNDS = 3


class _Row(NamedTuple):
    ref: TokenRef
    token: int
    stages: list[tuple[str, Fate] | None]


def _rows_of(frame: Frame, index: int) -> list[_Row]:
    round_, result = frame.round_at(index), []
    for slot in range(frame.shown_guesses if index == frame.round_index else len(round_.guesses)):
        fate = round_.guess_fate(slot)
        stages: list[tuple[str, Fate] | None] = [("predicted", Fate.DRAFTED)]
        stages += [("executed", Fate.PLAIN)] if round_.verified else []
        stages += [("retired" if fate is Fate.ACCEPTED else "flushed", fate)] if round_.judged else []
        result.append(_Row(TokenRef(index, "guess", slot), round_.guesses[slot].token, stages))
    if round_.judged and round_.judged.choice:
        own = [None, ("executed", Fate.PLAIN), ("retired", round_.output_fate(round_.final_row))]
        result.append(_Row(TokenRef(index, "output", round_.final_row), round_.judged.choice.token, own))
    return result


def _paint_terms(canvas: Canvas, rect: QRectF) -> None:
    height = min(1.55 * canvas.unit, rect.height() / (len(_TERMS) + 1))
    heading, *lines = rows(rect, *[height] * (len(_TERMS) + 1))
    size = min(0.9, height / canvas.unit * 0.75)
    for cell, text in zip(columns(heading, rect.width() / 2, 0), ("a CPU says", "we say"), strict=True):
        canvas.text(cell, text, size, canvas.colours.muted, CENTRE)
    for line, (theirs, ours, fate) in zip(lines, _TERMS, strict=True):
        left, right = columns(line, rect.width() / 2, 0)
        canvas.chip(left.adjusted(0, 1.5, 0, -1.5), theirs, fate, size, mono=False)
        canvas.text(right, ours, size, align=CENTRE)


def paint_pipeline(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    frame, unit = scene.frame, canvas.unit
    chart, _, terms = columns(rect, 0, 1.2 * unit, 10.5 * unit)
    _paint_terms(canvas, terms)
    if frame.round is None:
        canvas.hint(chart, "The pipeline fills from the first round on.")
        return
    heading, body = rows(chart, 1.3 * unit, 0)
    first, lines = frame.round_index, _rows_of(frame, frame.round_index)
    rounds = max(1, min(_MAX_ROUNDS, int((chart.width() - 7 * unit) / (14.5 * unit))))
    reserved = len(frame.round.guesses) + 1 - len(lines)  # so that rows don't jump as the round goes on
    while first > 0 and frame.round_index - first + 1 < rounds:
        earlier = _rows_of(frame, first - 1)
        room = int(body.height() / (_SMALLEST_ROW * unit)) - reserved - len(lines)
        if room < 2:
            break
        first, lines = first - 1, earlier[-room:] + lines
    height = min(_ROW_HEIGHT * 1.3 * unit, body.height() / max(1, len(lines) + reserved))
    left, stage = chart.left() + 7 * unit, (chart.width() - 7 * unit) / (3 * rounds)
    size = min(1.0, height / unit * 0.75)
    for offset in range(frame.round_index - first + 1):
        x = left + 3 * offset * stage
        canvas.line(QPointF(x - 2, heading.top()), QPointF(x - 2, chart.bottom()), canvas.colours.line)
        canvas.text(
            QRectF(x + 4, heading.top(), 3 * stage, heading.height()),
            f"round {first + offset + 1}  →",
            0.9,
            canvas.colours.muted,
        )
    for number, line in enumerate(lines):
        top = body.top() + number * height
        label = QRectF(chart.left(), top, 6.5 * unit, height - 2)
        canvas.text(label, visible(frame.trace.pieces[line.token]), size, align=RIGHT, mono=True)
        canvas.mark(label, line.ref, scene.selection)
        for index, state in enumerate(line.stages):
            if state:
                cell = QRectF(left + (3 * (line.ref.round - first) + index) * stage, top, stage - 4, height - 2.5)
                canvas.chip(cell, state[0], state[1], size, mono=False)
                canvas.targets.append((cell, line.ref))


VIEWS = [
    View(
        name="pipeline",
        title="Pipeline",
        help="The rounds as a CPU simulator draws them.",
        order=80,
        new_painter=lambda: paint_pipeline,
    )
]
