"""The run as a CPU simulator would draw it: a row for each token, and time going across."""

from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF

from draftscope.app.analysis.labels import counted
from draftscope.app.analysis.lanes import token_label
from draftscope.app.analysis.scene import Scene
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.rounds import Fate, TokenRef
from draftscope.widgets.drawing.canvas import CENTRE, RIGHT, Canvas
from draftscope.widgets.drawing.lanes import SMALLEST_TYPE, centred, fitting_size
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.views.view import View

_TERMS = (
    ("predicted", "drafted", Fate.DRAFTED),
    ("executed", "verified", Fate.PLAIN),
    ("retired", "accepted", Fate.ACCEPTED),
    ("flushed", "rejected", Fate.REJECTED),
    ("flushed", "discarded", Fate.DISCARDED),
    ("retired", "correction", Fate.CORRECTION),
    ("retired", "bonus", Fate.BONUS),
)
_LOWEST_ROW = 1.4  # in type sizes
_NARROWEST_STAGE = 4.4  # in type sizes


class _Row(NamedTuple):
    ref: TokenRef
    token: int
    stages: list[tuple[str, Fate] | None]


def _rows_of(frame: Frame, index: int) -> list[_Row]:
    round_ = frame.round_at(index)
    result = []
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
    height = min(2.6 * canvas.unit, rect.height() / (len(_TERMS) + 1))
    heading, *lines = rows(rect, *[height] * (len(_TERMS) + 1))
    for cell, text in zip(columns(heading, rect.width() / 2, 0), ("a CPU says", "we say"), strict=True):
        canvas.text(cell, text, 0.92, canvas.colours.muted, CENTRE)
    for line, (theirs, ours, fate) in zip(lines, _TERMS, strict=True):
        left, right = columns(line, rect.width() / 2, 0)
        canvas.chip(left.adjusted(0, height * 0.1, 0, -height * 0.1), theirs, fate, 0.92, mono=False)
        canvas.text(right, ours, 0.92, align=CENTRE)


def _window(frame: Frame, room: int, most_rounds: int) -> tuple[list[_Row | None], int]:
    """The rows on show, with a place kept for each that the round has yet to add, and how many didn't fit."""
    whole = frame.trace.rounds[frame.round_index]
    lines: list[_Row | None] = [*_rows_of(frame, frame.round_index)]
    lines += [None] * (len(whole.guesses) + 1 - len(lines))
    if len(lines) > room:
        start = max(0, min(whole.final_row + 2, len(lines) - 1) - (room - 1))
        return [*lines[start : start + room - 1], lines[-1]], len(lines) - room
    for index in range(frame.round_index - 1, max(-1, frame.round_index - most_rounds), -1):
        if room - len(lines) < 2:
            break
        lines = [*_rows_of(frame, index)[len(lines) - room :], *lines]
    return lines, 0


def paint_pipeline(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    frame = scene.frame
    unit = canvas.unit
    chart, _, terms = columns(rect, 0, 1.2 * unit, 10.5 * unit)
    _paint_terms(canvas, terms)
    if frame.round is None:
        canvas.hint(chart, "The pipeline fills from the first round on.")
        return
    heading, body = rows(chart, 1.4 * unit, 0)
    most_rounds = max(1, int((chart.width() - 7 * unit) / (3 * _NARROWEST_STAGE * unit)))
    lines, left_out = _window(frame, max(2, int(body.height() / (_LOWEST_ROW * unit))), most_rounds)
    first = lines[0].ref.round if lines[0] else frame.round_index
    height = body.height() / len(lines)
    size = max(SMALLEST_TYPE, min(1.4, height / unit * 0.62))
    rounds = frame.trace.rounds[first : frame.round_index + 1]
    tokens = {token for each in rounds for token in (*(guess.token for guess in each.guesses), *each.emitted)}
    widest = max((token_label(frame.trace, token) for token in tokens), key=len, default="")
    while size > SMALLEST_TYPE and canvas.width(widest, size, mono=True) > 6.5 * unit:
        size = max(SMALLEST_TYPE, size - 0.06)
    gutter = max(7 * unit, canvas.width(widest, size, mono=True) + 0.5 * unit)
    left = chart.left() + gutter
    stage = (chart.width() - gutter) / (3 * len(rounds))
    stage_size = fitting_size(canvas, "predicted", stage - 0.6 * unit, size)
    for number, line in enumerate(lines):
        band = QRectF(chart.left(), body.top() + number * height, chart.width(), height - max(2.5, height * 0.12))
        canvas.block(band, canvas.tint(canvas.colours.muted, 0.04))
        if line is None:
            continue
        label = QRectF(band.left(), band.top(), gutter - 0.5 * unit, band.height())
        canvas.text(label, token_label(frame.trace, line.token), size, align=RIGHT, mono=True)
        canvas.mark(label, line.ref, scene.selection)
        for index, state in enumerate(line.stages):
            if state:
                cell = QRectF(
                    left + (3 * (line.ref.round - first) + index) * stage, band.top(), stage - 4, band.height()
                )
                cell = centred(cell.center(), cell.width(), min(cell.height(), 3 * unit))
                canvas.chip(cell, state[0], state[1], stage_size, mono=False)
                canvas.targets.append((cell, line.ref))
    for offset in range(len(rounds)):
        x = left + 3 * offset * stage
        name = f"round {first + offset + 1:,}  →"
        name += f"   ({counted(left_out, 'guess', 'guesses')} not shown)" if left_out else ""
        canvas.line(QPointF(x - 2, heading.top()), QPointF(x - 2, chart.bottom()), canvas.colours.line)
        canvas.text(QRectF(x + 4, heading.top(), 3 * stage, heading.height()), name, 0.92, canvas.colours.muted)


VIEWS = [
    View(
        name="pipeline",
        title="Pipeline",
        help="The rounds as a CPU simulator draws them.",
        order=80,
        needs=("guesses",),
        new_painter=lambda: paint_pipeline,
    )
]
