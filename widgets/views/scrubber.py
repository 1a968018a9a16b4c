"""The whole run: one bar a round, as tall as the tokens that it won."""

from functools import lru_cache

from PySide6.QtCore import QRectF

from draftscope.app.analysis.arrivals import tokens_in
from draftscope.app.analysis.scene import Scene
from draftscope.app.trace.trace import Trace
from draftscope.widgets.drawing.canvas import Canvas

_MIN_SLOTS = 40
_MIN_BAR_PIXELS = 7


def _slots(trace: Trace) -> int:
    """The number of rounds that the bar has room for. A live run gets room to grow into."""
    return max(_MIN_SLOTS // 4 if trace.end else _MIN_SLOTS, trace.whole_rounds)


def round_at(trace: Trace, fraction: float) -> int:
    return max(0, min(trace.whole_rounds - 1, int(fraction * _slots(trace))))


@lru_cache(maxsize=1)
def _bars(trace: Trace, count: int, slot: float, height: float) -> list[tuple[int, QRectF, bool]]:
    """Each bar's first round, its box, and whether it has a rejection to mark. Moving the cursor changes none."""
    totals = trace.totals
    stride = int(_MIN_BAR_PIXELS / slot) + 1  # in a long run, a bar is the mean of several rounds
    spans = [(start, min(count, start + stride)) for start in range(0, count, stride)]
    tokens = [tokens_in(trace, range(start, end)) / (end - start) for start, end in spans]
    scale = height / max([2.0, *tokens])
    return [
        (
            start,
            QRectF(start * slot, height - won * scale, slot * (end - start) * 0.82, won * scale),
            stride == 1 and totals[end].rejected > totals[start].rejected,
        )
        for (start, end), won in zip(spans, tokens, strict=True)
    ]


def paint_scrubber(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    frame = scene.frame
    colours = canvas.colours
    painter = canvas.painter
    slot = rect.width() / _slots(frame.trace)
    here = frame.round_index
    blues, reds = (
        [canvas.tint(colour, share) for share in (0.25, 0.75)] for colour in (colours.blue, colours.vermilion)
    )
    painter.save()
    painter.translate(rect.topLeft())
    for start, bar, rejected in _bars(frame.trace, frame.trace.whole_rounds, slot, rect.height() - 4):
        painter.fillRect(bar, blues[start <= here])
        if rejected:
            painter.fillRect(QRectF(bar.left(), bar.bottom() + 1, bar.width(), 3), reds[start <= here])
    painter.restore()
    if frame.round_index >= 0:
        left = rect.left() + min(frame.round_index * slot, rect.width() - 3)
        canvas.box(
            QRectF(left - 1.5, rect.top() - 1, max(3.0, slot * 0.82) + 3, rect.height() + 2),
            None,
            colours.text,
            weight=0.12,
        )
