"""The round's measured time, over plain decoding's for the same tokens."""

from PySide6.QtCore import QRectF

from draftscope.app.analysis.labels import counted, milliseconds
from draftscope.app.analysis.lanes import token_label
from draftscope.app.analysis.machine import RoundTimes, round_times
from draftscope.widgets.drawing.canvas import CENTRE, RIGHT, Canvas
from draftscope.widgets.drawing.lanes import first_fitting
from draftscope.widgets.drawing.layout import rows
from draftscope.widgets.drawing.motion import during
from draftscope.widgets.views.machine.layout import MachineLayout


class _Row:
    """Bars that follow one another, between a name and a sum."""

    def __init__(self, canvas: Canvas, plan: MachineLayout, rect: QRectF, span: float, *names: str) -> None:
        self._canvas = canvas
        self._plan = plan
        self._rect = rect
        self._size = plan.note_size
        self._scale = plan.stack.width() / span
        self._x = plan.stack.left()
        room = QRectF(rect.left(), rect.top(), self._x - rect.left() - 0.6 * canvas.unit, rect.height())
        canvas.text(room, first_fitting(canvas, names, room.width(), self._size), self._size, align=RIGHT)
        canvas.block(
            QRectF(self._x, rect.top(), plan.stack.width(), rect.height()), canvas.tint(canvas.colours.muted, 0.05)
        )

    def bar(self, seconds: float, share: float, colour: str, *labels: str, mono: bool = False) -> bool:
        """Draws a bar, and says whether one of the labels fits in it."""
        canvas = self._canvas
        whole = seconds * self._scale
        if not (seconds and share):
            return False
        bar = QRectF(self._x, self._rect.top(), max(1.0, whole * share - 1.5), self._rect.height())
        self._x += whole * share
        canvas.box(bar, canvas.tint(colour, 0.34))
        fits = (text for text in labels if canvas.width(text, self._size, mono=mono) + 4 <= whole)
        label = next(fits, "")
        if label and canvas.width(label, self._size, mono=mono) <= bar.width():
            canvas.text(bar, label, self._size, align=CENTRE, mono=mono)
        if labels:
            canvas.tips.append((bar, labels[0]))
        return bool(label)

    def total(self, seconds: float, tokens: int | None = None) -> None:
        canvas = self._canvas
        right = self._plan.right
        took = milliseconds(seconds)
        options = [f"{took} for {counted(tokens, 'token')}", f"{took} for {tokens}", took] if tokens else [took]
        text = first_fitting(canvas, options, right.width(), self._size, True)
        canvas.text(
            QRectF(right.left(), self._rect.top(), right.width(), self._rect.height()), text, self._size, bold=True
        )

    def note(self, text: str, colour: str) -> None:
        """Writes a note after the bars, if there is room."""
        left = self._x + 0.5 * self._canvas.unit
        width = self._canvas.width(text, self._size)
        if left + width <= self._plan.stack.right():
            self._canvas.text(QRectF(left, self._rect.top(), width, self._rect.height()), text, self._size, colour)
            self._x = left + width


def _paint_prompt(canvas: Canvas, plan: MachineLayout, upper: QRectF, lower: QRectF, times: RoundTimes) -> None:
    row = _Row(canvas, plan, upper, times.span, "The prompt’s prefill", "Prefill")
    row.bar(times.verify, plan.moment.passing, canvas.colours.blue, "one pass over all its tokens", "one pass")
    if plan.moment.passing == 1:
        row.total(times.verify)
    if times.plain_pass:
        row = _Row(canvas, plan, lower, times.span, "A pass over one token", "One token")
        row.bar(times.plain_pass, 1, canvas.colours.muted, "one pass")
        row.total(times.plain_pass)


def _paint_round(canvas: Canvas, plan: MachineLayout, rect: QRectF, times: RoundTimes) -> None:
    frame = plan.frame
    colours = canvas.colours
    assert frame.round is not None
    row = _Row(canvas, plan, rect, times.span, "This pass" if plan.shape == "none" else "This round")
    drafting = plan.moment.drafting
    judging = plan.moment.judging
    if "phase times" in frame.trace.header.lacks or frame.round.drafted.merged:
        whole = times.draft + times.verify + times.rest
        what = "several rounds that arrived as one" if frame.round.drafted.merged else "guessing and one pass"
        row.bar(whole, plan.moment.passing, colours.blue, what)
        spent = whole * plan.moment.passing
    else:
        guessing = milliseconds(times.draft)
        checking = milliseconds(times.verify)
        what = "the block" if frame.drafts_a_block else "guessing"
        names_draft = row.bar(times.draft, drafting, colours.purple, f"{what}: {guessing}")
        names_pass = row.bar(times.verify, plan.moment.passing, colours.blue, f"one pass: {checking}", checking)
        row.bar(times.rest, judging, colours.amber, f"the rest: {milliseconds(times.rest)}")
        if frame.round.guesses and drafting == 1 and not names_draft:
            row.note(f"after {guessing} of guessing" if names_pass else f"{what}: {guessing}", colours.purple)
        if plan.moment.passing == 1 and not names_pass:
            row.note(f"one pass: {checking}", colours.blue)
        spent = times.draft * drafting + times.verify * plan.moment.passing + times.rest * judging
    if plan.moment.passing or (frame.round.guesses and spent):
        row.total(spent, len(frame.round.emitted) if judging == 1 else None)


def _paint_plain(canvas: Canvas, plan: MachineLayout, rect: QRectF, times: RoundTimes) -> None:
    """Draws plain decoding's row.

    It has had one pass when the round's own is over, and needs another for each further token.
    """
    frame = plan.frame
    assert frame.round is not None
    row = _Row(canvas, plan, rect, times.span, "Plain decoding")
    if times.plain_pass is None:
        row.note("wasn’t timed for this run", canvas.colours.muted)
        return
    emitted = frame.round.emitted
    judging = plan.moment.judging
    passes = plan.moment.passing + max(0, len(emitted) - 1) * during(judging, 0, 0.9)
    each = milliseconds(times.plain_pass)
    for index in range(max(1, len(emitted))):
        share = during(passes, index, index + 1)
        if judging and emitted:
            row.bar(times.plain_pass, share, canvas.colours.muted, token_label(frame.trace, emitted[index]), mono=True)
        else:
            row.bar(times.plain_pass, share, canvas.colours.muted, f"one pass: {each}", each)
    if judging:
        row.note(f"{each} a pass", canvas.colours.muted)
    if passes:
        row.total(times.plain_pass * passes, int(passes) if passes.is_integer() else None)


def _paint_so_far(canvas: Canvas, plan: MachineLayout, rect: QRectF, times: RoundTimes) -> None:
    """Draws a plain run's latest passes in a row, since it has nothing to be compared with."""
    frame = plan.frame
    trace = plan.frame.trace
    row = _Row(canvas, plan, rect, times.span, "The passes before")
    last = frame.round_index
    first = last
    seconds = 0.0
    while first > 0 and last - first < 8 and seconds + trace.rounds[first - 1].seconds <= times.span:
        first -= 1
        seconds += trace.rounds[first].seconds
    for round_ in trace.rounds[first:last]:
        row.bar(round_.seconds, 1, canvas.colours.muted, token_label(trace, round_.emitted[-1]), mono=True)
    if first < last:
        row.total(seconds, trace.totals[last].emitted - trace.totals[first].emitted)


def paint_strip(canvas: Canvas, plan: MachineLayout) -> None:
    frame = plan.frame
    times = round_times(plan.frame)
    gap = 0.2 * canvas.unit
    upper, _, lower = rows(plan.strip, (plan.strip.height() - gap) / 2, gap, 0)
    if "times" in frame.trace.header.lacks:
        canvas.hint(plan.strip, "The server doesn’t tell how long a round took.")
    elif not times.span:
        return
    elif frame.round is None:
        _paint_prompt(canvas, plan, upper, lower, times)
    else:
        _paint_round(canvas, plan, upper, times)
        (_paint_so_far if plan.shape == "none" else _paint_plain)(canvas, plan, lower, times)
