"""The round: what went into the pass, what came out one place to the right, and the verdicts."""

from dataclasses import dataclass
from itertools import pairwise

from PySide6.QtCore import QPointF, QRectF

from draftscope.app.analysis.labels import counted, milliseconds
from draftscope.app.analysis.lanes import Chip, Lane, prompt_lanes, round_lanes
from draftscope.app.analysis.machine import shape_at
from draftscope.app.analysis.scene import Scene
from draftscope.app.drafters.registry import kind_named
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.rounds import Fate
from draftscope.widgets.drawing.canvas import CENTRE, RIGHT, Canvas
from draftscope.widgets.drawing.lanes import (
    SMALLEST_TYPE,
    Column,
    centred,
    chip_width,
    fate_word,
    first_fitting,
    fold,
    mark_guess,
    offer,
    paint_chip,
    paint_words,
)
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.round_header import paint_round_header, timed
from draftscope.widgets.views.tree import paint_tree
from draftscope.widgets.views.view import View

_TAPPED = ("tapped states", "states")
_STATES = {"head": ("hidden state", "state"), "taps": _TAPPED, "block": _TAPPED}
_GAP = 0.5
_GUTTER = 2.6
_MAX_STRETCH = 2.4
_MAX_SCALE = 1.9
# The heights, in type sizes, of the drafter, the verdicts, the inputs, the pass, the outputs and their fates.
_ONE_LINE = (1.6, 1.1, 1.9, 3.0, 1.9, 1.2)
_WRAPPED = (0.01, 0.45, 1.5, 0.9, 1.5, 1.15)


@dataclass(frozen=True)
class _Place:
    """A column of the round.

    Place i holds input i and, below it, output i - 1, which is the target's word on that input.
    """

    index: int
    column: Column


def _wrap(widths: list[float], room: float) -> list[list[int]]:
    lines: list[list[int]] = [[]]
    for index, width in enumerate(widths):
        if lines[-1] and sum(widths[each] for each in lines[-1]) + width > room + 0.01:
            lines.append([])
        lines[-1].append(index)
    return lines


def _lay_out(canvas: Canvas, rect: QRectF, lanes: list[Lane], size: float) -> tuple[list[list[_Place]], float]:
    """Shrinks the type to fit, then wraps, and only then lets the least important places lose their labels."""
    gap = _GAP * canvas.unit
    room = rect.width()
    pairs = list(
        zip([*(lane.token.label for lane in lanes), ""], ["", *(lane.final_answer for lane in lanes)], strict=True)
    )

    def needs(size: float) -> list[float]:
        return [max(chip_width(canvas, label, size) for label in pair) + gap for pair in pairs]

    while size > SMALLEST_TYPE and sum(needs(size)) > room:
        size = max(SMALLEST_TYPE, size - 0.06)
    wanted = needs(size)
    most = max(1, int(rect.height() / (sum(_WRAPPED) * canvas.unit)))
    ranks = [min(lane.rank for lane in lanes[max(0, index - 1) : index + 1]) for index in range(len(pairs))]
    widths = fold(wanted, ranks, most * room - (most - 1) * max(wanted), canvas.unit)
    lines = _wrap(widths, room)
    limit = room
    while len(lines) > 1 and len(even := _wrap(widths, limit := limit * 0.95)) == len(lines) and limit > max(widths):
        lines = even
    stretch = min(_MAX_STRETCH, room / max(sum(widths[index] for index in line) for line in lines))
    laid = []
    for line in lines:
        x = rect.left() + ((room - stretch * sum(widths)) / 2 if len(lines) == 1 else 0)
        places = []
        for index in line:
            pitch = widths[index] * stretch
            full = widths[index] == wanted[index]
            chip = max(widths[index] - gap, pitch * 0.8) if full else pitch * 0.7
            places.append(_Place(index, Column(x + pitch / 2, chip, pitch, full)))
            x += pitch
        laid.append(places)
    return laid, size if len(lines) == 1 else min(1.15, size * max(1.0, stretch * 0.8))


def _span(row: QRectF, places: list[_Place]) -> QRectF:
    return places[0].column.cell(row).united(places[-1].column.cell(row))


def _drafter_band(canvas: Canvas, row: QRectF, places: list[_Place], frame: Frame, size: float) -> None:
    assert frame.round is not None
    if not frame.round.guesses:
        return
    kind = kind_named(frame.round.drafted.drafter)
    band = _span(row, places[1:-1])
    label = timed(frame, kind.noun, frame.round.drafted.seconds)
    band.setWidth(max(band.width(), canvas.width(label, size) + canvas.unit))
    canvas.box(band, canvas.tint(canvas.colours.purple, 0.14))
    canvas.text(band, label, size, align=CENTRE)
    state = QRectF(row.left(), band.top(), band.left() - row.left() - 1.4 * canvas.unit, band.height())
    state.setLeft(max(state.left(), state.right() - 9 * size * canvas.unit))
    names = _STATES.get(shape_at(frame), ())
    if text := first_fitting(canvas, names, state.width(), size):
        canvas.box(state, canvas.tint(canvas.colours.blue, 0.2))
        canvas.text(state, text, size, align=CENTRE)
        middle = band.center().y()
        canvas.arrow(QPointF(state.right() + 3, middle), QPointF(band.left() - 3, middle), canvas.colours.blue, 0.14)


def _pass_band(canvas: Canvas, row: QRectF, frame: Frame, size: float) -> None:
    """Draws the pass, at one width however many tokens there are, since a wider pass costs hardly more."""
    assert frame.round is not None
    band = row.adjusted(_GUTTER * canvas.unit, row.height() * 0.27, 0, -row.height() * 0.27)
    if frame.round.verified is None:
        canvas.box(band, None, canvas.colours.line)
        canvas.text(band, "the target hasn’t run yet", size, canvas.colours.muted, CENTRE)
        return
    label = timed(frame, "one target pass", frame.round.verified.seconds)
    fill = canvas.tint(canvas.colours.blue, 0.16)
    with canvas.faded(0.8):  # so that the arrows can be followed through it
        canvas.box(band, fill)
    canvas.box(centred(band.center(), canvas.width(label, size, bold=True) + canvas.unit, band.height()), fill)
    canvas.text(band, label, size, align=CENTRE, bold=True)


def _paint_line(
    canvas: Canvas, parts: list[QRectF], places: list[_Place], scene: Scene, lanes: list[Lane], size: float
) -> None:
    _, verdict_row, in_row, pass_row, out_row, fate_row = parts
    frame = scene.frame
    colours = canvas.colours
    note = max(0.9, size * 0.68)
    for source, sink in pairwise(places):
        if answer := lanes[source.index].answer:
            start = QPointF(source.column.middle + source.column.width * 0.1, pass_row.top() + 2)
            end = QPointF(sink.column.middle - sink.column.width * 0.2, pass_row.bottom() - 2)
            canvas.arrow(start, end, colours.purple if answer.fate is Fate.REVOKED else colours.muted)
    inputs: list[Chip | None] = [
        lanes[each.index].token if each.index <= frame.shown_guesses else None for each in places
    ]
    outputs = [lanes[each.index - 1].answer if each.index else None for each in places]
    for chips, row, words in ((inputs, in_row, verdict_row), (outputs, out_row, fate_row)):
        said = []
        for place, chip in zip(places, chips, strict=True):
            judged = chip is not None and chip.fate not in (Fate.PLAIN, Fate.DRAFTED)
            said.append((fate_word(chip, chip.fate), colours.of(chip.fate)) if chip and judged else ("", ""))
            if chip:
                cell = place.column.cell(row)
                labelled = place.column.labelled
                paint_chip(canvas, cell, chip.label if labelled else "", chip.fate, size)
                offer(canvas, cell, chip, scene.selection, labelled)
                if row is in_row and labelled:
                    mark_guess(canvas, cell, chip.fate)
        if words.height() >= canvas.unit:
            paint_words(canvas, words, [place.column for place in places], said, note)
    for row, name in ((in_row, "in"), (out_row, "out")):
        canvas.text(QRectF(row.left(), row.top(), 2 * canvas.unit, row.height()), name, 1, colours.muted, RIGHT)


def _paint_chain(canvas: Canvas, rect: QRectF, scene: Scene) -> bool:
    """Draws a chain of guesses, and says whether it had room for the drafter and the pass, with their times."""
    unit = canvas.unit
    lanes = round_lanes(scene.frame)
    scale = min(_MAX_SCALE, rect.height() / (sum(_ONE_LINE) * unit))
    lines, size = _lay_out(canvas, rect.adjusted(_GUTTER * unit, 0, 0, 0), lanes, 1.1 * scale)
    heights = _ONE_LINE if len(lines) == 1 else _WRAPPED
    scale = min(scale if len(lines) == 1 else 1.4, rect.height() / (len(lines) * sum(heights) * unit))
    height = sum(heights) * unit * scale
    for number, places in enumerate(lines):
        top = rect.center().y() + (number - len(lines) / 2) * height
        parts = rows(QRectF(rect.left(), top, rect.width(), height), *(part * unit * scale for part in heights))
        _paint_line(canvas, parts, places, scene, lanes, size)
        if len(lines) == 1:
            _drafter_band(canvas, parts[0], places, scene.frame, max(0.95, size * 0.68))
            _pass_band(canvas, parts[3], scene.frame, max(0.95, size * 0.68))
    return len(lines) == 1


def _paint_prompt_pass(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    trace = scene.frame.trace
    unit = canvas.unit
    first = prompt_lanes(scene.frame)[-1].answer
    size = max(0.95, min(1.45, rect.width() / unit / 42))
    strip = centred(rect.center(), rect.width(), min(rect.height() * 0.4, 3.6 * size * unit))
    part = strip.width() / 14
    prompt, gap, band, second_gap, out = columns(strip, 3.8 * part, part, 4.8 * part, part, 0)
    known = "prompt" not in trace.header.lacks
    label = counted(len(trace.header.prompt_ids), "prompt token") if known else "the prompt"
    canvas.chip(prompt, label, Fate.PLAIN, size, mono=False)
    took = f": {milliseconds(trace.prefill.seconds)}" if first and trace.prefill and trace.prefill.seconds else ""
    canvas.box(band.adjusted(0, -strip.height() / 2, 0, strip.height() / 2), canvas.tint(canvas.colours.blue, 0.16))
    canvas.text(band, f"one target pass{took}", size, align=CENTRE, bold=True)
    for space in (gap, second_gap):
        middle = space.center().y()
        canvas.arrow(QPointF(space.left() + 6, middle), QPointF(space.right() - 6, middle), canvas.colours.muted)
    canvas.chip(out, first.label if first else "?", Fate.PLAIN, size)
    if first:
        canvas.mark(out, first.ref, scene.selection)


def paint_round(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    frame = scene.frame
    has_times = False
    header, _, body = rows(rect, 1.5 * canvas.unit, 0.3 * canvas.unit, 0)
    if frame.round is None:
        _paint_prompt_pass(canvas, body, scene)
    elif frame.round.is_tree or scene.show_mask:
        paint_tree(canvas, body, scene)
    else:
        has_times = _paint_chain(canvas, body, scene)
    paint_round_header(canvas, header, frame, with_costs=not has_times)


VIEWS = [
    View(
        name="round",
        title="Tokens",
        help="What went into the pass, and what came out one place to the right.",
        order=30,
        needs=("guesses",),
        new_painter=lambda: paint_round,
    )
]
