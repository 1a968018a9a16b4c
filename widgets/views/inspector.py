"""The inspector: why one token was accepted or rejected, over both models' odds at its position."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QRectF, Qt

from draftscope.app.analysis.candidates import candidate_labels
from draftscope.app.analysis.copying import Copy, copied_guess
from draftscope.app.analysis.explanation import Explanation, TokenOdds, byte_note, decisive_token, explain
from draftscope.app.analysis.fidelity import mechanism_of
from draftscope.app.analysis.labels import visible, with_bytes
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.things import Thing
from draftscope.app.analysis.token_labels import token_of
from draftscope.app.rules.rule import Mechanism
from draftscope.app.trace.events import Header
from draftscope.app.trace.rounds import Fate, TokenRef
from draftscope.widgets.drawing.canvas import CENTRE, LEFT, Canvas
from draftscope.widgets.drawing.lanes import SMALLEST_TYPE, first_fitting
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.scaling import enlarged
from draftscope.widgets.views.view import Button, View

EXACT = "exact-figures"

_TOP_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignTop
_PRINTED_SHARE = 0.27  # the most of the height
_LEAD_LETTERS = 60
_ROLES = {  # each in full, and in short
    Fate.PLAIN: ("the target's own", "the target's"),
    Fate.CORRECTION: ("the target's own: correction", "correction"),
    Fate.BONUS: ("the target's own: bonus", "bonus"),
    Fate.DISCARDED: ("discarded, never judged", "discarded"),
    Fate.REVOKED: ("revoked, thrown away", "revoked"),
}


class _Column(NamedTuple):
    title: str
    thing: Thing
    tip: str
    read: Callable[[TokenOdds], float | None]


_COLUMNS = (
    _Column("target p", Thing.P, "p: the target's odds for each token here.", lambda row: row.p),
    _Column("drafter q", Thing.Q, "q: the drafter's odds for each token here.", lambda row: row.q),
    _Column(
        "residual",
        Thing.RESIDUAL,
        "The residual: the odds by which the correction is drawn. A dash is a figure that the trace doesn't keep.",
        lambda row: row.residual,
    ),
)


def _inspected(scene: Scene) -> TokenRef | None:
    return scene.selection or decisive_token(scene.frame)


def _is_exact(scene: Scene) -> bool:
    return bool(scene.number(EXACT, 0))


def _labels(scene: Scene, ref: TokenRef, found: Explanation) -> list[str]:
    """The candidates' names. A part of a character is named by its bytes."""
    trace = scene.frame.trace
    tokens = [row.token for row in found.candidates]
    pieces = [trace.pieces.get(token, b"") for token in tokens]
    pairs = zip(pieces, candidate_labels(trace, ref, tokens), strict=True)
    return [label if with_bytes(piece) == visible(piece) else with_bytes(piece) for piece, label in pairs]


def _bytes(scene: Scene, ref: TokenRef, found: Explanation) -> str:
    """The line on the token's bytes. Those of plain ASCII count among the exact figures."""
    token = token_of(scene.frame.trace, ref, found.token)
    is_one_token = "tokens" not in scene.frame.trace.lacks
    return byte_note(token) if is_one_token and token.piece and (_is_exact(scene) or not token.piece.isascii()) else ""


def describe_inspection(scene: Scene) -> str:
    """The same in words, for screen readers."""
    ref = _inspected(scene)
    printed = _printed(scene) and f"The drafter printed: {_printed(scene)}"
    if ref is None:
        return printed
    found = explain(scene.frame, ref)
    lines = [found.fate.value, _bytes(scene, ref, found)]
    for label, row in zip(_labels(scene, ref, found), found.candidates, strict=True):
        figures = (f"{each.thing} = {text}" for each in _COLUMNS if (text := _figure(found, row, each, True)))
        lines.append(f"{label}: {', '.join(figures)}")
    copy = copied_guess(scene.frame.trace, ref)
    source = copy and f"Copied from {copy.places[0]}: …{copy.lead}{copy.text}"
    return "\n".join(filter(None, [*lines, found.rule, found.exact, source, printed]))


def _figure(found: Explanation, row: TokenOdds, column: _Column, exact: bool) -> str:
    value = column.read(row)
    return "" if value is None else found.figure(row.token, column.thing, value, exact)


def _bar(canvas: Canvas, rect: QRectF, value: float | None, figure: str, colour: str) -> None:
    rect = rect.adjusted(2, rect.height() * 0.08, -2, -rect.height() * 0.08)
    if value is None:
        canvas.text(rect, "–", 0.9, canvas.colours.muted, CENTRE)
        return
    canvas.box(rect, canvas.tint(canvas.colours.muted, 0.08))
    canvas.box(QRectF(rect.left(), rect.top(), rect.width() * value, rect.height()), canvas.tint(colour, 0.45))
    canvas.text(rect.adjusted(0.25 * canvas.unit, 0, 0, 0), figure, 0.9)


def _paint_table(canvas: Canvas, rect: QRectF, scene: Scene, ref: TokenRef, found: Explanation) -> None:
    unit = canvas.unit
    exact = _is_exact(scene)
    labels = _labels(scene, ref, found)
    shown = [each for each in _COLUMNS if any(each.read(row) is not None for row in found.candidates)]
    longest = max(canvas.width(label, 0.9, True, True) for label in labels) + 0.7 * unit
    width = max(4.2 * unit, (rect.width() - max(longest, 4 * unit)) / max(1, len(shown)))
    line = min(2.3 * unit, (rect.height() - 1.4 * unit) / len(labels))
    head, *body = rows(rect, 1.4 * unit, *[line] * len(labels))
    for column, cell in zip(shown, columns(head, 0, *[width] * len(shown))[1:], strict=True):
        title = first_fitting(canvas, (column.title, column.thing.value), width, 0.9, True)
        canvas.text(cell, title, 0.9, canvas.colours.of_thing(column.thing), CENTRE, bold=True)
        canvas.things.append((cell.adjusted(0, 0, 0, line * len(labels)), column.thing))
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
            _bar(
                canvas,
                cell,
                column.read(row),
                _figure(found, row, column, exact),
                canvas.colours.of_thing(column.thing),
            )


def _roles(header: Header, fate: Fate) -> tuple[str, ...]:
    """A user's code may write a token that isn't the target's own, and in a block every guess is tested."""
    mechanism = mechanism_of(header)
    if mechanism is Mechanism.UNKNOWN or (mechanism is Mechanism.BLOCK and fate is Fate.DISCARDED):
        return ("no guess" if fate is Fate.PLAIN else fate.value,)
    return _ROLES.get(fate, (fate.value,))


def _printed(scene: Scene) -> str:
    """What a user's drafter printed in the round of the inspected token, or else in the round on show."""
    frame = scene.frame
    index = scene.selection.round if scene.selection else frame.round_index
    return frame.trace.rounds[index].drafted.printed.rstrip() if 0 <= index < len(frame.trace.rounds) else ""


def _paint_printed(canvas: Canvas, rect: QRectF, printed: str) -> QRectF:
    """Draws its last lines along the bottom, and gives the room that is left."""
    line = 1.2 * SMALLEST_TYPE * canvas.unit
    lines = printed.splitlines()
    shown = lines[-max(1, int(_PRINTED_SHARE * rect.height() / line) - 1) :]
    above, _, box = rows(rect, 0, 0.3 * canvas.unit, (len(shown) + 1.2) * line)
    canvas.box(box, canvas.tint(canvas.colours.purple, 0.1))
    title, *cells = rows(box.adjusted(0.3 * canvas.unit, 0.1 * line, -0.3 * canvas.unit, 0), *[line] * (len(shown) + 1))
    part = "" if shown == lines else f" (last {len(shown)} of {len(lines)} lines)"
    words = first_fitting(canvas, (f"The drafter printed{part}", f"Printed{part}"), title.width(), SMALLEST_TYPE, True)
    canvas.text(title, words, SMALLEST_TYPE, canvas.colours.purple, bold=True)
    for cell, text in zip(cells, shown, strict=True):
        canvas.text(cell, text.expandtabs(4), SMALLEST_TYPE, mono=True)
    canvas.tips.append((box, printed))
    return above


def _paint_copy(canvas: Canvas, rect: QRectF, copy: Copy) -> QRectF:
    """Draws the guess where it was copied from, along the bottom, and gives the room that is left."""
    size = SMALLEST_TYPE
    line = 1.3 * size * canvas.unit
    above, _, box = rows(rect, 0, 0.2 * canvas.unit, 2.2 * line)
    canvas.box(box, canvas.tint(canvas.colours.purple, 0.1))
    title, passage = rows(box.adjusted(0.3 * canvas.unit, 0.1 * line, -0.3 * canvas.unit, 0), line, line)
    titles = [f"Copied from {place}" for place in copy.places]
    canvas.text(title, first_fitting(canvas, titles, title.width(), size, True), size, canvas.colours.purple, bold=True)
    width = min(passage.width() / 2, canvas.width(copy.text, size, mono=True) + 2)
    leads = (f"…{copy.lead[start:]}" for start in range(max(0, len(copy.lead) - _LEAD_LETTERS), len(copy.lead)))
    lead = next((each for each in leads if canvas.width(each, size, mono=True) + width + 2 < passage.width()), "…")
    before, guess, _ = columns(passage, canvas.width(lead, size, mono=True) + 1, width, 0)
    canvas.text(before, lead, size, canvas.colours.muted, mono=True)
    canvas.box(guess, canvas.tint(canvas.colours.purple, 0.3))
    canvas.text(guess, copy.text, size, mono=True)
    canvas.tips.append((box, f"{titles[0]}: …{copy.lead}{copy.text}"))
    return above


def _paint_title(canvas: Canvas, rect: QRectF, label: str, fate: Fate, roles: tuple[str, ...]) -> None:
    unit = canvas.unit
    room = rect.width() - canvas.width(roles[-1], 1.1, bold=True) - 0.8 * unit
    chip, _, name = columns(rect, min(canvas.width(label, 1.15, mono=True) + 1.2 * unit, room), 0.6 * unit, 0)
    canvas.chip(chip, label, fate, 1.15)
    canvas.text(name, first_fitting(canvas, roles, name.width(), 1.1, True), 1.1, canvas.colours.of(fate), bold=True)


def _paint_inspection(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    if printed := _printed(scene):
        rect = _paint_printed(canvas, rect, printed)
    ref = _inspected(scene)
    if ref is None:
        invitation = "Click any token to see why it was accepted or rejected."
        canvas.hint(rect, invitation if canvas.interactive else "There is no token to inspect yet.")
        return
    if copy := copied_guess(scene.frame.trace, ref):
        rect = _paint_copy(canvas, rect, copy)
    found = explain(scene.frame, ref)
    sentence = found.exact if _is_exact(scene) and found.exact else found.rule
    if note := _bytes(scene, ref, found):
        sentence = f"{sentence}\n{note}."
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
        label = token_of(scene.frame.trace, ref, found.token).label or "  "
        _paint_title(canvas, title, label, found.fate, _roles(scene.frame.trace.header, found.fate))
        if found.candidates:
            _paint_table(canvas, table, scene, ref, found)


def paint_inspector(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    """It changes as each guess or verdict lands, and stands still in between."""
    landed = scene.at(scene.frame.last_landing)
    key = (landed.frame, landed.selection, _is_exact(scene))
    canvas.still("inspector", key, rect, lambda canvas: _paint_inspection(canvas, rect, landed))


VIEWS = [
    View(
        name="inspector",
        title="Inspector",
        help="Why one token was accepted or rejected.",
        place="side",
        new_painter=lambda: paint_inspector,
        caption=None,
        moves=True,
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
