"""The headline numbers. All of them count the same rounds, and the tile says which."""

from typing import NamedTuple

from PySide6.QtCore import QRectF

from draftscope.app.analysis.fidelity import Fidelity, check_in_words, fidelity_of, mechanism_of, warning_of
from draftscope.app.analysis.labels import number, percent
from draftscope.app.analysis.plain_source import source_captions, source_sentence
from draftscope.app.analysis.run_notes import TRUSTED_Q, trusts_users_q
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.scope import WITH_NOISE, headline_frame, is_noisy, of_drafted, scope_words, short_scope
from draftscope.app.analysis.summary import divergence
from draftscope.app.rules.rule import Mechanism
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.events import Header
from draftscope.app.trace.figures import Figures, figures_at
from draftscope.app.trace.trace import Trace
from draftscope.widgets.drawing.canvas import CENTRE, LEFT, Canvas
from draftscope.widgets.drawing.lanes import first_fitting
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.xy_plot import SMALL
from draftscope.widgets.views.view import View
from draftscope.widgets.views.warning import paint_warning

# In type sizes.
_LARGEST = 7.0
_LINE = 1.2
_STRIP_HEIGHT = 9.0  # a wide tile that is lower than this has its figures in one row
_DETAIL_HEIGHT = 3.3  # of a cell that has room for a second line of words
_ROW_DETAIL_HEIGHT = 4.6  # the same in a single row, whose values must be read from afar too

_WARNING_GROWTH = 1.35  # of the badge, so that a changed output shows from the back of a hall
_SHARES = (0.26, 0.34, 0.4)  # of a row, for the three lesser figures


class Figure(NamedTuple):
    value: str
    captions: tuple[str, ...]  # from long to short
    help: str
    details: tuple[str, ...] = ()  # a second line, from long to short


def _speed_up_details(frame: Frame) -> tuple[str, ...]:
    trace = frame.trace
    if frame.speed_up is None:
        untimed = trace.plain_speed is None or "times" in trace.lacks
        return ("not measured", "untimed") if untimed and (trace.end or trace.whole_rounds > 1) else ()
    if is_noisy(frame):
        return (WITH_NOISE, "noisy")
    if captions := source_captions(trace):
        return captions
    first = trace.inherited_rounds + 1
    return (f"from round {first:,}",) if first > 1 else ()


def _acceptance(known: Figures) -> Figure:
    guessing = known.guessing
    if guessing and guessing.drafted is None:
        return Figure(
            f"{guessing.accepted:,}",
            ("accepted",),
            "Each token of a round but its last was a guess. Arrival times don't show how many more were rejected.",
        )
    counts: tuple[str, ...] = ()
    if guessing and guessing.drafted:
        counts = (of_drafted(guessing.accepted, guessing.drafted), f"{guessing.accepted:,} of {guessing.drafted:,}")
    return Figure(
        percent(known.acceptance_rate),
        ("accepted",),
        "The acceptance rate: accepted guesses, of all that were drafted. "
        "The hit rate leaves out those that got no verdict, because they followed a rejection.",
        counts,
    )


def headline_figures(frame: Frame) -> list[Figure]:
    frame = headline_frame(frame)
    known = figures_at(frame)
    return [
        Figure(
            number(frame.speed_up, 2, "×"),
            ("speed-up",),
            "How many times as fast as plain decoding, which was timed too, with the same model. "
            f"That of a few rounds is mostly luck. {source_sentence(frame.trace)}".strip(),
            _speed_up_details(frame),
        ),
        Figure(
            number(known.tokens_per_s),
            ("tokens/s", "tok/s"),
            "Tokens written a second, without the prefill, which reads the prompt.",
        ),
        Figure(
            number(known.tokens_per_round),
            ("tokens a round", "a round"),
            "The acceptance length: tokens gained by each pass of the target. Plain decoding gains 1.",
        ),
        _acceptance(known),
    ]


def _unchecked_badge(header: Header) -> str:
    sampled = header.own_rule is not None and header.own_rule.checked == "sampled"
    return "no bias seen, but not proven" if sampled else "unchecked: output may differ"


def sameness_badge(frame: Frame) -> str:
    trace = frame.trace
    header = trace.header
    if header.replayed:
        return "replay: our guesses, not the server's" if header.replayed.on_server else "replay of another run's text"
    if trace.rounds_inferred:
        return "rounds inferred from timing"
    if header.settings.server:
        return "your server's totals" if figures_at(frame).of_whole_run else "as told by your server"
    if warning := warning_of(header):
        return warning
    if frame.same_as_plain is None and fidelity_of(header) is Fidelity.UNKNOWN:
        return _unchecked_badge(header)
    if frame.same_as_plain is None and trusts_users_q(trace):
        return "same distribution, if q is true"
    if frame.same_as_plain is None and not header.settings.greedy:
        return "same distribution: checked ✓" if header.own_rule else "same distribution as plain"
    if frame.same_as_plain is None and header.own_rule:
        return "passed the exact check ✓"
    if frame.same_as_plain is None:
        return "same as plain: not known yet" if len(trace.paired_s) > 1 else "same as plain: not measured"
    subject = "same as plain" if header.settings.greedy else "same text as plain"
    if frame.same_as_plain:
        return f"{subject}: yes ✓" if fidelity_of(header) is Fidelity.SAME else "same as plain on this text"
    split = divergence(trace)
    return f"{subject}: no (near-tie)" if split and split["near_tie"] else f"{subject}: no ✗"


def _badge_tip(trace: Trace) -> str:
    header = trace.header
    if header.replayed:
        return "This text was written earlier, and forced through a drafter on this machine. Nothing was timed."
    if trace.rounds_inferred:
        return (
            "Your server tells no rounds. Tokens that arrived together count as one, and rejected guesses don't show."
        )
    if header.settings.server:
        return "The figures are your server's. It doesn't tell by which rule it judges."
    if mechanism_of(header) is Mechanism.UNKNOWN:
        return f"{check_in_words(header)} {header.own_rule.finding if header.own_rule else ''}".strip()
    if warning := warning_of(header):
        return f"{warning}: it keeps guesses more often than the target would write them."
    if trusts_users_q(trace):
        return TRUSTED_Q
    compared = "Runs with shared noise" if mechanism_of(header) is Mechanism.SHARED_NOISE else "Greedy runs"
    return f"This rule never changes the output. {compared} are compared with plain decoding token for token."


def _paint_figure(
    canvas: Canvas, rect: QRectF, figure: Figure, colour: str | None, small: float, lines: int, most: float
) -> None:
    """Draws a value of at most so many type sizes, over one or two lines of words."""
    unit = canvas.unit
    line = _LINE * small * unit
    widest = 0.9 * rect.width() / max(canvas.width(figure.value, bold=True), 2 * unit)
    size = max(SMALL, min(most, widest, (rect.height() - lines * line) / unit / 1.05))
    spare = max(0.01, (rect.height() - size * 1.05 * unit - lines * line) / 2)
    _, value, *below = rows(rect, spare, size * 1.05 * unit, *[line] * lines)
    canvas.text(value, figure.value, size, colour, CENTRE, bold=True)
    joined = tuple(f"{figure.captions[0]}, {detail}" for detail in figure.details)
    wordings = (figure.captions, figure.details) if lines > 1 else (joined + figure.captions,)
    for row, options in zip(below, wordings, strict=True):
        canvas.text(row, first_fitting(canvas, options, rect.width() - 2, small), small, canvas.colours.muted, CENTRE)
    canvas.tips.append((rect, figure.help))


def _paint_figures(canvas: Canvas, rect: QRectF, frame: Frame, small: float, in_a_row: bool) -> None:
    colours = canvas.colours
    unit = canvas.unit
    main, *others = headline_figures(frame)
    if in_a_row:
        first, rest = columns(rect, 0.25 * rect.width(), 0)
    else:
        first, rest = rows(rect, rect.height() * (0.34 if rect.height() > 1.3 * rect.width() else 0.52), 0)
    if rest.height() > 0.8 * rest.width():
        cells = rows(rest, *[rest.height() / len(others)] * len(others))
    else:
        cells = columns(rest, *(share * rest.width() for share in _SHARES))
    speed_up = headline_frame(frame).speed_up
    colour = colours.muted if speed_up is None else colours.blue if round(speed_up, 2) >= 1 else colours.vermilion
    lines = 2 if cells[0].height() >= (_ROW_DETAIL_HEIGHT if in_a_row else _DETAIL_HEIGHT) * small * unit else 1
    _paint_figure(canvas, first, main, colour, small, lines if in_a_row else 1, _LARGEST)
    most = min(_LARGEST, cells[0].width() / unit / 2.5)
    for cell, figure in zip(cells, others, strict=True):
        _paint_figure(canvas, cell, figure, None, small, lines, most)


def _paint_badge(canvas: Canvas, rect: QRectF, frame: Frame, size: float) -> None:
    colours = canvas.colours
    canvas.tips.append((rect, _badge_tip(frame.trace)))
    if warning := warning_of(frame.trace.header):
        paint_warning(canvas, rect, warning, min(_WARNING_GROWTH * size, rect.height() / canvas.unit / 1.25))
        return
    colour = {True: colours.green, False: colours.vermilion, None: colours.muted}[frame.same_as_plain]
    if frame.same_as_plain is not False and fidelity_of(frame.trace.header) is Fidelity.UNKNOWN:
        colour = colours.amber
    canvas.box(rect, canvas.tint(colour, 0.14))
    canvas.text(rect, sameness_badge(frame), size, align=CENTRE, bold=frame.same_as_plain is not None)


def paint_headline(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    frame = scene.frame
    unit = canvas.unit
    is_strip = rect.height() < _STRIP_HEIGHT * unit and rect.width() > 3.5 * rect.height()
    small = max(SMALL, min(1.8, rect.width() / unit / 21, rect.height() / unit / 16))
    if is_strip:
        top, grid = rows(rect, 1.25 * small * unit, 0)
        needed = canvas.width(sameness_badge(frame), small, bold=True) + unit
        scope, badge = columns(top, 0, min(needed, 0.75 * top.width()))
    else:
        height = 1.6 * small * (_WARNING_GROWTH if warning_of(frame.trace.header) else 1)
        scope, grid, _, badge = rows(rect, 1.3 * small * unit, 0, 0.2 * unit, height * unit)
    counted = headline_frame(frame)
    words = first_fitting(canvas, (scope_words(counted), short_scope(counted)), scope.width(), small, True)
    canvas.text(scope, words.capitalize(), small, align=LEFT if is_strip else CENTRE, bold=True)
    _paint_figures(canvas, grid, frame, small, is_strip or grid.width() > 5 * grid.height())
    _paint_badge(canvas, badge, frame, small)


def _describe(scene: Scene) -> str:
    figures = [
        ", ".join([f"{each.captions[0]}: {each.value}", *each.details[:1]]) for each in headline_figures(scene.frame)
    ]
    return "\n".join([scope_words(headline_frame(scene.frame)).capitalize(), *figures, sameness_badge(scene.frame)])


VIEWS = [
    View(
        name="numbers",
        title="Numbers",
        help="The speed-up and the run's other figures, over the rounds up to the cursor.",
        place="side",
        new_painter=lambda: paint_headline,
        caption=None,
        describe=_describe,
    )
]
