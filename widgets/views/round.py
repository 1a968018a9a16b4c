"""The round: what went into the pass, what came out one place to the right, and the verdicts."""

from dataclasses import dataclass
from itertools import pairwise

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from app.analysis.labels import counted, milliseconds, visible
from app.analysis.narration import narrate
from app.analysis.scene import Scene
from app.drafters.registry import kind_named
from app.trace.cursor import Frame
from app.trace.rounds import Fate, Phase, Round, TokenRef
from widgets.drawing.canvas import CENTRE, RIGHT, Canvas
from widgets.drawing.layout import columns, rows
from widgets.views.tree import paint_tree
from widgets.views.view import View

_CHIP_SIZE, _SMALLEST_CHIP, _LARGEST_CHIP = 1.15, 0.8, 1.7
_LONGEST_LABEL = 14
_MAX_STRETCH = 2.4
_VERDICTS = {Fate.ACCEPTED: "✓", Fate.CORRECTION: "✗", Fate.BONUS: "+"}


@dataclass(frozen=True)
class _Column:
    """Column i holds input i and, below it, output i - 1, which is the target's word on that input."""

    index: int
    left: float
    width: float

    def cell(self, row: QRectF) -> QRectF:
        return QRectF(self.left, row.top(), self.width, row.height())

    @property
    def middle(self) -> float:
        return self.left + self.width / 2


def _header(canvas: Canvas, rect: QRectF, frame: Frame) -> None:
    title = f"Round {frame.round_index + 1}" if frame.round else "The prompt"
    canvas.text(rect, title, 1.15, bold=True)
    right = rect.right()
    for phase in reversed(Phase):
        name, current = phase.name.lower(), phase == frame.phase and not frame.at_end
        width = canvas.width(name, 0.95, bold=True) + 1.2 * canvas.unit
        box = QRectF(right - width, rect.top() + 1, width, rect.height() - 2)
        if current:
            canvas.box(box, canvas.colours.text)
        canvas.text(box, name, 0.95, canvas.colours.panel if current else canvas.colours.muted, CENTRE, bold=current)
        right -= width


def _labels(frame: Frame, whole: Round) -> tuple[list[str], list[str]]:
    trace = frame.trace

    def label(token: int) -> str:
        text = visible(trace.pieces.get(token, b""))
        return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"

    last = trace.tokens[trace.totals[frame.round_index].emitted]
    inputs = [label(token) for token in (last, *(guess.token for guess in whole.guesses))]
    return inputs, [label(whole.output_token(row)) for row in range(len(inputs))] if whole.verified else []


def _lay_out(canvas: Canvas, rect: QRectF, widest: list[str], size: float, focus: int) -> tuple[list[_Column], float]:
    """Shrinks the type to fit, and then leaves out the columns furthest from `focus`."""

    def widths(size: float) -> list[float]:
        return [
            max(canvas.width(label, size, mono=True) + size * canvas.unit, 3.3 * size * canvas.unit) + canvas.unit * 0.4
            for label in widest
        ]

    while size > _SMALLEST_CHIP and sum(widths(size)) > rect.width():
        size -= 0.05
    slots, first, last = widths(size), 0, len(widest) - 1
    while first < last and sum(slots[first : last + 1]) > rect.width():
        first, last = (first + 1, last) if focus - first > last - focus else (first, last - 1)
    stretch = min(_MAX_STRETCH, rect.width() / sum(slots[first : last + 1]))
    left, laid = rect.left(), []
    for index in range(first, last + 1):
        laid.append(_Column(index, left, slots[index] * stretch - canvas.unit * 0.4))
        left += slots[index] * stretch
    return laid, size


def _drafter_band(canvas: Canvas, row: QRectF, laid: list[_Column], round_: Round) -> None:
    guessed = [column for column in laid if 0 < column.index <= len(round_.guesses)]
    if not guessed:
        return
    name = kind_named(round_.drafted.drafter).noun
    label = f"{name}: {milliseconds(round_.drafted.seconds)}"
    if hidden := len(round_.guesses) - len(guessed):
        label += f" ({counted(hidden, 'guess', 'guesses')} not shown)"
    width = max(guessed[-1].left + guessed[-1].width - guessed[0].left, canvas.width(label, 0.95) + canvas.unit)
    band = QRectF(guessed[0].left, row.top(), width, row.height() - 0.25 * canvas.unit)
    canvas.box(band, canvas.tint(canvas.colours.muted, 0.1))
    canvas.text(band, label, 0.95, align=CENTRE)
    if kind_named(round_.drafted.drafter).reads == "hidden states" and laid[0].index == 0:
        state = QRectF(row.left(), band.top(), band.left() - row.left() - 1.6 * canvas.unit, band.height())
        canvas.box(state, canvas.tint(canvas.colours.green, 0.2))
        canvas.text(state, "hidden state", 0.9, align=CENTRE)
        middle = band.center().y()
        canvas.arrow(QPointF(state.right() + 3, middle), QPointF(band.left() - 3, middle), canvas.colours.green, 0.14)


def _pass_band(canvas: Canvas, row: QRectF, laid: list[_Column], round_: Round) -> None:
    band = QRectF(laid[0].left, row.top(), laid[-1].left + laid[-1].width - laid[0].left, row.height())
    band.adjust(0, row.height() * 0.23, 0, -row.height() * 0.23)
    if round_.verified is None:
        canvas.box(band, None, canvas.colours.line)
        canvas.text(band, "the target hasn't run yet", 0.95, canvas.colours.muted, CENTRE)
        return
    for source, sink in pairwise(laid):
        revoked = round_.output_fate(source.index) is Fate.REVOKED
        start, end = QPointF(source.middle, row.top() + 2), QPointF(sink.middle - sink.width * 0.2, row.bottom() - 2)
        canvas.arrow(start, end, canvas.colours.purple if revoked else canvas.colours.muted)
    label = f"one target pass: {milliseconds(round_.verified.seconds)}"
    fill = QColor(canvas.tint(canvas.colours.blue, 0.12))
    fill.setAlphaF(0.85)  # so that the arrows can be followed through it
    canvas.box(band, fill)
    spare = max(0.0, band.width() - canvas.width(label, 0.95, bold=True)) / 2
    canvas.box(band.adjusted(spare, 0, -spare, 0), canvas.tint(canvas.colours.blue, 0.12))  # but not through the words
    canvas.text(band, label, 0.95, align=CENTRE, bold=True)


def _verdicts(canvas: Canvas, row: QRectF, laid: list[_Column], round_: Round) -> None:
    """Each fate is worded in one way for the whole round: the fullest that fits all its columns."""
    cells: dict[Fate, list[QRectF]] = {}
    for column in laid:
        if column.index and (fate := round_.output_fate(column.index - 1)) is not Fate.PLAIN:
            cells.setdefault(fate, []).append(column.cell(row).adjusted(-canvas.unit * 0.2, 0, canvas.unit * 0.2, 0))
    for fate, own in cells.items():
        mark, room = _VERDICTS.get(fate, ""), min(cell.width() for cell in own)
        options = [f"{mark} {fate.value}".strip(), fate.value, mark or "–"]
        label = next((text for text in options if canvas.width(text, 0.9, bold=True) <= room), options[-1])
        for cell in own:
            canvas.text(cell, label, 0.9, canvas.colours.of(fate), CENTRE, bold=True)


def _paint_chain(canvas: Canvas, rect: QRectF, scene: Scene, round_: Round) -> None:
    frame, unit = scene.frame, canvas.unit
    inputs, outputs = _labels(frame, round_)
    widest = [max(pair, key=len) for pair in zip([*inputs, ""], ["", *(outputs or [""] * len(inputs))], strict=True)]
    scale = min(_LARGEST_CHIP / _CHIP_SIZE, rect.height() / (9.4 * unit))
    rect = rect.adjusted(0, (rect.height() - 9.4 * unit * scale) / 2, 0, 0)
    drafter_row, in_row, pass_row, out_row, verdict_row = rows(
        rect, *(part * unit * scale for part in (1.6, 1.9, 2.6, 1.9, 1.4))
    )
    gutter, body = columns(rect, 2.6 * unit, 0)
    laid, size = _lay_out(canvas, body, widest, _CHIP_SIZE * scale, round_.final_row + 1 if round_.judged else 0)
    for row, name in ((in_row, "in"), (out_row, "out")):
        canvas.text(
            QRectF(gutter.left(), row.top(), gutter.width() - 0.6 * unit, row.height()),
            name,
            1,
            canvas.colours.muted,
            RIGHT,
        )
    _drafter_band(canvas, drafter_row, laid, round_)
    _pass_band(canvas, pass_row, laid, round_)

    def chip(cell: QRectF, label: str, fate: Fate, ref: TokenRef) -> None:
        canvas.chip(cell, label, fate, size)
        canvas.mark(cell, ref, scene.selection)

    for column in laid:
        slot = column.index - 1
        if column.index == 0:
            chip(
                column.cell(in_row),
                inputs[0],
                Fate.PLAIN,
                frame.trace.locate(frame.trace.totals[frame.round_index].emitted),
            )
        elif slot < frame.shown_guesses:
            chip(
                column.cell(in_row),
                inputs[slot + 1],
                round_.guess_fate(slot),
                TokenRef(frame.round_index, "guess", slot),
            )
        if outputs and slot >= 0:
            chip(
                column.cell(out_row),
                outputs[slot],
                round_.output_fate(slot),
                TokenRef(frame.round_index, "output", slot),
            )
    if outputs:
        _verdicts(canvas, verdict_row, laid, round_)


def _paint_prompt_pass(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    trace, unit = scene.frame.trace, canvas.unit
    strip = QRectF(rect.left(), rect.center().y() - 1.2 * unit, rect.width(), 2.4 * unit)
    part = strip.width() / 14
    _, prompt, gap, band, second_gap, first, _ = columns(
        strip, part / 2, 3.5 * part, part, 4.5 * part, part, 3 * part, 0
    )
    canvas.chip(prompt, counted(len(trace.header.prompt_ids), "prompt token"), Fate.PLAIN, 1.1, mono=False)
    prefill = trace.prefill if scene.frame.token_count else None
    canvas.box(band, canvas.tint(canvas.colours.blue, 0.12))
    canvas.text(
        band, "one target pass" + (f": {milliseconds(prefill.seconds)}" if prefill else ""), align=CENTRE, bold=True
    )
    for space in (gap, second_gap):
        canvas.arrow(
            QPointF(space.left() + 6, space.center().y()),
            QPointF(space.right() - 6, space.center().y()),
            canvas.colours.muted,
        )
    canvas.chip(first, visible(trace.pieces[prefill.choice.token]) if prefill else "?", Fate.PLAIN, 1.25)
    if prefill:
        canvas.mark(first, TokenRef(-1, "output", 0), scene.selection)


def paint_round(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    frame = scene.frame
    header, _, body, words = rows(rect, 1.5 * canvas.unit, 0.3 * canvas.unit, 0, 2.8 * canvas.unit)
    _header(canvas, header, frame)
    canvas.paragraph(words, narrate(frame), 1.1)
    if frame.round is None:
        _paint_prompt_pass(canvas, body, scene)
    else:
        paint = paint_tree if frame.round.is_tree or scene.show_mask else _paint_chain
        paint(canvas, body, scene, frame.round)


VIEWS = [
    View(
        name="round",
        title="Tokens",
        help="What went into the pass, and what came out one place to the right.",
        order=30,
        new_painter=lambda: paint_round,
        caption=None,
    )
]
