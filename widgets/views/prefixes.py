"""Why places can be computed at once: a row needs only the tokens to its left, and guesses fill the holes."""

from dataclasses import dataclass
from itertools import accumulate, islice

from PySide6.QtCore import QPointF, QRectF, Qt

from app.analysis import prefixes
from app.analysis.labels import counted
from app.analysis.lanes import Lane, round_lanes
from app.analysis.narration import narrate
from app.analysis.recent_text import backwards
from app.analysis.scene import Scene, Values
from app.trace.cursor import Frame
from app.trace.rounds import Fate, Phase, TokenRef
from widgets.drawing.canvas import CENTRE, RIGHT, Canvas
from widgets.drawing.lanes import (
    SMALLEST_TYPE,
    centred,
    chip_width,
    first_fitting,
    fold,
    mark_guess,
    offer,
    paint_chip,
    paint_judged,
    shown_fate,
)
from widgets.drawing.layout import columns, rows
from widgets.drawing.motion import between, during, ease, mix, progress
from widgets.views.view import Button, View

WITHOUT_GUESSES = "without_guesses"

_LOWEST_ROW, _HIGHEST_ROW = 1.6, 4.2  # in type sizes
_GAP, _FOLDED_GAP = 1.35, 0.25  # between columns: the first has room for an arrow
_CONTEXT_TOKENS = 12


@dataclass(frozen=True)
class _Table:
    """Column d holds the tokens at depth d, so a row's answer stands right above the guess that it checks."""

    frame: Frame
    lanes: list[Lane]
    rows: list[prefixes.Row]
    holes: bool
    size: float
    gutter: QRectF
    context: QRectF
    notes: QRectF
    lefts: list[float]
    widths: list[float]
    labelled: list[bool]
    top: float
    pitch: float
    chip_height: float

    def band(self, rect: QRectF, row: int) -> QRectF:
        return QRectF(rect.left(), self.top + row * self.pitch, rect.width(), self.pitch)

    def cell(self, row: int, depth: int) -> QRectF:
        centre = QPointF(self.lefts[depth] + self.widths[depth] / 2, self.top + (row + 0.5) * self.pitch)
        return centred(centre, self.widths[depth], self.chip_height)

    @property
    def passing(self) -> float:
        frame = self.frame
        if frame.round:
            return progress(frame, Phase.VERIFY)
        return 0.0 if not frame.token_count else 1.0 if frame.at_end else frame.fraction

    def arrived(self, depth: int) -> float:
        if self.frame.round is None or self.holes or not depth:
            return 1.0
        beats = max(lane.depth for lane in self.lanes) + 1
        return during(progress(self.frame, Phase.DRAFT), depth / beats, (depth + 1) / beats)


def _without_guesses(scene: Scene) -> bool:
    return bool(scene.number(WITHOUT_GUESSES, 0))


def _lay_out(canvas: Canvas, rect: QRectF, frame: Frame, without_guesses: bool) -> _Table:
    unit, holes = canvas.unit, prefixes.has_holes(frame, without_guesses)
    if frame.round is None:
        lanes = prefixes.prompt_chain(frame)
    else:
        lanes = prefixes.chain_with_holes(frame) if holes else round_lanes(frame)
    _, body = rows(rect, 1.5 * unit, 0)
    shown = prefixes.rows_of(lanes, max(2, int(body.height() / (_LOWEST_ROW * unit))))
    pitch = min(_HIGHEST_ROW * unit, body.height() / len(shown))
    wide = during(rect.width() / unit, 41, 60)
    gutter, middle, notes = columns(body, 4.4 * unit, 0, mix(8.2, 18.5, wide) * unit)
    labels: list[set[str]] = [set() for _ in range(max(len(row.lanes) for row in shown) + 1)]
    for row in shown:
        for depth, lane in enumerate(row.lanes):
            labels[depth].add(lanes[lane].token.label)
        labels[len(row.lanes)].add(lanes[row.lanes[-1]].final_answer)

    def needs(size: float) -> list[float]:
        return [max(chip_width(canvas, label, size) for label in each) + _GAP * unit for each in labels]

    size, least_context = min(1.5, pitch / unit * 0.54), (7.5 if frame.round else 1.5) * unit
    while size > SMALLEST_TYPE and sum(needs(size)) + least_context * size > middle.width():
        size -= 0.07
    size = max(size, SMALLEST_TYPE)
    wanted, decisive = needs(size), min(lanes, key=lambda lane: lane.rank).depth + 1
    ranks = [abs(depth - decisive + 0.25) for depth in range(len(wanted))]
    room = middle.width() - 1.4 * unit
    pitches = fold(wanted, [round(4 * rank) for rank in ranks], room, 0.8 * unit)
    labelled = [pitch == need for pitch, need in zip(pitches, wanted, strict=True)]
    spare = middle.width() - sum(pitches)
    context = QRectF(middle.left(), middle.top(), spare if frame.round else spare / 2, middle.height())
    lefts = list(accumulate(pitches, initial=context.right()))
    widths = [each - _GAP * unit if full else each * 0.7 for each, full in zip(pitches, labelled, strict=True)]
    top, chip = body.center().y() - pitch * len(shown) / 2, min(pitch * 0.8, 1.75 * size * unit)
    return _Table(frame, lanes, shown, holes, size, gutter, context, notes, lefts, widths, labelled, top, pitch, chip)


def _context(canvas: Canvas, table: _Table) -> str:
    """As much of the text before the newest token as there is room for."""
    frame, text = table.frame, ""
    if frame.round is None:
        return ""
    room = table.context.width() - 0.5 * canvas.unit
    earlier = list(islice(backwards(frame.trace, frame.trace.totals[frame.round_index].emitted), _CONTEXT_TOKENS))
    for previous, token in zip([None, *earlier], earlier, strict=False):
        pause = " " * (token.fate is Fate.PROMPT and (previous is None or previous.fate is not Fate.PROMPT))
        if canvas.width(f"…{token.text}{pause}{text}", table.size, mono=True) > room:
            break
        text = token.text + pause + text
    return "…" + text.lstrip(" .") if len(earlier) > 1 else text


def _paint_hole(canvas: Canvas, cell: QRectF, size: float, labelled: bool) -> None:
    canvas.box(
        cell, canvas.tint(canvas.colours.muted, 0.06), canvas.tint(canvas.colours.muted, 0.6), Qt.PenStyle.DotLine
    )
    if labelled:
        canvas.text(cell, "?", size, canvas.colours.muted, CENTRE, bold=True)


def _paint_inputs(canvas: Canvas, table: _Table, row: int, selection: TokenRef | None) -> None:
    frame, line = table.frame, table.rows[row].lanes
    for depth, index in enumerate(line):
        chip, cell, labelled = table.lanes[index].token, table.cell(row, depth), table.labelled[depth]
        share = 0.0 if table.holes and depth else table.arrived(depth)
        if share < 1:
            _paint_hole(canvas, cell, table.size, labelled)
        if share:
            with canvas.faded(share):
                dropped = cell.translated(0, -0.7 * canvas.unit * (1 - ease(share)))
                paint_judged(canvas, dropped, frame, chip, table.size, labelled)
            own = depth == len(line) - 1
            if frame.shows(chip.ref):
                offer(canvas, cell, chip, selection if own else None, labelled)
            if own and depth and labelled:
                mark_guess(canvas, cell, shown_fate(frame, chip))


def _paint_answer(canvas: Canvas, table: _Table, row: int, selection: TokenRef | None) -> None:
    line, unit = table.rows[row].lanes, canvas.unit
    answer, depth, share = table.lanes[line[-1]].answer, len(line), table.passing
    if table.holes and row:
        return
    last, cell = table.cell(row, depth - 1), table.cell(row, depth)
    start = QPointF(last.right() + 0.2 * unit, cell.center().y())
    if table.labelled[depth - 1]:
        colour = canvas.colours.blue if share else canvas.colours.line
        canvas.arrow(start, QPointF(cell.left() - 0.22 * unit, start.y()), colour, 0.12)
    shown = during(share, 0.5, 1)
    if answer and shown:
        with canvas.faded(shown):
            moved = cell.translated(-0.9 * unit * (1 - ease(shown)), 0)
            paint_judged(canvas, moved, table.frame, answer, table.size, table.labelled[depth])
        offer(canvas, cell, answer, selection, table.labelled[depth])


def _paint_filling(canvas: Canvas, table: _Table) -> None:
    """Without guesses, the first row's answer is what fills the first hole of every other row."""
    answer, share = table.lanes[0].answer, ease(progress(table.frame, Phase.COMMIT))
    for row in range(1, len(table.rows)) if answer and share else ():
        cell = between(table.cell(0, 1), table.cell(row, 1), share)
        paint_chip(canvas, cell, table.lanes[0].final_answer, Fate.PLAIN, table.size)


def _note(canvas: Canvas, table: _Table, row: int) -> tuple[tuple[str, ...], str]:
    frame, colours, lane = table.frame, canvas.colours, table.lanes[table.rows[row].lanes[-1]]
    if frame.round is None:
        if lane is table.lanes[-1]:
            return ("its answer is the first new token", "first new token"), colours.text
        return ("the prompt already has its next token", "next is known"), colours.muted
    if table.holes:
        filled = progress(frame, Phase.COMMIT) == 1
        return prefixes.hole_notes(row, filled), colours.text if row <= filled else colours.vermilion
    if table.arrived(lane.depth) < 1:
        return ("has a hole",), colours.muted
    token, answer = shown_fate(frame, lane.token), shown_fate(frame, lane.answer) if lane.answer else None
    fate = answer if answer in (Fate.CORRECTION, Fate.BONUS) else Fate.REVOKED if token is Fate.DISCARDED else token
    return prefixes.row_notes(lane, token, answer), colours.muted if fate is Fate.DRAFTED else colours.of(fate)


def _paint_passes(canvas: Canvas, table: _Table) -> None:
    """One bracket for each pass that the rows need."""
    unit, count = canvas.unit, len(table.rows)
    for first, last in [(row, row) for row in range(count)] if table.holes else [(0, count - 1)]:
        span = table.band(table.gutter, first).united(table.band(table.gutter, last)).adjusted(0, 2, -0.6 * unit, -2)
        lit = table.passing > 0 and not first
        colour = canvas.colours.blue if lit else canvas.colours.muted
        canvas.box(span, canvas.tint(colour, mix(0.08, 0.24, table.passing) if lit else 0.08))
        label = f"pass {first + 1}" if table.holes else "one\npass"
        canvas.paragraph(span, label, 1.0, canvas.colours.text if lit else canvas.colours.muted, CENTRE)


def _paint_heading(canvas: Canvas, rect: QRectF, table: _Table) -> None:
    row = QRectF(table.context.left(), table.top - 1.5 * canvas.unit, 0, 1.4 * canvas.unit)
    row.setRight(rect.right())
    left_out = len(table.lanes) - len(table.rows)
    more = f" ({counted(left_out, 'row')} not shown)" if left_out else ""
    options = (
        "Each row reads only the tokens to its left, and answers with the next one.",
        "Each row gives its next token.",
    )
    text = first_fitting(canvas, [each.removesuffix("." * bool(more)) + more for each in options], row.width(), 0.95)
    canvas.text(row, text, 0.95, canvas.colours.muted)


def _paint_table(canvas: Canvas, rect: QRectF, table: _Table, selection: TokenRef | None) -> None:
    _paint_heading(canvas, rect, table)
    _paint_passes(canvas, table)
    context, sweep = _context(canvas, table), during(table.passing, 0, 0.7)
    cooling = 1 - during(progress(table.frame, Phase.JUDGE), 0, 0.3)
    notes = [_note(canvas, table, row) for row in range(len(table.rows))]
    note_size = max(0.92, min(1.0, table.size))
    for row, (options, colour) in enumerate(notes):
        band = table.band(table.context, row)
        whole = QRectF(band.topLeft(), QPointF(rect.right(), band.bottom())).adjusted(0, 2, 0, -2)
        canvas.block(whole, canvas.tint(canvas.colours.muted, 0.04))
        if sweep and cooling and not (table.holes and row):  # All the rows of a pass are read in the same time.
            end = table.cell(row, len(table.rows[row].lanes) - 1).right() + 0.15 * canvas.unit
            lit = QRectF(whole.left(), whole.top(), (end - whole.left()) * sweep, whole.height())
            canvas.block(lit, canvas.tint(canvas.colours.blue, 0.04 + 0.1 * cooling))
        canvas.text(
            band.adjusted(0, 0, -0.3 * canvas.unit, 0), context, table.size, canvas.colours.muted, RIGHT, mono=True
        )
        _paint_inputs(canvas, table, row, selection)
        _paint_answer(canvas, table, row, selection)
        note = first_fitting(canvas, options, table.notes.width(), note_size) or options[-1]
        canvas.text(table.band(table.notes, row), note, note_size, colour)
    if table.holes:
        _paint_filling(canvas, table)


def paint_prefixes(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    frame, without = scene.frame, _without_guesses(scene)
    arrived = during(frame.fraction, 0, 0.25) if frame.phase == Phase.DRAFT else 1.0
    if arrived < 0.5:  # The round before fades out first, since two tables on top of each other can't be read.
        frame = Frame(frame.trace, frame.step - 1)
    with canvas.faded(abs(2 * arrived - 1)):
        _paint_table(canvas, rect, _lay_out(canvas, rect, frame, without), scene.selection)


def _caption(scene: Scene) -> str:
    frame = scene.frame
    plain = prefixes.has_holes(frame, _without_guesses(scene)) and not frame.at_end
    return prefixes.hole_caption(frame) if plain else narrate(frame)


def _toggle(scene: Scene) -> Values:
    return {WITHOUT_GUESSES: float(not _without_guesses(scene))}


VIEWS = [
    View(
        name="prefixes",
        title="Prefixes",
        help="Why several places can be computed at once: the guesses fill the holes.",
        order=20,
        needs=("guesses",),
        new_painter=lambda: paint_prefixes,
        caption=_caption,
        controls=(
            Button(
                name=WITHOUT_GUESSES,
                label="With or without guesses",
                help="Shows the same round as plain decoding would do it, where each row waits for the one before.",
                press=_toggle,
                shown=lambda scene: prefixes.offers_plain_case(scene.frame),
            ),
        ),
        moves=True,
    )
]
