"""How often the first, second and later guesses of a round are accepted."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF

from draftscope.app.analysis.labels import percent
from draftscope.app.analysis.plain_run import (
    LIKELY,
    guesses_or_replays,
    is_plain,
    lookup_on_show,
    replayed_likely,
    replayed_lookup,
    why_empty,
)
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.scope import scope_words, short_scope
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.metrics import DepthCounts
from draftscope.widgets.drawing.canvas import CENTRE, RIGHT, Canvas
from draftscope.widgets.drawing.lanes import first_fitting
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.scaling import enlarged
from draftscope.widgets.views.view import View

_DEEPEST = 16
_KEYS = (  # from long to short
    ("■ hit rate: accepted of those judged", "■ acceptance rate: of all those drafted"),
    ("■ hit rate: of those judged", "■ accepted: of those drafted"),
    ("■ of judged", "■ of drafted"),
)


def _paint_key(canvas: Canvas, rect: QRectF, frame: Frame) -> None:
    def widths(names: Sequence[str]) -> list[float]:
        return [canvas.width(name, 0.95, True) + canvas.unit for name in names]

    room = rect.width() - canvas.width(short_scope(frame), 0.95)
    names = next((each for each in _KEYS if sum(widths(each)) <= room), _KEYS[-1])
    *cells, rest = columns(rect, *widths(names), 0)
    for cell, name, colour in zip(cells, names, (canvas.colours.blue, canvas.colours.purple), strict=True):
        canvas.text(cell, name, 0.95, colour, bold=True)
    scope = first_fitting(canvas, (scope_words(frame), short_scope(frame)), rest.width(), 0.95)
    canvas.text(rest, scope, 0.95, canvas.colours.muted, RIGHT)


def _paint_bar(canvas: Canvas, rect: QRectF, accepted: int, rounds: int, colour: str) -> None:
    room, track = rows(rect, 1.5 * canvas.unit, 0)
    canvas.box(track, canvas.tint(canvas.colours.muted, 0.08))
    if not rounds:
        return
    height = track.height() * accepted / rounds
    canvas.box(QRectF(track.left(), track.bottom() - height, track.width(), height), colour)
    share = percent(accepted / rounds)
    label = room.translated(0, track.height() - height)
    options = [f"{share}: {accepted:,} of {rounds:,}", share, share.removesuffix("%")]
    canvas.text(label, first_fitting(canvas, options, label.width(), 0.95, True), 0.95, align=CENTRE, bold=True)
    canvas.tips.append((track, f"{accepted:,} of {rounds:,} rounds"))


def _paint_bars(canvas: Canvas, rect: QRectF, counts: Sequence[DepthCounts]) -> None:
    colours = canvas.colours
    width = rect.width() / len(counts)
    spelt_out = canvas.width(f"guess {len(counts)}") < 0.85 * width
    for depth, (each, column) in enumerate(zip(counts, columns(rect, *[width] * len(counts)), strict=True), 1):
        bars, name = rows(column.adjusted(0.05 * width, 0, -0.05 * width, 0), 0, 1.6 * canvas.unit)
        left, _, right = columns(bars, 0.49 * bars.width(), 0, 0.49 * bars.width())
        _paint_bar(canvas, left, each.accepted, each.reached, colours.blue)
        _paint_bar(canvas, right, each.accepted, each.drafted, colours.purple)
        canvas.text(name, f"guess {depth}" if spelt_out else str(depth), align=CENTRE)


def _paint_replays(canvas: Canvas, rect: QRectF, frame: Frame) -> None:
    left, _, right = columns(rect, rect.width() * 0.48, 0, rect.width() * 0.48)
    likely = f"wherever the target gives {percent(LIKELY)} or more"
    lookup = (replayed_lookup(frame), ("A lookup, replayed on this text",))
    modelled = (replayed_likely(frame), (f"Modelled: right {likely}", "Modelled: right on likely tokens"))
    parts = [(rect, lookup)] if "probabilities" in frame.trace.lacks else [(left, lookup), (right, modelled)]
    for area, (replay, names) in parts:
        heading, bars = rows(area, 1.6 * canvas.unit, 0)
        canvas.text(heading, first_fitting(canvas, names, area.width(), 1.0, True), align=CENTRE, bold=True)
        _paint_bars(canvas, bars, replay.by_depth)


def paint_depth(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    frame = scene.frame
    counts = frame.judged_totals.by_depth[:_DEEPEST]
    if not (counts or is_plain(frame)):
        canvas.hint(rect, why_empty(frame))
        return
    with enlarged(canvas, rect, 52, 16):
        key, bars = rows(rect, 1.6 * canvas.unit, 0)
        _paint_key(canvas, key, frame)
        if counts:
            _paint_bars(canvas, bars, counts)
        else:
            _paint_replays(canvas, bars, frame)


def _caption(scene: Scene) -> str:
    counts = scene.frame.judged_totals.by_depth
    if is_plain(scene.frame):
        lookup = "This run makes no guesses. The bars count on its text what a lookup would get right"
        if "probabilities" in scene.frame.trace.lacks:
            return f"{lookup}."
        return f"{lookup}, and a drafter that knows each token which the target gives {percent(LIKELY)} or more."
    if not counts:
        return ""
    first = f"A round's first guess is accepted {percent(counts[0].of_drafted)} of the time."
    if len(counts) == 1:
        return first
    last = f"Guess {len(counts)} needs all before it to be accepted, and counts in {percent(counts[-1].of_drafted)}."
    return f"{first} {last}" + (f" The first {_DEEPEST} are shown." if len(counts) > _DEEPEST else "")


VIEWS = [
    View(
        name="depth",
        title="Hit rate by depth",
        help="How often the first, second and later guesses of a round are accepted.",
        order=86,
        needs=("guesses",),
        suits=guesses_or_replays,
        new_painter=lambda: paint_depth,
        caption=_caption,
        counts_on_context=lookup_on_show,
    )
]
