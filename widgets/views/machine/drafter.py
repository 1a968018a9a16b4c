"""The drafter, drawn by what it guesses from."""

import math

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainterPath

from draftscope.app.analysis.copying import copied_passage
from draftscope.app.analysis.labels import harmless, short_name
from draftscope.app.analysis.machine import (
    drafter_of,
    layers_and_weights,
    memory_size,
    size_facts,
    size_ratio,
)
from draftscope.app.analysis.things import Thing
from draftscope.app.drafters.typed import TYPED
from draftscope.widgets.drawing.canvas import CENTRE, Canvas
from draftscope.widgets.drawing.lanes import SMALLEST_TYPE, centred, first_fitting, paint_token_label, stroke
from draftscope.widgets.drawing.layout import rows
from draftscope.widgets.drawing.motion import mix
from draftscope.widgets.views.machine.layout import DEPTH, MachineLayout
from draftscope.widgets.views.machine.taps import paint_tapping_drafter
from draftscope.widgets.views.machine.target import Line, paint_lines, paint_note, paint_stack

_NOTES = {
    "none": "Plain decoding: each pass takes one token in, and gives the next one out.",
    "future": "cheats: it reads the answer of an earlier run",
    "nothing": "reads nothing, and picks tokens at random",
}
_DIE = ((-1, -1), (1, -1), (0, 0), (-1, 1), (1, 1))


def _flash(plan: MachineLayout) -> float:
    return 0.0 if plan.moment.beat is None else math.sin(math.pi * plan.moment.beat)


def _title(canvas: Canvas, plan: MachineLayout) -> Line:
    kind = drafter_of(plan.frame)
    names = (kind.noun[:1].upper() + kind.noun[1:], "Lookup" if kind.remembers else "Drafter")
    return names, mix(1.15, 1.4, plan.roomy), canvas.colours.text, True


def _size_line(canvas: Canvas, plan: MachineLayout) -> Line:
    trace = plan.frame.trace
    memory = memory_size(trace.header.drafter.memory_bytes) if trace.header.drafter.memory_bytes else ""
    ratio = size_ratio(trace)
    whole = plan.stack.width() * plan.stack.height()
    to_scale = ratio and math.isclose(plan.drafter.width() * plan.drafter.height() / whole, ratio, rel_tol=0.05)
    note = "drawn to scale" if to_scale else "not to scale"
    options = (f"{memory}, {note}", f"{memory}, {note.removeprefix('drawn ')}", memory) if memory else (note,)
    return options, plan.note_size, canvas.colours.muted, False


def _above(canvas: Canvas, plan: MachineLayout) -> QRectF:
    bottom = plan.drafter.top() - 0.5 * canvas.unit
    return QRectF(plan.left.topLeft(), QPointF(plan.left.right() - 0.8 * canvas.unit, bottom))


def _paint_small_stack(canvas: Canvas, plan: MachineLayout) -> None:
    info = plan.frame.trace.header.drafter
    body = plan.drafter
    front = None if plan.moment.beat is None else mix(body.bottom(), body.top(), plan.moment.beat * 1.8)
    paint_stack(canvas, body, 0.55 * DEPTH * canvas.unit, info.layers, canvas.colours.purple, front, 0.6 + _flash(plan))
    key = (plan.frame.trace, body.getRect())
    canvas.still("drafter", key, _above(canvas, plan), lambda canvas: _describe_small_stack(canvas, plan))


def _describe_small_stack(canvas: Canvas, plan: MachineLayout) -> None:
    info = plan.frame.trace.header.drafter
    body = plan.drafter
    room = _above(canvas, plan)
    facts = [(short_name(harmless(info.name)),), *size_facts(info)]
    lines = [_title(canvas, plan)]
    lines += [(fact, plan.note_size, canvas.colours.muted, False) for fact in facts]
    lines.append(_size_line(canvas, plan))
    while len(lines) > 2 and sum(1.28 * line[1] * canvas.unit for line in lines) > room.height():
        del lines[-2]
    room.setTop(max(room.top(), room.bottom() - sum(1.28 * line[1] * canvas.unit for line in lines)))
    paint_lines(canvas, room, lines)
    canvas.tips.append((body, ", ".join(wordings[0] for wordings in facts)))


def _paint_head(canvas: Canvas, plan: MachineLayout) -> None:
    """Draws a head. It sits on the target, and is fed the top layer's output and the token that came of it."""
    unit = canvas.unit
    colours = canvas.colours
    slab = plan.drafter
    size = plan.note_size
    canvas.box(slab, canvas.tint(colours.purple, 0.45 + round(0.3 * _flash(plan), 1)))
    width = (slab.right() if plan.right.width() else plan.left.right()) - plan.left.left()
    heading = QRectF(plan.left.left(), plan.left.top(), width, slab.top() - plan.left.top() - 0.15 * unit)
    lines = [_title(canvas, plan), _size_line(canvas, plan)]
    spare = heading.height() - sum(1.28 * line[1] * unit for line in lines)
    if spare >= 0:
        paint_lines(canvas, heading.adjusted(0, spare, 0, 0), lines)
    else:  # Its size goes beside its name.
        names, name_size, _, _ = lines[0]
        name = first_fitting(canvas, names, width, name_size, True)
        canvas.text(heading, name, name_size, bold=True)
        rest = heading.adjusted(canvas.width(name, name_size, bold=True) + 0.5 * unit, 0.15 * unit, 0, 0)
        canvas.text(rest, first_fitting(canvas, lines[1][0], rest.width(), size), size, colours.muted)
    canvas.tips.append((slab, ", ".join(layers_and_weights(plan.frame.trace.header.drafter)) or lines[0][0][0]))

    side = QRectF(plan.left.left(), plan.stack.top() + 1.3 * unit, plan.left.width() - 1.7 * unit, 0)
    side.setBottom(plan.left.bottom())
    line = 1.3 * size * unit
    chip = mix(1.5, 1.9, plan.roomy) * unit
    card = QRectF(side.left(), side.top(), side.width(), 2 * chip + 2 * line + 0.7 * unit)
    canvas.box(card, canvas.tint(colours.purple, 0.07))
    first, state, second, token = rows(card.adjusted(0.4 * unit, 0.25 * unit, -0.4 * unit, 0), line, chip, line, chip)
    fed = first_fitting(canvas, ("is fed the target’s last", "is fed the last", "is fed the"), first.width(), size)
    canvas.text(first, fed, size, colours.muted, CENTRE)
    canvas.box(state, canvas.tint(colours.blue, 0.3))
    canvas.text(
        state, first_fitting(canvas, ("hidden state", "state"), state.width(), size, True), size, None, CENTRE, True
    )
    also = first_fitting(canvas, ("and the newest token", "and the token", "and"), second.width(), size)
    canvas.text(second, also, size, colours.muted, CENTRE)
    newest = plan.lanes[0].token if plan.frame.round else plan.lanes[-1].answer
    label = newest.label if newest and (plan.frame.round or plan.moment.passing == 1) else ""
    canvas.chip_shape(token, plan.lanes[0].token.fate)
    paint_token_label(canvas, token, label, max(SMALLEST_TYPE, min(plan.size, size * 1.1)))
    x = min(card.right() - 0.8 * unit, max(card.center().x(), slab.left() + unit))
    canvas.arrow(QPointF(x, card.top()), QPointF(x, slab.bottom() + 2), colours.purple, 0.14)
    start = QPointF(plan.stack.left(), plan.stack.top() + 2)
    y = state.center().y()
    wire = QPainterPath(start)
    bend = plan.stack.left() - 0.7 * unit
    wire.quadTo(QPointF(bend, start.y()), QPointF(bend, start.y() + 0.7 * unit))
    wire.lineTo(bend, y - 0.5 * unit)
    wire.quadTo(QPointF(bend, y), QPointF(bend - 0.5 * unit, y))
    stroke(canvas, wire, colours.blue, 0.14)
    canvas.arrow(wire.currentPosition(), QPointF(state.right() + 2, y), colours.blue, 0.14)
    if card.bottom() < plan.tokens.top():
        words = QRectF(card.left(), plan.tokens.top(), card.width(), plan.tokens.height())
        gives = first_fitting(canvas, ("the head’s guesses", "its guesses"), words.width(), size)
        canvas.text(words, gives, size, colours.purple, CENTRE)
        _paint_way_in(canvas, plan, words)


def _describe_tapping_drafter(canvas: Canvas, plan: MachineLayout, room: QRectF) -> None:
    paint_lines(canvas, room, [_title(canvas, plan), _size_line(canvas, plan)])


def _paint_die(canvas: Canvas, plan: MachineLayout, card: QRectF) -> None:
    side = card.height() * 0.6
    canvas.box(centred(card.center(), side, side), canvas.colours.panel, canvas.colours.purple)
    canvas.painter.setPen(Qt.PenStyle.NoPen)
    canvas.painter.setBrush(canvas.tint(canvas.colours.purple, 0.8))
    for x, y in _DIE[:: 1 + plan.frame.shown_guesses % 2]:
        canvas.painter.drawEllipse(card.center() + QPointF(x, y) * side * 0.25, side * 0.08, side * 0.08)


def _paint_passage(canvas: Canvas, plan: MachineLayout, card: QRectF) -> None:
    """Draws the words that matched, above the words that followed them then."""
    passage = copied_passage(plan.frame)
    size = plan.note_size
    inner = card.adjusted(0.4 * canvas.unit, 0.25 * canvas.unit, -0.4 * canvas.unit, -0.25 * canvas.unit)
    if passage is None:
        idle = "nothing to copy" if plan.frame.round and not plan.frame.round.guesses else "the text so far"
        canvas.paragraph(inner, idle, size, canvas.colours.muted, CENTRE)
        return
    places, lead, copied = passage
    letters = max(4, int(inner.width() / canvas.width("m", size, mono=True)) - 1)
    upper, lower = rows(inner, inner.height() / 2, 0)
    canvas.text(upper, "…" + lead[-letters:], size, canvas.colours.muted, mono=True)
    canvas.box(lower.adjusted(-2, 1, 2, -1), canvas.tint(canvas.colours.purple, 0.3))
    canvas.text(lower, copied if len(copied) <= letters + 1 else copied[:letters] + "…", size, mono=True)
    canvas.tips.append((card, f"From {places[0]}: {lead}{copied}"))


def _source_note(canvas: Canvas, plan: MachineLayout, room: QRectF) -> str:
    """Names the other run, as fully as fits under the title."""
    passage = copied_passage(plan.frame)
    notes = [f"copies from {place}" for place in passage.places] if passage else [""]
    height = room.height() - 1.28 * _title(canvas, plan)[1] * canvas.unit
    fitting = (note for note in notes if canvas.paragraph_height(note, room.width(), plan.note_size) <= height)
    return next(fitting, notes[-1])


def _paint_card(canvas: Canvas, plan: MachineLayout) -> None:
    card = plan.drafter
    colours = canvas.colours
    unit = canvas.unit
    room = _above(canvas, plan)
    kind = drafter_of(plan.frame)
    canvas.box(card, canvas.tint(colours.purple, 0.1 + round(0.2 * _flash(plan), 2)))
    note = _NOTES.get(plan.shape) or ("typed by you" if kind is TYPED else harmless(kind.label))
    if plan.shape == "text":
        x = card.left() + 0.5 * unit
        recalls = plan.frame.round is not None and plan.frame.round.drafted.recalled is not None
        if plan.text.left() < x and not recalls:
            canvas.arrow(QPointF(x, card.top()), QPointF(x, plan.text.bottom() + 3), colours.purple, 0.14)
            room.setLeft(x + 0.8 * unit)
        note = "reads the text so far" if kind.runs_user_code else "copies what came next the last time"
        note = _source_note(canvas, plan, room) if recalls else note
        _paint_passage(canvas, plan, card)
    elif plan.shape == "nothing":
        _paint_die(canvas, plan, card)
    elif plan.shape == "future":
        canvas.paragraph(card, "the text to come", plan.note_size, colours.purple, CENTRE)
    else:
        canvas.text(card, "?", 1.8, colours.purple, CENTRE, bold=True)
    title = _title(canvas, plan)
    needed = 1.28 * title[1] * unit + canvas.paragraph_height(note, room.width(), plan.note_size)
    room.setTop(max(room.top(), room.bottom() - needed - 1))
    room.setTop(paint_lines(canvas, room, [title]))
    paint_note(canvas, room, note, plan.note_size)


def _paint_badge(canvas: Canvas, plan: MachineLayout) -> None:
    """Draws a drafter that has no side of its own: its name, under the gutter."""
    badge = plan.drafter
    colours = canvas.colours
    info = plan.frame.trace.header.drafter
    names = _title(canvas, plan)[0]
    canvas.box(badge, canvas.tint(colours.purple, 0.3 + round(0.3 * _flash(plan), 1)))
    name = first_fitting(canvas, names, badge.width(), SMALLEST_TYPE, True)
    canvas.text(badge, name, SMALLEST_TYPE, align=CENTRE, bold=True)
    canvas.tips.append((badge, ", ".join([names[0], *layers_and_weights(info)])))
    if plan.shape in ("stack", "head", "taps", "block") and info.memory_bytes:
        below = QRectF(badge.left(), plan.token_words.top(), badge.width(), plan.token_words.height())
        canvas.text(below, memory_size(info.memory_bytes), SMALLEST_TYPE, colours.muted, CENTRE)
    if plan.shape in ("head", "taps", "block"):  # It is fed the target's hidden states.
        x = badge.center().x()
        canvas.arrow(QPointF(x, plan.stack.bottom()), QPointF(x, badge.top() - 1), colours.blue, 0.14)


def _paint_way_in(canvas: Canvas, plan: MachineLayout, source: QRectF) -> None:
    unit = canvas.unit
    y = plan.tokens.center().y()
    start = source.right() + (0.7 if plan.left.width() else 0.2) * unit
    end = plan.stack.left() + plan.gutter.width() - 0.2 * unit
    canvas.arrow(QPointF(start, y), QPointF(end, y), canvas.colours.purple, 0.14)


def paint_drafter(canvas: Canvas, plan: MachineLayout) -> None:
    unit = canvas.unit
    if plan.shape != "none":
        canvas.things.append((plan.drafter, Thing.DRAFTER))
    if not plan.left.width():
        if plan.shape != "none":
            _paint_badge(canvas, plan)
            _paint_way_in(canvas, plan, plan.drafter)
        return
    if plan.shape == "none":
        room = QRectF(plan.left.left(), plan.stack.top(), plan.left.width() - unit, 0)
        room.setBottom(plan.left.bottom())
        room.setTop(paint_lines(canvas, room, [_title(canvas, plan)]))
        paint_note(canvas, room, _NOTES["none"], plan.note_size)
        return
    if plan.shape == "head":
        _paint_head(canvas, plan)
        return
    if plan.shape == "stack":
        _paint_small_stack(canvas, plan)
    elif plan.shape in ("taps", "block"):
        paint_tapping_drafter(canvas, plan, _flash(plan))
        room = QRectF(plan.left.topLeft(), QPointF(plan.left.right() - 0.8 * unit, plan.stack.top()))
        key = (plan.frame.trace, plan.drafter.getRect())
        canvas.still("drafter", key, room, lambda canvas: _describe_tapping_drafter(canvas, plan, room))
    else:
        _paint_card(canvas, plan)
    _paint_way_in(canvas, plan, plan.drafter)
