"""The headline numbers."""

from typing import NamedTuple

from PySide6.QtCore import QRectF

from draftscope.app.analysis.labels import counted, number, percent
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.summary import divergence
from draftscope.app.trace.cursor import Frame, last_frame
from draftscope.app.trace.figures import figures_at
from draftscope.widgets.drawing.canvas import CENTRE, Canvas
from draftscope.widgets.drawing.lanes import first_fitting
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.views.view import View

_LARGEST = 7.0  # in type sizes


class Figure(NamedTuple):
    value: str
    caption: str
    help: str
    short_caption: str = ""  # for a narrow tile


def headline_speed_up(frame: Frame) -> tuple[float | None, str]:
    """A finished run gives its whole speed-up at any cursor, since that of a few rounds is mostly luck."""
    trace = frame.trace
    shown = last_frame(trace) if trace.end else frame
    if shown.speed_up is None:
        return None, "speed-up: not measured" if trace.end or trace.whole_rounds > 1 else "speed-up"
    return (
        shown.speed_up,
        "speed-up of the whole run" if trace.end else f"speed-up after {counted(frame.judged_rounds, 'round')}",
    )


def headline_figures(frame: Frame) -> list[Figure]:
    speed_up, caption = headline_speed_up(frame)
    known = figures_at(frame)
    return [
        Figure(
            number(speed_up, 2, "×"),
            caption,
            "How many times as fast as plain decoding, which was timed too, with the same model.",
        ),
        Figure(
            number(known.tokens_per_s),
            "tokens/s",
            "Tokens written a second so far, without the prefill, which reads the prompt.",
        ),
        Figure(
            percent(known.acceptance_rate), "accepted", "The share of all guesses so far that the target agreed with."
        ),
        Figure(
            number(known.tokens_per_round),
            "tokens a round",
            "The acceptance length: tokens gained by each pass of the target so far. Plain decoding gains 1.",
            short_caption="a round",
        ),
    ]


def sameness_badge(frame: Frame) -> str:
    if frame.trace.header.settings.server:
        return "your server's totals" if figures_at(frame).of_whole_run else "as told by your server"
    if not frame.trace.header.settings.greedy:
        return "same distribution as plain"
    if frame.same_as_plain is None:
        return "same as plain: not known yet" if len(frame.trace.paired_s) > 1 else "same as plain: not measured"
    if frame.same_as_plain:
        return "same as plain: yes ✓"
    split = divergence(frame.trace)
    return "same as plain: no (near-tie)" if split and split["near_tie"] else "same as plain: no ✗"


def _tile(canvas: Canvas, rect: QRectF, figure: Figure, colour: str | None, small: float) -> None:
    unit = canvas.unit
    size = min(_LARGEST, (rect.height() / unit - 1.3 * small) / 1.1, rect.width() / unit / 3.2)
    spare = max(0.01, (rect.height() - (size * 1.1 + 1.25 * small) * unit) / 2)
    _, value, caption = rows(rect, spare, size * 1.1 * unit, 1.25 * small * unit)
    canvas.text(value, figure.value, size, colour, CENTRE, bold=True)
    text = first_fitting(canvas, [figure.caption, figure.short_caption or figure.caption], 0.9 * rect.width(), small)
    canvas.text(caption, text, small, canvas.colours.muted, CENTRE)
    canvas.tips.append((rect, figure.help))


def paint_headline(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    frame = scene.frame
    colours = canvas.colours
    unit = canvas.unit
    small = max(0.95, min(1.8, rect.width() / unit / 20, rect.height() / unit / 16))
    grid, _, badge = rows(rect, 0, 0.3 * unit, 1.75 * small * unit)
    main, *others = headline_figures(frame)
    if grid.height() > 1.3 * grid.width():
        first, *cells = rows(grid, grid.height() * 0.34, *[grid.height() * 0.22] * 3)
    else:
        first, rest = (
            columns(grid, grid.width() / 3, 0)
            if grid.width() > 5 * grid.height()
            else rows(grid, grid.height() * 0.58, 0)
        )
        cells = columns(rest, *[rest.width() / 3] * 3)
    speed_up, _ = headline_speed_up(frame)
    _tile(
        canvas,
        first,
        main,
        colours.muted if speed_up is None else colours.blue if speed_up >= 1 else colours.vermilion,
        small,
    )
    for cell, figure in zip(cells, others, strict=True):
        _tile(canvas, cell.adjusted(0, cell.height() * 0.06, 0, -cell.height() * 0.06), figure, None, small)
    colour = {True: colours.green, False: colours.vermilion, None: colours.muted}[frame.same_as_plain]
    canvas.box(badge, canvas.tint(colour, 0.14))
    canvas.text(badge, sameness_badge(frame), 1.05 * small, align=CENTRE, bold=frame.same_as_plain is not None)
    canvas.tips.append(
        (badge, "Guessing never changes the output. Greedy runs are compared with plain decoding token for token.")
    )


def _describe(scene: Scene) -> str:
    return "\n".join(
        [*(f"{each.caption}: {each.value}" for each in headline_figures(scene.frame)), sameness_badge(scene.frame)]
    )


VIEWS = [
    View(
        name="numbers",
        title="Numbers",
        help="The speed-up, and the run's figures up to the cursor.",
        place="side",
        new_painter=lambda: paint_headline,
        caption=None,
        describe=_describe,
    )
]
