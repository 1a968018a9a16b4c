"""Two runs side by side on one clock."""

from bisect import bisect_left

from PySide6.QtCore import QPointF, QRectF

from draftscope.app.analysis.arrivals import token_noun
from draftscope.app.analysis.labels import counted
from draftscope.app.analysis.race import Racer, comparable_by_token, comparison
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.view_info import Shows
from draftscope.app.trace.metrics import first_difference
from draftscope.app.trace.rounds import TokenRef
from draftscope.widgets.drawing.canvas import CENTRE, RIGHT, Canvas, text_width
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.scaling import enlarged
from draftscope.widgets.drawing.tokens import (
    LINE_HEIGHT,
    Fragment,
    Pen,
    Word,
    draw_fragment,
    fragment_rect,
    on_lines,
    place,
)
from draftscope.widgets.views.view import View

_TEXT_SIZES = (2.2, 2.0, 1.8, 1.6, 1.45, 1.3, 1.15, 1.0)
_USUAL_TEXT_SIZE = 1.15  # for a text that has to scroll anyway


class _Track:
    """Two racers, and the layout of their texts."""

    def __init__(self, left: Racer, right: Racer) -> None:
        self.lanes = (left, right)
        self.seconds = max(left.seconds, right.seconds)
        self.verdict = comparison(left, right)
        self._split = first_difference(left.tokens, right.tokens) if comparable_by_token(left, right) else None
        self._layouts: dict[Racer, tuple[tuple[float, int], list[Fragment]]] = {}
        self._fitted: dict[tuple[float, float, int], int] = {}

    def _fragments(self, lane: Racer, width: float, pixels: int) -> list[Fragment]:
        if lane not in self._layouts or self._layouts[lane][0] != (width, pixels):
            fragments: list[Fragment] = []
            pen = Pen()
            for position, (token, fate) in enumerate(zip(lane.tokens, lane.fates, strict=True)):
                word = Word(TokenRef(-1, "output", position), token, fate, position)
                pen = place(word, lane.trace.pieces[token], pen, width, pixels, fragments)
            self._layouts[lane] = ((width, pixels), fragments)
        return self._layouts[lane][1]

    def _text_pixels(self, canvas: Canvas, rect: QRectF) -> int:
        """The largest type in which both texts fit whole."""

        def fits(lane: Racer, pixels: int) -> bool:
            lines = int(rect.height() / (LINE_HEIGHT * pixels))
            if len(lane.tokens) * text_width("m", pixels, False, True) > lines * rect.width():
                return False  # without laying out a long text
            return all(last.line < lines for last in self._fragments(lane, rect.width(), pixels)[-1:])

        key = (round(rect.width(), 2), rect.height(), canvas.unit)
        if key not in self._fitted:
            fitting = (each for each in map(canvas.pixels, _TEXT_SIZES) if all(fits(lane, each) for lane in self.lanes))
            self._fitted = {key: next(fitting, canvas.pixels(_USUAL_TEXT_SIZE))}
        return self._fitted[key]

    def _paint_text(self, canvas: Canvas, rect: QRectF, lane: Racer, tokens: int) -> None:
        pixels = self._text_pixels(canvas, rect)
        fragments = self._fragments(lane, rect.width(), pixels)
        count = bisect_left(fragments, tokens, key=lambda each: each.word.ref.slot)
        last = fragments[count - 1].line if count else 0
        first = max(0, last + 1 - max(1, int(rect.height() / (LINE_HEIGHT * pixels))))
        origin = QPointF(rect.left(), rect.top() - round(first * LINE_HEIGHT * pixels))
        for fragment in on_lines(fragments, count, first, last):
            box = fragment_rect(fragment, origin, pixels)
            draw_fragment(canvas, fragment, box, pixels)
            if fragment.word.position == self._split:
                canvas.box(box.adjusted(-1, -1, 1, 1), None, canvas.colours.vermilion, weight=0.18)

    def _paint_lane(self, canvas: Canvas, rect: QRectF, lane: Racer, clock: float) -> None:
        unit = canvas.unit
        tokens = lane.count_at(clock)
        title, bar, _, text, values, captions, depths = rows(
            rect, 1.9 * unit, 0.6 * unit, 0.6 * unit, 0, 1.6 * unit, 1.2 * unit, 1.5 * unit
        )
        done = tokens == len(lane.tokens)
        finish = "not timed" if "times" in lane.trace.header.lacks else f"done in {lane.seconds:.1f} s"
        status = finish if done else counted(tokens, token_noun(lane.trace))
        name, state = columns(title, 0, canvas.width(status, 1.15, bold=True) + unit)
        canvas.text(name, lane.title, 1.15, bold=True)
        canvas.text(state, status, 1.15, canvas.colours.green if done else canvas.colours.muted, RIGHT, bold=True)
        longest = max(1, *(len(each.tokens) for each in self.lanes))
        canvas.box(bar, canvas.tint(canvas.colours.muted, 0.15))
        canvas.box(QRectF(bar.left(), bar.top(), bar.width() * tokens / longest, bar.height()), canvas.colours.blue)
        self._paint_text(canvas, text, lane, tokens)
        figures = lane.facts.items()
        widths = [rect.width() / len(figures)] * len(figures)
        for (caption, value), above, below in zip(
            figures, columns(values, *widths), columns(captions, *widths), strict=True
        ):
            canvas.text(above, value, 1.3, align=CENTRE, bold=True)
            canvas.text(below, caption, 0.9, canvas.colours.muted, CENTRE)
        if lane.hit_rates:
            canvas.text(depths, f"hit rate by depth:  {lane.hit_rates}", 0.95, align=CENTRE)

    def paint(self, canvas: Canvas, rect: QRectF, clock: float) -> None:
        with enlarged(canvas, rect, 66, 32):
            self._paint(canvas, rect, clock)

    def _paint(self, canvas: Canvas, rect: QRectF, clock: float) -> None:
        body, footer = rows(rect, 0, 2 * canvas.unit)
        left, gap, right = columns(body, body.width() / 2 - canvas.unit, 2 * canvas.unit, 0)
        canvas.line(QPointF(gap.center().x(), gap.top()), QPointF(gap.center().x(), gap.bottom()), canvas.colours.line)
        for area, lane in zip((left, right), self.lanes, strict=True):
            self._paint_lane(canvas, area, lane, clock)
        time, verdict = columns(footer, 6 * canvas.unit, 0)
        canvas.text(time, f"{min(clock, self.seconds):.1f} s", 1.4, bold=True)
        canvas.paragraph(verdict, self.verdict, 1.1, align=RIGHT)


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
        describe=lambda scene: comparison(*scene.racers) if scene.racers else "",
    )
]
