"""The tokens on their way: in from the drafter, up through the target, and on into the text or away."""

import math

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainterPath

from draftscope.app.analysis.labels import counted
from draftscope.app.analysis.lanes import Chip, Lane, kept_lanes
from draftscope.app.analysis.recent_text import TextToken
from draftscope.app.trace.rounds import Fate, TokenRef
from draftscope.widgets.drawing.canvas import CENTRE, Canvas
from draftscope.widgets.drawing.lanes import (
    Column,
    centred,
    fate_word,
    first_fitting,
    offer,
    paint_chip,
    paint_judged,
    paint_verdict,
    paint_words,
    stroke,
)
from draftscope.widgets.drawing.motion import between, during, ease, mix
from draftscope.widgets.views.machine.layout import MachineLayout
from draftscope.widgets.views.machine.text_line import text_size

_KEPT = (Fate.PLAIN, Fate.ACCEPTED, Fate.CORRECTION, Fate.BONUS)
_BLOCK_WORDS = ("one pass of the drafter fills all the masks", "filled by one pass", "one pass")
_AFTERGLOW = 0.55  # how strongly a finished round stays in the machine
_CURVE_POINTS = 12
_MASKS_APPEAR = (0.25, 0.45)  # within the drafting, once the round before has faded


def _paint_rails(canvas: Canvas, plan: MachineLayout, pairs: list[tuple[Lane, Column]]) -> None:
    """Draws the way that the tokens have risen."""
    bottom = round(plan.tokens.top())
    colour = canvas.tint(canvas.colours.text, 0.5)
    reached = min(bottom, round(plan.token_height + plan.answers.height() / 2))
    for lane, column in pairs if canvas.painter.opacity() else ():
        top = reached if lane.answer else max(reached, round(plan.stack.top()))
        weight = max(1, round(canvas.unit * (0.1 if column.labelled else 0.05)))
        left = round(column.middle - weight / 2)
        canvas.painter.fillRect(left, top, weight, bottom - top, colour)
        if lane.answer and column.labelled and plan.moment.passing == 1:
            x = left + weight / 2
            side = 0.27 * canvas.unit
            canvas.painter.setPen(Qt.PenStyle.NoPen)
            canvas.painter.setBrush(colour)
            canvas.painter.drawConvexPolygon(
                [QPointF(x, top), QPointF(x - side, top + 1.7 * side), QPointF(x + side, top + 1.7 * side)]
            )


def _paint_comparison(canvas: Canvas, plan: MachineLayout, index: int) -> None:
    """Draws a verdict falling from the target's own next token to the guess that was made for the same place."""
    lane = plan.lanes[index]
    unit = canvas.unit
    share = ease(during(plan.moment.told(lane.token), 0, 0.8))
    if lane.token.fate not in (Fate.ACCEPTED, Fate.REJECTED) or not share:
        return
    source = plan.columns[lane.parent].cell(plan.answers)
    sink = plan.columns[index].cell(plan.tokens)
    start = QPointF(source.center().x() + source.width() * 0.3, source.bottom())
    end = QPointF(sink.center().x() - sink.width() * 0.3, sink.top() - 0.25 * unit)
    path = QPainterPath(start)
    right = lane.token.fate is Fate.ACCEPTED
    for step in range(1, _CURVE_POINTS + 1):
        along = share * step / _CURVE_POINTS
        path.lineTo(mix(start.x(), end.x(), ease(along)), mix(start.y(), end.y(), along))
    stroke(canvas, path, canvas.colours.of(lane.token.fate), 0.17 if plan.columns[index].labelled else 0.08)
    if plan.columns[index].labelled:
        paint_verdict(canvas, path.currentPosition(), right, mix(0.58, 0.72, plan.roomy) * unit)


def _word(canvas: Canvas, plan: MachineLayout, chip: Chip | None) -> tuple[str, str]:
    if chip is None:
        return "", ""
    fate = plan.moment.fate(chip)
    return fate_word(chip, fate), canvas.colours.purple if fate is Fate.DRAFTED else canvas.colours.of(fate)


def _paint_captions(canvas: Canvas, plan: MachineLayout) -> None:
    trace = plan.frame.trace
    lanes = plan.lanes
    if plan.frame.round is None:
        count = len(trace.header.prompt_ids)
        text = "the prompt" if "prompt" in trace.header.lacks else f"the prompt’s {counted(count, 'token')}"
        if count > len(lanes):
            text += f" (the last {len(lanes)} are drawn)"
        options = (f"{text}, all known, so all in one pass", text)
        text = first_fitting(canvas, options, plan.stack.width(), plan.note_size)
        canvas.text(plan.token_words, text, plan.note_size, canvas.colours.muted, CENTRE)
        return
    below = [
        _word(canvas, plan, lane.token if plan.moment.arrived(lane.depth) == 1 else None)
        for index, lane in enumerate(lanes)
    ]
    below[0] = ("known" if len(lanes) > 1 and plan.moment.arrived(0) == 1 else "", canvas.colours.muted)
    above = [_word(canvas, plan, lane.answer) for lane in lanes]
    if plan.moment.at_once and _MASKS_APPEAR[1] <= plan.moment.drafting < 1:
        block = plan.columns[1].cell(plan.token_words).united(plan.columns[-1].cell(plan.token_words))
        words = first_fitting(canvas, _BLOCK_WORDS, block.width(), plan.note_size, True)
        canvas.text(block, words, plan.note_size, canvas.colours.purple, CENTRE, bold=True)
    if plan.frame.round.is_tree:  # Its fates are mixed, so only those that decided the round are named.
        quiet = (Fate.DISCARDED.value, Fate.REVOKED.value)
        below, above = (
            [
                each if each[0] not in quiet and (column.labelled or each[0] == "guess") else ("", "")
                for each, column in zip(words, plan.columns, strict=True)
            ]
            for words in (below, above)
        )
    paint_words(canvas, plan.token_words, plan.columns, below, plan.note_size)
    paint_words(canvas, plan.answer_words, plan.columns, above, plan.note_size)


def _dropped(canvas: Canvas, plan: MachineLayout, cell: QRectF, chip: Chip) -> tuple[QRectF, float]:
    """Where a chip is while the round commits, and how strongly it shows."""
    share = plan.moment.committing if plan.frame.round else 0.0
    if chip.fate in _KEPT:
        return cell, mix(1, _AFTERGLOW, share)
    return cell.translated(0, 1.6 * canvas.unit * share**2), 1 - during(share, 0, 0.85)


def _paint_mask(canvas: Canvas, plan: MachineLayout, column: Column) -> None:
    """Draws the place of a guess in a block. All of them fill together."""
    cell = column.cell(plan.tokens)
    purple = canvas.colours.purple
    canvas.box(cell, canvas.tint(purple, 0.1))
    if plan.moment.filling:
        canvas.box(cell.adjusted(0, cell.height() * (1 - plan.moment.filling), 0, 0), canvas.tint(purple, 0.45))
    size = min(plan.size, plan.note_size)
    canvas.text(cell, first_fitting(canvas, ("mask", "?"), cell.width() - 2, size), size, align=CENTRE)


def _paint_token(canvas: Canvas, plan: MachineLayout, index: int, selection: TokenRef | None) -> None:
    chip = plan.lanes[index].token
    column = plan.columns[index]
    share = plan.moment.arrived(plan.lanes[index].depth)
    cell = column.cell(plan.tokens)
    if share < 1 and index and plan.moment.at_once:
        # In a tree, the guesses for one place all come of one mask.
        is_first = all(lane.depth != plan.lanes[index].depth for lane in plan.lanes[:index])
        veil = during(plan.moment.drafting, *_MASKS_APPEAR) * (1 - during(share, 0, 0.4))
        if is_first and veil:
            with canvas.faded(veil):
                _paint_mask(canvas, plan, column)
        opacity = during(share, 0, 0.6)
    elif share < 1:
        if index:
            start = centred(plan.outlet + QPointF(cell.width() / 2, 0), cell.width(), cell.height())
            share = during(share, 0.2, 1)
        else:
            start = QRectF(plan.stack.right() - cell.width(), plan.text.top(), cell.width(), cell.height())
        hop = -2.1 * canvas.unit * math.sin(math.pi * share) if index > 0 and plan.shape != "head" else 0
        cell = between(start, cell, ease(share)).translated(0, hop)
        opacity = during(share, 0, 0.2)
    else:
        cell, opacity = _dropped(canvas, plan, cell, chip)
    if opacity:
        with canvas.faded(opacity):
            paint_judged(canvas, cell, plan.moment, chip, plan.size, column.labelled)
        offer(canvas, cell, chip, selection, column.labelled)


def _paint_rising(canvas: Canvas, plan: MachineLayout, lane: Lane, column: Column) -> None:
    """Draws a token rising through the target. What comes out at the top is the one after it."""
    cell = column.cell(plan.answers)
    cell.moveCenter(QPointF(column.middle, plan.token_height))
    turned = during(plan.moment.passing, 0.74, 0.98)
    with canvas.faded(during(plan.moment.passing, 0, 0.08) * (1 if lane.answer else 1 - turned)):
        if not column.labelled:
            canvas.block(cell, canvas.tint(canvas.colours.blue, 0.6))
        else:
            canvas.box(cell, canvas.colours.panel, canvas.colours.blue, weight=0.13)
        if column.labelled and turned < 0.4:
            with canvas.faded(1 - turned / 0.4):
                canvas.text(cell, lane.token.label, plan.size, align=CENTRE, mono=True)
    if lane.answer and turned > 0.4:
        with canvas.faded(during(turned, 0.4, 1)):
            paint_judged(canvas, cell, plan.moment, lane.answer, plan.size, column.labelled)


def _paint_landings(canvas: Canvas, plan: MachineLayout, landings: list[tuple[QRectF, TextToken]]) -> None:
    share = ease(during(plan.moment.committing, 0, 0.85))
    for index, (place, token) in zip(kept_lanes(plan.frame, plan.lanes), landings, strict=False):
        answer = plan.lanes[index].answer
        column = plan.columns[index]
        if answer and share and place.left() >= plan.text.left():
            cell = between(column.cell(plan.answers), place, share)
            cell.moveTop(
                mix(plan.answers.top(), place.top(), plan.moment.committing**3)
            )  # Last, so as not to cross the text.
            label, size = (token.text, text_size(plan)) if share > 0.85 else (answer.label, plan.size)
            paint_chip(canvas, cell, label, token.fate, min(size, mix(plan.size, text_size(plan), share)))


def paint_moving_tokens(
    canvas: Canvas, plan: MachineLayout, landings: list[tuple[QRectF, TextToken]], selection: TokenRef | None
) -> None:
    pairs = list(zip(plan.lanes, plan.columns, strict=True))
    leaving = plan.moment.committing if plan.frame.round else 0.0
    for kept in (True, False) if plan.moment.passing else ():
        with canvas.faded(mix(1, 0.75, plan.moment.judging) * (1 if kept else 1 - during(leaving, 0, 0.25))):
            _paint_rails(canvas, plan, [pair for pair in pairs if (pair[0].token.fate in _KEPT) == kept])
    for index in range(len(pairs))[:: -1 if plan.moment.at_once else 1]:  # The newest token flies in over the masks.
        _paint_token(canvas, plan, index, selection)
    for lane, column in pairs if plan.moment.passing else ():
        if plan.moment.passing < 1:
            _paint_rising(canvas, plan, lane, column)
        elif lane.answer:
            cell, opacity = _dropped(canvas, plan, column.cell(plan.answers), lane.answer)
            if lane.answer.fate in _KEPT and leaving:  # It has left for the text, and its afterglow comes later.
                opacity = _AFTERGLOW * during(leaving, 0.7, 1)
            if opacity:
                with canvas.faded(opacity):
                    paint_judged(canvas, cell, plan.moment, lane.answer, plan.size, column.labelled)
                offer(canvas, cell, lane.answer, selection, column.labelled)
    if leaving < 0.5:
        with canvas.faded(1 - 2 * leaving):
            _paint_captions(canvas, plan)
            for index in range(1, len(pairs)):
                _paint_comparison(canvas, plan, index)
    _paint_landings(canvas, plan, landings)
