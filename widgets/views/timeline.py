"""Real milliseconds of the last few rounds, above plain decoding of the same tokens."""

from PySide6.QtCore import QRectF

from app.analysis.labels import counted, milliseconds, visible
from app.analysis.scene import Scene
from app.trace.rounds import TokenRef
from widgets.drawing.canvas import CENTRE, RIGHT, Canvas
from widgets.drawing.layout import columns, rows
from widgets.views.view import View

_ROUNDS = 4


def paint_timeline(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    frame, trace, unit, colours = scene.frame, scene.frame.trace, canvas.unit, canvas.colours
    if not frame.whole_rounds:
        canvas.hint(rect, "The timeline starts with the first whole round.")
        return
    first = max(0, frame.whole_rounds - _ROUNDS)
    positions = range(trace.totals[first].emitted + 1, frame.token_count)
    plain = trace.baseline.seconds[positions.start - 1 : positions.stop - 1] if trace.baseline else []
    spent = frame.totals.elapsed_s - trace.totals[first].elapsed_s
    lane = min(3 * unit, (rect.height() - 2.6 * unit) / 2)
    rect = rect.adjusted(0, (rect.height() - 2 * lane - 2.6 * unit) / 2, 0, 0)
    key, _, ours, _, theirs = rows(rect, 1.5 * unit, 0.6 * unit, lane, 0.4 * unit, lane)
    scale = (rect.width() - 11 * unit) / max(spent, sum(plain), 1e-9)

    kinds = {"drafting": colours.purple, "verifying": colours.blue, "the rest": colours.amber}
    caption, *swatches = columns(key, 0, *[6 * unit] * 3)
    canvas.text(
        caption, f"Rounds {first + 1} to {frame.whole_rounds}: {counted(len(positions), 'token')}", 0.95, colours.muted
    )
    for swatch, (name, colour) in zip(swatches, kinds.items(), strict=True):
        canvas.box(
            QRectF(swatch.left(), swatch.center().y() - 0.4 * unit, 0.8 * unit, 0.8 * unit), canvas.tint(colour, 0.55)
        )
        canvas.text(swatch.adjusted(1.1 * unit, 0, 0, 0), name, 0.95)

    def paint_lane(row: QRectF, name: str, spans: list[tuple[float, str, str, TokenRef]]) -> None:
        canvas.text(QRectF(row.left(), row.top(), 5 * unit, row.height()), name, 0.95, align=RIGHT)
        x = row.left() + 5.5 * unit
        for seconds, colour, label, ref in spans:
            box = QRectF(x, row.top(), max(0.7, seconds * scale - 1), row.height())
            canvas.box(box, canvas.tint(colour, 0.45 if colour != colours.muted else 0.2))
            if canvas.width(label, 0.9) < box.width():
                canvas.text(box, label, 0.9, align=CENTRE)
            canvas.targets.append((box, ref))
            x += seconds * scale
        canvas.text(
            QRectF(x + 6, row.top(), 5.5 * unit, row.height()), milliseconds(sum(span[0] for span in spans)), bold=True
        )

    spans = []
    for index in range(first, frame.whole_rounds):
        round_ = trace.rounds[index]
        assert round_.verified is not None
        drafting, verifying, ref = (
            round_.drafted.seconds,
            round_.verified.seconds,
            TokenRef(index, "output", round_.final_row),
        )
        spans += [(drafting, colours.purple, "", ref), (verifying, colours.blue, f"+{len(round_.emitted)}", ref)]
        spans += [(round_.seconds - drafting - verifying, colours.amber, "", ref)]
    paint_lane(ours, "this run", spans)
    if trace.baseline and plain:
        tokens = trace.baseline.token_ids
        steps = zip(plain, positions, strict=False)
        paint_lane(
            theirs,
            "plain",
            [(took, colours.muted, visible(trace.pieces[tokens[at]]), trace.locate(at)) for took, at in steps],
        )
    else:
        canvas.hint(theirs, "Plain decoding of these tokens hasn't been measured.")


VIEWS = [
    View(
        name="timeline",
        title="Timeline",
        help="The last rounds' milliseconds, above plain decoding of the same tokens.",
        order=82,
        needs=("times",),
        new_painter=lambda: paint_timeline,
    )
]
