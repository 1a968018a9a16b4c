"""Two runs side by side on one clock."""

from PySide6.QtCore import QPointF, QRectF

from draftscope.app.analysis.arrivals import token_noun
from draftscope.app.analysis.diagnosis import duration
from draftscope.app.analysis.fidelity import CHANGES_OUTPUT, is_users, warning_of
from draftscope.app.analysis.labels import counted
from draftscope.app.analysis.paragraphs import Word
from draftscope.app.analysis.race import Racer, comparable_by_token, comparison, racers_of
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.view_info import Facts, Shows
from draftscope.app.exports.palette import legend_of
from draftscope.app.trace.metrics import first_difference
from draftscope.app.trace.rounds import Fate, TokenRef
from draftscope.widgets.drawing.canvas import CENTRE, RIGHT, Canvas, text_width
from draftscope.widgets.drawing.lanes import first_fitting
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.scaling import enlarged
from draftscope.widgets.drawing.shaping import Line
from draftscope.widgets.drawing.text_flow import TextFlow
from draftscope.widgets.drawing.tokens import LINE_HEIGHT, draw_fragment, fragment_rect
from draftscope.widgets.drawing.xy_plot import SMALL
from draftscope.widgets.views.view import View

_TEXT_SIZES = (2.2, 2.0, 1.8, 1.6, 1.45, 1.3, 1.15, 1.0, 0.9)
_USUAL_TEXT_SIZE = 1.15  # for a text that has to scroll anyway
_SIDE_BY_SIDE = 40  # in type sizes, the least width
_FIGURE_WIDTH = 5.8  # in type sizes
_OF_DRAFTERS = ("a guess", "a block", "extra memory")  # figures that matter only between two drafters
_KEY = (  # from long to short
    {Fate.ACCEPTED: "guessed ahead, and accepted", Fate.CORRECTION: "the model’s own"},
    {Fate.ACCEPTED: "guessed", Fate.CORRECTION: "the model’s own"},
)
_INFERRED_KEY = tuple(
    _KEY[0] | {Fate.ACCEPTED: name} for name in ("guessed, to judge by arrival times", "guessed (inferred)")
)


def _paint_key(canvas: Canvas, rect: QRectF, lane: Racer) -> None:
    def widths(key: dict[Fate, str]) -> list[float]:
        return [canvas.width(name, SMALL) + 1.2 * canvas.unit for name in key.values()]

    header = lane.trace.header
    keys = _INFERRED_KEY if lane.inferred else _KEY
    key = next((each for each in keys if sum(widths(each)) <= rect.width()), keys[-1])
    if is_users(header):
        key = key | {Fate.CORRECTION: legend_of(header)[Fate.CORRECTION]}
    for cell, (fate, name) in zip(columns(rect, *widths(key)), key.items(), strict=True):
        canvas.chip(cell.adjusted(0, 0, -0.4 * canvas.unit, 0), name, fate, SMALL, mono=False)


class _Track:
    """Two racers, and the layout of their texts."""

    def __init__(self, left: Racer, right: Racer) -> None:
        self.lanes = (left, right)
        self.seconds = max(left.seconds, right.seconds)
        self.verdict = comparison(left, right)
        # A run against its own plain run is the race that a newcomer sees, and is told in the plainest words.
        self._against_plain = left.trace is right.trace and left.guessed != right.guessed
        self._split = first_difference(left.tokens, right.tokens) if comparable_by_token(left, right) else None
        self._layouts: dict[Racer, tuple[tuple[float, int], TextFlow]] = {}
        self._shown: dict[Racer, tuple[tuple[TextFlow, int], list[Line]]] = {}
        self._fitted: dict[tuple[float, float, int], int] = {}

    def _flow(self, lane: Racer, width: float, pixels: int) -> TextFlow:
        if lane not in self._layouts or self._layouts[lane][0] != (width, pixels):
            words = (
                Word(TokenRef(-1, "output", position), token, fate, position, lane.trace.pieces[token])
                for position, (token, fate) in enumerate(zip(lane.tokens, lane.fates, strict=True))
            )
            self._layouts[lane] = ((width, pixels), TextFlow(width, pixels, words))
        return self._layouts[lane][1]

    def _lines(self, lane: Racer, flow: TextFlow, tokens: int) -> list[Line]:
        """The lines of the first so many tokens, which are laid out only when one more has come."""
        if lane not in self._shown or self._shown[lane][0] != (flow, tokens):
            self._shown[lane] = ((flow, tokens), flow.lines_after(tokens))
        return self._shown[lane][1]

    def _text_pixels(self, canvas: Canvas, rect: QRectF) -> int:
        """The largest type in which both texts fit whole."""

        def fits(lane: Racer, pixels: int) -> bool:
            lines = int(rect.height() / (LINE_HEIGHT * pixels))
            if len(lane.tokens) * text_width("m", pixels, False, True) > lines * rect.width():
                return False  # without laying out a long text
            return len(self._flow(lane, rect.width(), pixels).lines) <= lines

        key = (round(rect.width(), 2), rect.height(), canvas.unit)
        if key not in self._fitted:
            fitting = (each for each in map(canvas.pixels, _TEXT_SIZES) if all(fits(lane, each) for lane in self.lanes))
            self._fitted = {key: next(fitting, canvas.pixels(_USUAL_TEXT_SIZE))}
        return self._fitted[key]

    def _paint_text(self, canvas: Canvas, rect: QRectF, lane: Racer, clock: float) -> None:
        """Draws the newest lines. At the finish it is the text's start, or the place where the two texts part."""
        pixels = self._text_pixels(canvas, rect)
        flow = self._flow(lane, rect.width(), pixels)
        room = max(1, int(rect.height() / (LINE_HEIGHT * pixels)))
        lines = self._lines(lane, flow, lane.count_at(clock))
        if clock < self.seconds:
            first = max(0, len(lines) - room)
        else:
            first = max(0, len(flow.lines_after(self._split + 1)) - room) if self._split else 0
        origin = QPointF(rect.left(), rect.top() - round(first * LINE_HEIGHT * pixels))
        for fragment in (each for line in lines[first : first + room] for each in line.fragments):
            box = fragment_rect(fragment, origin, pixels)
            draw_fragment(canvas, fragment, box, pixels)
            if fragment.word.position == self._split:
                canvas.box(box.adjusted(-1, -1, 1, 1), None, canvas.colours.vermilion, weight=0.18)

    def _figures(self, lane: Racer, clock: float) -> list[tuple[str, tuple[str, ...]]]:
        """Each figure and its captions. Those of the whole run wait for its finish."""
        done = clock >= lane.seconds
        facts = [
            (name, value) for name, value in lane.facts.items() if not self._against_plain or name not in _OF_DRAFTERS
        ]
        figures: list[tuple[str, tuple[str, ...]]] = [(value if done else "–", (name,)) for name, value in facts]
        if self._against_plain and lane.pass_ends:
            captions = ("passes, inferred", "passes") if lane.inferred else ("passes of the model", "passes")
            figures.insert(0, (f"{lane.passes_at(clock):,}", captions))
        return figures

    def _paint_figures(self, canvas: Canvas, rect: QRectF, lane: Racer, clock: float) -> None:
        figures = self._figures(lane, clock)[: max(1, int(rect.width() / (_FIGURE_WIDTH * canvas.unit)))]
        cells = columns(rect, *[rect.width() / len(figures)] * len(figures))
        for (value, captions), cell in zip(figures, cells, strict=True):
            above, below = rows(cell, 0, 1.2 * canvas.unit)
            canvas.text(above, value, 1.4, align=CENTRE, bold=True)
            canvas.text(below, first_fitting(canvas, captions, cell.width(), 0.9), 0.9, canvas.colours.muted, CENTRE)

    def _paint_title(self, canvas: Canvas, rect: QRectF, lane: Racer, clock: float) -> None:
        done = clock >= lane.seconds
        finish = "not timed" if "times" in lane.trace.header.lacks else f"done in {duration(lane.seconds)}"
        status = finish if done else counted(lane.count_at(clock), token_noun(lane.trace))
        if not self._against_plain and canvas.width(f"{lane.title}  {status}", 1.15, bold=True) > rect.width():
            status = status.removeprefix("done in ")
        name, state = columns(rect, 0, canvas.width(status, 1.15, bold=True) + 0.5 * canvas.unit)
        title = lane.title
        if self._against_plain:
            titles = ("Speculative decoding", "Speculative") if lane.guessed else ("Plain decoding", "Plain")
            title = first_fitting(canvas, titles, name.width(), 1.15, True)
        if lane.hit_rates and warning_of(lane.trace.header):
            marked = title if CHANGES_OUTPUT in title else f"{title} ({CHANGES_OUTPUT})"
            title = first_fitting(canvas, (marked,), name.width(), 1.15, True) or CHANGES_OUTPUT.capitalize()
            canvas.text(name, title, 1.15, canvas.colours.vermilion, bold=True)
        else:
            canvas.text(name, title, 1.15, bold=True)
        canvas.text(state, status, 1.15, canvas.colours.green if done else canvas.colours.muted, RIGHT, bold=True)

    def _paint_note(self, canvas: Canvas, rect: QRectF, lane: Racer) -> None:
        if self._against_plain and lane.guessed:
            _paint_key(canvas, rect, lane)
            return
        notes: tuple[str, ...] = ()
        if self._against_plain:
            notes = ("The same model, writing one token in each pass", "One token in each pass")
        elif lane.hit_rates:
            notes = (f"hit rate by depth:  {lane.hit_rates}", f"hit rates: {lane.hit_rates}")
        canvas.text(rect, first_fitting(canvas, notes, rect.width(), 0.95), 0.95, canvas.colours.muted)

    def _paint_lane(self, canvas: Canvas, rect: QRectF, lane: Racer, clock: float) -> None:
        unit = canvas.unit
        tokens = lane.count_at(clock)
        title, bar, _, note, _, text, figures = rows(
            rect, 1.7 * unit, 0.6 * unit, 0.35 * unit, 1.3 * unit, 0.45 * unit, 0, 2.9 * unit
        )
        self._paint_title(canvas, title, lane, clock)
        longest = max(1, *(len(each.tokens) for each in self.lanes))
        canvas.box(bar, canvas.tint(canvas.colours.muted, 0.15))
        canvas.box(QRectF(bar.left(), bar.top(), bar.width() * tokens / longest, bar.height()), canvas.colours.blue)
        self._paint_note(canvas, note, lane)
        self._paint_text(canvas, text, lane, clock)
        self._paint_figures(canvas, figures, lane, clock)

    def paint(self, canvas: Canvas, rect: QRectF, clock: float) -> None:
        with enlarged(canvas, rect, 66, 32):
            self._paint(canvas, rect, clock)

    def _paint(self, canvas: Canvas, rect: QRectF, clock: float) -> None:
        unit = canvas.unit
        body, footer = rows(rect, 0, 2 * unit)
        if rect.width() < _SIDE_BY_SIDE * unit and rect.height() > 0.7 * rect.width():
            first, gap, second = rows(body, body.height() / 2 - 0.4 * unit, 0.8 * unit, 0)
            ends = QPointF(gap.left(), gap.center().y()), QPointF(gap.right(), gap.center().y())
        else:
            first, gap, second = columns(body, body.width() / 2 - unit, 2 * unit, 0)
            ends = QPointF(gap.center().x(), gap.top()), QPointF(gap.center().x(), gap.bottom())
        canvas.line(*ends, canvas.colours.line)
        for area, lane in zip((first, second), self.lanes, strict=True):
            self._paint_lane(canvas, area, lane, clock)
        is_told = rect.width() >= _SIDE_BY_SIDE * unit and all(lane.trace.first_choice for lane in self.lanes)
        since = "passes and times start after the first token" if is_told else ""
        if clock < self.seconds:
            time, start = columns(footer, canvas.width(f"{self.seconds:.1f} s", 1.4, bold=True) + 0.6 * unit, 0)
            canvas.text(time, f"{clock:.1f} s", 1.4, bold=True)
        else:  # each lane now gives its own time, and the clock would pass for that of the one above it
            start, verdict = columns(footer, canvas.width(since, SMALL) + unit, 0)
            canvas.paragraph(verdict, self.verdict, 1.1, align=RIGHT)
        canvas.text(start, since, SMALL, canvas.colours.muted)


def _facts(scene: Scene) -> dict[str, str | None]:
    """What the race shows at its finish, for lessons to quote."""
    racers = scene.racers or racers_of(scene.frame.trace, scene.against)
    if racers is None:
        return {}
    facts: dict[str, str | None] = {}
    for prefix, lane in zip(("race", "race_rival"), racers, strict=True):
        facts[f"{prefix}_time"] = None if "times" in lane.trace.lacks else duration(lane.seconds)
        facts[f"{prefix}_passes"] = f"{len(lane.pass_ends):,}" if lane.pass_ends else None
    return facts | {"race_tokens": None if "token counts" in racers[0].trace.lacks else f"{len(racers[0].tokens):,}"}


_FACTS = Facts(
    {
        "race_tokens": "the tokens that this run wrote",
        "race_time": "this run's time, from its first token",
        "race_passes": "its passes of the target in that time",
        "race_rival_time": "the other side's time",
        "race_rival_passes": "the other side's passes",
    },
    _facts,
)


class _RacePainter:
    def __init__(self) -> None:
        self._track: _Track | None = None

    def __call__(self, canvas: Canvas, rect: QRectF, scene: Scene) -> None:
        if scene.racers:
            if self._track is None or self._track.lanes != scene.racers:
                self._track = _Track(*scene.racers)
            self._track.paint(canvas, rect, self._track.seconds if scene.clock is None else scene.clock)


VIEWS = [
    View(
        name="race",
        title="The race",
        help="Two runs side by side on one clock.",
        order=105,
        shows=Shows.TWO_RUNS,
        place="page",
        new_painter=_RacePainter,
        caption=None,
        facts=_FACTS,
        describe=lambda scene: comparison(*scene.racers) if scene.racers else "",
    )
]
