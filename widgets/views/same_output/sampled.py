"""The drafter's odds laid over the target's, beside a histogram of what the rule writes."""

from functools import partial

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush

from draftscope.app.analysis.contrast import visible_apart
from draftscope.app.analysis.labels import chance, visible
from draftscope.app.analysis.overlap import Histogram, Overlap, as_changed, dragged_to, recorded_overlap, tally_of
from draftscope.app.analysis.scene import Scene, Values
from draftscope.widgets.drawing.canvas import RIGHT, Canvas
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.scaling import enlarged

_CONTEXT_TOKENS = 8
_FILL = 0.62


def shown_overlap(scene: Scene) -> Overlap | None:
    recorded = None if scene.frame.trace.header.lacks else recorded_overlap(scene)
    return recorded and as_changed(scene, recorded)


def _labels(scene: Scene, overlap: Overlap) -> list[str]:
    return [*visible_apart(scene.frame.trace.pieces, overlap.tokens), "all others"]


def odds_caption(scene: Scene) -> str:
    overlap = shown_overlap(scene)
    if overlap is None:
        return ""
    tally = tally_of(scene, overlap)
    if tally.draws:
        gap = max(abs(share - p) for share, p in zip(tally.shares, overlap.p, strict=True))
        return (
            f"Of {tally.draws:,} tries, {sum(tally.accepted):,} were accepted and {sum(tally.corrected):,} corrected. "
            f"Whatever the drafter's odds, the sum follows the target's: here to within {gap * 100:.1f} points."
        )
    if overlap.picked:
        return (
            "A picked guess is offered every time, but kept only as often as the target would write it. "
            "Corrections make up the rest of the target's odds."
        )
    return (
        "Where the two models' odds overlap, a guess is accepted. What sticks out is rejected, "
        "and corrections fill exactly what the target is missing."
    )


def describe_odds(scene: Scene) -> str:
    overlap = shown_overlap(scene)
    if overlap is None:
        return _reason_for_nothing(scene)
    tally = tally_of(scene, overlap)
    lines = [
        f"{label}: target {chance(p)}, drafter {chance(q)}" + (f", written {chance(share)}" if tally.draws else "")
        for label, p, q, share in zip(_labels(scene, overlap), overlap.p, overlap.q, tally.shares, strict=True)
    ]
    return "\n".join([odds_caption(scene), f"{chance(overlap.acceptance)} accepted", *lines])


def _reason_for_nothing(scene: Scene) -> str:
    if scene.frame.trace.header.lacks:
        return "This picture needs the drafter's odds and the target's, which the server doesn't tell."
    return "No guess has been judged, so every token was drawn straight from the target's odds."


def _span(track: QRectF, start: float, end: float, scale: float) -> QRectF:
    left, right = (track.width() * min(1.0, share / scale) for share in (start, end))
    return QRectF(track.left() + left, track.top(), max(0.0, right - left), track.height())


def _fill(canvas: Canvas, rect: QRectF, colour: str, hatched: bool = False) -> None:
    canvas.block(rect, canvas.tint(colour, 0.2 if hatched else _FILL))
    if hatched:
        canvas.painter.fillRect(rect, QBrush(canvas.tint(colour, 0.75), Qt.BrushStyle.BDiagPattern))


def _outline(canvas: Canvas, rect: QRectF) -> None:
    right = max(rect.right(), rect.left() + 1)
    weight = max(1.0, round(canvas.unit * 0.1))
    colour = canvas.colours.text
    for y in (rect.top(), rect.bottom() - weight):
        canvas.block(QRectF(rect.left(), y, right - rect.left(), weight), colour)
    for x in (rect.left(), max(rect.left(), right - weight)):
        canvas.block(QRectF(x, rect.top(), weight, rect.height()), colour)


def _knob(canvas: Canvas, centre: QPointF, radius: float) -> None:
    canvas.painter.setPen(Qt.PenStyle.NoPen)
    for size, colour in ((radius + 1.5, canvas.colours.panel), (radius, canvas.colours.purple)):
        canvas.painter.setBrush(canvas.tint(colour, 0.8 if canvas.colours.dark else 1))
        canvas.painter.drawEllipse(centre, size, size)


def _track(canvas: Canvas, row: QRectF, figures: float) -> tuple[QRectF, QRectF]:
    track, _, numbers = columns(row, 0, 0.5 * canvas.unit, figures)
    inset = row.height() * 0.14
    track = QRectF(track.adjusted(0, inset, 0, -inset).toRect())
    canvas.block(track, canvas.tint(canvas.colours.muted, 0.06))
    return track, numbers


def _drag(overlap: Overlap, index: int, track: QRectF, scale: float, point: QPointF) -> Values:
    return dragged_to(overlap, index, scale * min(1.0, (point.x() - track.left()) / track.width()))


def _paint_overlap_row(canvas: Canvas, row: QRectF, overlap: Overlap, index: int, scale: float) -> None:
    p = overlap.p[index]
    q = overlap.q[index]
    kept = overlap.kept[index]
    colours = canvas.colours
    unit = canvas.unit
    track, numbers = _track(canvas, row, 6.8 * unit)
    _fill(canvas, _span(track, 0, kept, scale), colours.blue)
    _fill(canvas, _span(track, kept, q, scale), colours.vermilion, hatched=True)
    _fill(canvas, _span(track, kept, p, scale), colours.amber)
    _outline(canvas, _span(track, 0, p, scale))
    _knob(canvas, QPointF(_span(track, 0, q, scale).right(), track.center().y()), min(0.36 * unit, track.height() / 2))
    for cell, value, colour in zip(columns(numbers, 3.4 * unit, 0), (p, q), (None, colours.purple), strict=True):
        canvas.text(cell, chance(value), 0.9, colour, RIGHT)
    grip = QRectF(track.left() - 0.5 * unit, row.top(), track.width() + unit, row.height())
    canvas.handles.append((grip, partial(_drag, overlap, index, track, scale)))
    canvas.tips.append((grip, "Drag to change the drafter's odds for this token."))


def _paint_tally_row(canvas: Canvas, row: QRectF, p: float, tally: Histogram, index: int, scale: float) -> None:
    track, number = _track(canvas, row, 3.2 * canvas.unit)
    whole = max(1000, tally.draws)  # the first thousand fill the outline; after that it only gets more exact
    accepted = tally.accepted[index] / whole
    both = (tally.accepted[index] + tally.corrected[index]) / whole
    _fill(canvas, _span(track, 0, accepted, scale), canvas.colours.blue)
    _fill(canvas, _span(track, accepted, both, scale), canvas.colours.amber)
    _outline(canvas, _span(track, 0, p, scale))
    if tally.draws:
        canvas.text(number, chance(tally.shares[index]), 0.9, align=RIGHT, bold=True)
        canvas.tips.append((row, f"{tally.accepted[index]:,} accepted, {tally.corrected[index]:,} as corrections"))


def _paint_legend(canvas: Canvas, rect: QRectF, overlap: Overlap) -> None:
    unit = canvas.unit
    colours = canvas.colours
    share = overlap.acceptance
    roomy = rect.width() > 58 * unit
    entries = [
        ("outline", "target's odds" if roomy else "target"),
        ("knob", "drafter's odds (drag)" if roomy else "drafter"),
        (colours.blue, f"accepted {chance(share)}"),
        (colours.vermilion, f"rejected {chance(1 - share)}"),
        (colours.amber, f"{'corrections fill the gaps' if roomy else 'corrections'} {chance(1 - share)}"),
    ]
    widths = [canvas.width(text, 0.95) + 1.4 * unit for _, text in entries]
    gap = (rect.width() - sum(widths)) / (len(entries) - 1)
    x = rect.left()
    for (kind, text), width in zip(entries, widths, strict=True):
        swatch = QRectF(round(x), round(rect.center().y() - 0.45 * unit), unit, round(0.9 * unit))
        if kind == "outline":
            _outline(canvas, swatch)
        elif kind == "knob":
            _knob(canvas, swatch.center(), 0.36 * unit)
        else:
            _fill(canvas, swatch, kind, hatched=kind == colours.vermilion)
        canvas.text(QRectF(x + 1.4 * unit, rect.top(), width, rect.height()), text, 0.95)
        x += width + gap


def _question(canvas: Canvas, scene: Scene, overlap: Overlap, width: float) -> str:
    trace = scene.frame.trace
    before = trace.tokens[max(0, overlap.position - _CONTEXT_TOKENS) : overlap.position]
    emitted = trace.rounds[overlap.round_index].emitted  # a live round may not be committed yet
    before += emitted[: max(0, overlap.position - len(trace.tokens))]
    for start in range(len(before)):
        words = " ".join(
            visible(word) for word in b"".join(trace.pieces[each] for each in before[start:]).split(b" ") if word
        )
        question = f"After “{'…' if overlap.position > len(before) - start else ''}{words}”"
        if canvas.width(question, 1.0, bold=True) <= width:
            return question
    return f"Token {overlap.position + 1}"


def paint_odds(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    recorded = recorded_overlap(scene)
    overlap = shown_overlap(scene)
    if recorded is None or overlap is None:
        canvas.hint(rect, _reason_for_nothing(scene))
        return
    tally = tally_of(scene, overlap)
    labels = _labels(scene, overlap)
    scale = min(1.0, max(1.3 * max(*recorded.p, *recorded.q), *overlap.q))
    with enlarged(canvas, rect, 50, 4.2 + 1.9 * len(labels)):
        unit = canvas.unit
        muted = canvas.colours.muted
        head, body, _, legend = rows(rect, 1.7 * unit, 0, 0.3 * unit, 1.5 * unit)
        names = min(max(canvas.width(label, 0.95, mono=True) for label in labels) + 0.2 * unit, 0.22 * rect.width())
        right = (rect.width() - names - 6 * unit) / 2
        weights = (names, 0.8 * unit, 0, 1.6 * unit, right)

        title, target, drafter, _, outcome = columns(head, 0, 3.4 * unit, 3.4 * unit, 1.6 * unit, right)
        canvas.text(title, _question(canvas, scene, overlap, title.width()), bold=True)
        canvas.text(target, "target", 0.9, align=RIGHT, bold=True)
        canvas.text(drafter, "yours" if overlap.changed else "drafter", 0.9, canvas.colours.purple, RIGHT, bold=True)
        written = f"Written in {tally.draws:,} tries" if tally.draws else "Written: no tries yet"
        canvas.text(outcome, written, colour=None if tally.draws else muted, bold=True)

        for index, (label, row) in enumerate(
            zip(labels, rows(body, *[body.height() / len(labels)] * len(labels)), strict=True)
        ):
            name, _, odds, _, histogram = columns(row, *weights)
            is_rest = index == len(overlap.tokens)
            canvas.text(name, label, 0.95, muted if is_rest else None, RIGHT, mono=not is_rest)
            canvas.tips.append(
                (name, "The trace keeps only the likeliest tokens. The rest count as one here." if is_rest else label)
            )
            _paint_overlap_row(canvas, odds, overlap, index, scale)
            _paint_tally_row(canvas, histogram, overlap.p[index], tally, index, scale)
        _paint_legend(canvas, legend, overlap)
