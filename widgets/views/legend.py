"""The one legend, and the marker that shows where plain decoding would be."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor

from draftscope.app.analysis.arrivals import round_noun
from draftscope.app.analysis.fidelity import mechanism_of, warning_of
from draftscope.app.analysis.labels import counted
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.text_words import INFERRED_MEANINGS, fate_meaning
from draftscope.app.analysis.things import Thing
from draftscope.app.exports.palette import legend_of, states_in
from draftscope.app.rules.rule import Mechanism
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.rounds import Fate
from draftscope.app.trace.trace import Trace
from draftscope.widgets.drawing.canvas import CENTRE, Canvas
from draftscope.widgets.drawing.lanes import first_fitting
from draftscope.widgets.drawing.layout import columns

FULL_ENTROPY_BITS = 5

_SIZE = 0.9
_GAP = 0.4
_SCALE_WIDTH = 32  # in type sizes, with its title
_INFERRED = ("inferred from arrival times; rejected guesses don’t show", "inferred from arrival times", "inferred", "")
_MEANINGS = {
    Fate.DRAFTED: "A guess that the target hasn't judged yet.",
    Fate.ACCEPTED: "A guess that passed the target's check. It stays in the text.",
    Fate.REJECTED: (
        "A guess that didn't pass the target's check. Paler tokens are thrown away with it:\n"
        "discarded: a later guess, which is never judged\n"
        "revoked: what the target computed to follow a guess that wasn't accepted"
    ),
    Fate.CORRECTION: (
        "A token that the target chose itself:\n"
        "correction: in place of a rejected guess\n"
        "bonus: after the last guess, when all were accepted\n"
        "plain: from a pass without guesses"
    ),
}


def doubt_shade(canvas: Canvas, doubt: float) -> QColor:
    return canvas.tint(canvas.colours.of_thing(Thing.P), 0.04 + 0.52 * min(1.0, doubt))


def _scale(canvas: Canvas, rect: QRectF, title: str, steps: dict[str, float]) -> None:
    canvas.text(rect, title, _SIZE, canvas.colours.muted)
    left = rect.left() + canvas.width(title, _SIZE) + canvas.unit
    for index, (label, doubt) in enumerate(steps.items()):
        box = QRectF(left + index * 3.2 * canvas.unit, rect.top(), 3 * canvas.unit, rect.height())
        canvas.box(box, doubt_shade(canvas, doubt))
        canvas.text(box, label, _SIZE, align=CENTRE)


def plain_position(frame: Frame) -> int | None:
    """The number of tokens that plain decoding would have by now, in a run that races it."""
    return frame.plain_token_count if frame.trace.header.settings.speculates else None


def paint_plain_marker(canvas: Canvas, x: float, line: QRectF) -> None:
    size = 0.42 * canvas.unit
    painter = canvas.painter
    canvas.line(QPointF(x, line.top()), QPointF(x, line.bottom()), canvas.colours.text, 0.2)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(canvas.colours.text))
    top = line.top() - 0.12 * canvas.unit
    painter.drawPolygon([QPointF(x - size, top), QPointF(x + size, top), QPointF(x, top + 1.3 * size)])


def _race_words(frame: Frame) -> str:
    plain = plain_position(frame)
    if plain is None:
        return ""
    lead = frame.judged_token_count - plain
    return (
        "plain is level" if not lead else f"plain is {counted(abs(lead), 'token')} {'behind' if lead > 0 else 'ahead'}"
    )


def _state_width(canvas: Canvas, name: str) -> float:
    return canvas.width(name, _SIZE) + 0.9 * canvas.unit


def _tip(trace: Trace, fate: Fate) -> str:
    """Under the usual rules it tells of the finer fates too."""
    header = trace.header
    if trace.rounds_inferred:
        return INFERRED_MEANINGS[fate]
    if mechanism_of(header) in (Mechanism.UNKNOWN, Mechanism.BLOCK) or warning_of(header):
        finer = {Fate.REJECTED: [Fate.DISCARDED], Fate.CORRECTION: [Fate.BONUS, Fate.PLAIN]}.get(fate, [])
        return "\n".join(fate_meaning(header, each) for each in (fate, *finer))
    return _MEANINGS[fate]


def _paint_states(canvas: Canvas, rect: QRectF, trace: Trace, states: list[Fate]) -> None:
    left = rect.left()
    for fate in states:
        name = legend_of(trace.header)[fate]
        chip = QRectF(left, rect.top() + 1, _state_width(canvas, name), rect.height() - 2)
        canvas.chip(chip, name, fate, _SIZE, mono=False)
        canvas.tips.append((chip, _tip(trace, fate)))
        left = chip.right() + _GAP * canvas.unit
    if trace.rounds_inferred:
        rest = QRectF(left + _GAP * canvas.unit, rect.top(), rect.right() - left - _GAP * canvas.unit, rect.height())
        canvas.text(rest, first_fitting(canvas, _INFERRED, rest.width(), _SIZE), _SIZE, canvas.colours.muted)


def _paint_race(canvas: Canvas, rect: QRectF, frame: Frame, least_left: float) -> QRectF:
    """Explains the marker at the right end, if that leaves enough room. Gives what is left."""
    words = _race_words(frame)
    rest, marker, label = columns(rect, 0, 1.4 * canvas.unit, canvas.width(words, bold=True) + 2)
    if not words or rest.width() < least_left:
        return rect
    paint_plain_marker(canvas, marker.center().x(), marker.adjusted(0, 3, 0, -2))
    canvas.text(label, words, bold=True)
    canvas.tips.append(
        (marker.united(label), "Where plain decoding, with one pass for each token, would be after the same time.")
    )
    return rest


def paint_legend(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    states = states_in(scene.frame.trace)
    names = legend_of(scene.frame.trace.header)
    states_width = sum(_state_width(canvas, names[fate]) + _GAP * canvas.unit for fate in states)
    rect = _paint_race(
        canvas, rect, scene.frame, states_width if scene.colouring == "fate" else _SCALE_WIDTH * canvas.unit
    )
    if scene.colouring == "probability":
        steps = {f"{1 - step / 4:g}": step / 4 for step in range(5)}
        _scale(canvas, rect, "The target's probability of each token", steps)
        canvas.tips.append((rect, "How likely the target thought the token that it wrote. Darker is less sure."))
    elif scene.colouring == "entropy":
        steps = {str(bits): bits / FULL_ENTROPY_BITS for bits in range(FULL_ENTROPY_BITS + 1)}
        _scale(canvas, rect, "The target's entropy, in bits", steps)
        canvas.tips.append((rect, "How open the choice was. Each bit doubles the number of equally good tokens."))
    elif scene.colouring == "round":
        noun = round_noun(scene.frame.trace)
        meaning = ", so one stretch is one pass" if noun == "round" else ""
        canvas.text(rect, f"The colour changes with each {noun}{meaning}.", _SIZE, canvas.colours.muted)
    else:
        _paint_states(canvas, rect, scene.frame.trace, states)
