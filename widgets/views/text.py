"""The text: the prompt dimmed, then each token coloured by its fate."""

import math

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from draftscope.app.analysis.labels import NEWLINE
from draftscope.app.analysis.recent_text import own_prompt
from draftscope.app.analysis.scene import Scene
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.rounds import Fate, Phase, Round, TokenRef
from draftscope.app.trace.trace import Trace
from draftscope.widgets.drawing.canvas import Canvas, Paint
from draftscope.widgets.drawing.layout import rows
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
from draftscope.widgets.views.legend import (
    FULL_ENTROPY_BITS,
    doubt_shade,
    paint_legend,
    paint_plain_marker,
    plain_position,
)
from draftscope.widgets.views.view import View

TYPE_SIZE = 1.15
_LARGEST_TYPE = 2.4
_TOKEN_WIDTH = 4.6  # in type sizes, with its share of rejected guesses and of what lines leave unused


def _prompt_by_word(trace: Trace, with_template: bool) -> list[list[Word]]:
    """The prompt in whole words. The prompt has no chips, so a line that ended inside a word would look like a typo."""
    groups: list[list[Word]] = []
    for slot in range(len(trace.header.prompt_ids)) if with_template else own_prompt(trace):
        token = trace.header.prompt_ids[slot]
        if not groups or trace.pieces.get(token, b"")[:1].isspace():
            groups.append([])
        groups[-1].append(Word(TokenRef(-1, "prompt", slot), token, Fate.PROMPT, slot))
    return groups


def round_words(trace: Trace, index: int, round_: Round, shown: int, with_discarded: bool) -> list[Word]:
    position = len(trace.header.prompt_ids) + trace.totals[index].emitted + 1
    guesses = round_.guesses
    path = round_.path
    tip = round_.final_row - 1

    def guess(slot: int, at: int | None = None) -> Word:
        return Word(TokenRef(index, "guess", slot), guesses[slot].token, round_.guess_fate(slot), at)

    beyond: list[int] = []  # the likeliest chain of guesses after the accepted ones
    for slot in range(shown):
        if guesses[slot].parent == (beyond[-1] if beyond else tip):
            beyond.append(slot)
    words = [guess(slot, position + offset) for offset, slot in enumerate(path)]
    words += map(guess, beyond if with_discarded else [slot for slot in beyond[:1] if slot in round_.rejected])
    if round_.judged and round_.judged.choice:
        ref = TokenRef(index, "output", tip + 1)
        words.append(Word(ref, round_.judged.choice.token, round_.output_fate(tip + 1), position + len(path)))
    return words


class _Layout:
    def __init__(self, trace: Trace, width: float, pixels: int, with_template: bool) -> None:
        self.trace = trace
        self.width = width
        self.pixels = pixels
        self.key = (trace, width, pixels, with_template, bool(trace.pieces))
        self.fragments: list[Fragment] = []
        pen = Pen()
        for tokens in _prompt_by_word(trace, with_template):
            trial: list[Fragment] = []
            self.flow(tokens, pen, trial)
            if pen.x and trial[-1].line > pen.line and not any(NEWLINE in each.text for each in trial):
                pen = pen._replace(line=pen.line + 1, x=0.0)
            pen = self.flow(tokens, pen, self.fragments)
        if pen.x and not trace.header.settings.raw:
            pen = Pen(pen.line + 1)
        self._marks = [(len(self.fragments), pen)]  # after the prompt, the first token, and each round

    def flow(self, words: list[Word], pen: Pen, out: list[Fragment]) -> Pen:
        for word in words:
            pen = place(word, self.trace.pieces.get(word.token, b""), pen, self.width, self.pixels, out)
        return pen

    def settled(self, frame: Frame) -> tuple[int, Pen]:
        trace = self.trace
        wanted = frame.whole_rounds + 1 if frame.token_count else 0
        for index in range(len(self._marks) - 2, wanted - 1):
            if index < 0:
                words = [Word(TokenRef(-1, "output", 0), trace.tokens[0], Fate.PLAIN, len(trace.header.prompt_ids))]
            else:
                words = round_words(trace, index, trace.rounds[index], len(trace.rounds[index].guesses), False)
            pen = self.flow(words, self._marks[-1][1], self.fragments)
            self._marks.append((len(self.fragments), pen))
        return self._marks[wanted]


def _shade(canvas: Canvas, scene: Scene, word: Word) -> QColor | None:
    if scene.colouring == "fate" or word.position is None or word.fate is Fate.PROMPT:
        return None
    if scene.colouring == "round":
        return canvas.tint(canvas.colours.series[word.ref.round % 3 + 2], 0.32)
    if "probabilities" in scene.frame.trace.header.lacks:
        return None
    output = scene.frame.trace.output_behind(word.ref)
    assert output is not None
    if scene.colouring == "entropy":
        return doubt_shade(canvas, output.entropy / FULL_ENTROPY_BITS)
    return doubt_shade(canvas, 1 - (output.p_of(word.token) or 0.0))


def _type_size(trace: Trace, rect: QRectF, unit: int) -> float:
    """A type size large enough to fill a pane that has room for the whole answer."""
    tokens = len(trace.tokens) if trace.end else trace.header.settings.max_new_tokens
    tokens += len(trace.header.settings.prompt) // 5 + 20
    fitting = math.sqrt(rect.width() * rect.height() / (tokens * _TOKEN_WIDTH * LINE_HEIGHT)) / unit
    return max(TYPE_SIZE, min(_LARGEST_TYPE, fitting))


class TextView:
    """The text's painter. It keeps the newest line in sight, unless it is scrolled."""

    def __init__(self) -> None:
        self._layout: _Layout | None = None
        self.lines_back = 0
        self.hidden_lines = 0  # above the view when it isn't scrolled
        self.marked = range(0)  # positions that the user has dragged over
        self.positions: dict[TokenRef, int] = {}  # of the tokens on show

    def lay_out(self, scene: Scene, width: float, pixels: int) -> _Layout:
        trace = scene.frame.trace
        if self._layout is None or self._layout.key != (trace, width, pixels, scene.show_template, bool(trace.pieces)):
            self._layout = _Layout(trace, width, pixels, scene.show_template)
            # All of it now, so that no later jump has to wait.
            self._layout.settled(Frame(trace, trace.steps - 1))
        return self._layout

    def __call__(self, canvas: Canvas, rect: QRectF, scene: Scene) -> None:
        frame = scene.frame
        pixels = canvas.pixels(_type_size(scene.frame.trace, rect, canvas.unit))
        layout = self.lay_out(scene, rect.width(), pixels)
        count, pen = layout.settled(frame)
        pending: list[Fragment] = []
        sources: set[int | None] = set()
        if frame.round and frame.phase != Phase.COMMIT:
            pen = layout.flow(
                round_words(frame.trace, frame.round_index, frame.round, frame.shown_guesses, True), pen, pending
            )
            sources = {guess.source for guess in frame.round.guesses[: frame.shown_guesses]} - {None}

        capacity = max(1, int(rect.height() / (LINE_HEIGHT * pixels)))
        self.hidden_lines = max(0, pen.line + 1 - capacity)
        first = max(0, self.hidden_lines - self.lines_back)
        shown = on_lines(layout.fragments, count, first, first + capacity - 1)
        shown += on_lines(pending, len(pending), first, first + capacity - 1)
        if copied := _copied_from(layout.fragments, count, sources, first) if capacity > 2 else []:
            shown = [*(each._replace(line=first) for each in copied), *(each for each in shown if each.line > first)]
            rule = rect.top() + LINE_HEIGHT * pixels
            canvas.line(QPointF(rect.left(), rule), QPointF(rect.right(), rule), canvas.colours.line)

        origin = QPointF(rect.left(), rect.top() - round(first * LINE_HEIGHT * pixels))
        self.positions = {each.word.ref: each.word.position for each in shown if each.word.position is not None}
        plain = plain_position(frame)
        marker = None
        for fragment in shown:
            box = fragment_rect(fragment, origin, pixels)
            word = fragment.word
            draw_fragment(canvas, fragment, box, pixels, _shade(canvas, scene, word))
            if word.position in sources:
                canvas.box(box, None, canvas.colours.purple, weight=0.16)
            if word.position is not None and word.position in self.marked:
                canvas.box(box, None, canvas.colours.text)
            canvas.mark(box, word.ref, scene.selection)
            if plain is not None and word.position == len(frame.trace.header.prompt_ids) + plain - 1:
                marker = box
        if marker is not None:
            paint_plain_marker(canvas, marker.right() + 0.75, marker)


def _copied_from(fragments: list[Fragment], count: int, sources: set[int | None], first_line: int) -> list[Fragment]:
    """The line that a lookup is copying from, if it has scrolled out of sight."""
    if not sources:
        return []
    line = next((each.line for each in fragments[:count] if each.word.position in sources), first_line + 1)
    return on_lines(fragments, count, line, line) if 0 < first_line >= line else []


def _with_legend() -> Paint:
    text = TextView()

    def paint(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
        above, below = rows(rect, 0, 1.5 * canvas.unit)
        text(canvas, above, scene)
        paint_legend(canvas, below, scene)

    return paint


VIEWS = [
    View(
        name="text",
        title="Text",
        help="The answer so far, each token coloured by its fate.",
        order=0,
        place="text",
        new_painter=_with_legend,
        caption=None,
        moves=True,
    )
]
