"""Why this speed, where a server doesn't tell each round's guesses: a round's tokens against its cost."""

import math
from collections import Counter

from PySide6.QtCore import QRectF

from draftscope.app.analysis.labels import counted, number
from draftscope.app.analysis.plain_source import source_words
from draftscope.app.analysis.round_diagnosis import RoundDiagnosis, unknown_words
from draftscope.app.analysis.scope import scope_words
from draftscope.widgets.drawing.canvas import CENTRE, RIGHT, Canvas
from draftscope.widgets.drawing.layout import rows
from draftscope.widgets.drawing.xy_plot import SMALL
from draftscope.widgets.views import time_account as account

_MOST_BARS = 6


def _paint_gauge(canvas: Canvas, rect: QRectF, found: RoundDiagnosis, tokens: float, cost: float) -> None:
    """Its scale is of tokens a round, from none."""
    most = 1.3 * max(tokens, cost)
    gain = f"{number(tokens, 2)} tokens a round"
    own_words = (f"{gain} (inferred)", gain) if found.inferred else (gain,)
    even = f"breaks even at {number(cost, 2)}"
    even_words = (f"{even}: a round takes as long as {number(cost, 2)} plain passes", even)
    account.paint_gauge(canvas, rect, tokens / most, own_words, cost / most, even_words)
    canvas.tips.append((rect, "Guessing pays if a round gives more tokens than plain passes would in the same time."))


def paint_round_account(canvas: Canvas, rect: QRectF, found: RoundDiagnosis) -> None:
    notes = [words for words in (unknown_words(found), source_words(found.frame.trace)) if words]
    cells = account.key_cells(canvas, rect.width(), found.parts, None)
    title, times, key, gauge, below = account.account_rows(rect, canvas.unit, cells, len(notes))
    name = f"speed-up, {scope_words(found.frame)}"
    captions = (f"{name} ({counted(found.tokens, 'token')} timed)", name, "speed-up")
    account.paint_speed_up(canvas, title, found.speed_up, captions)
    account.paint_times(canvas, times, found.plain_s, found.parts, found.tokens, found.rounds)
    if found.tokens_per_round and found.round_cost:
        account.paint_key(canvas, key, cells, None)
        _paint_gauge(canvas, gauge, found, found.tokens_per_round, found.round_cost)
    else:
        below.moveTop(key.top())
    account.paint_notes(canvas, below, notes)


def _bars(sizes: Counter[int]) -> dict[str, int]:
    """The rounds by their tokens. Those of one token stand alone, and a lookup's long ones share bars."""
    longest = max(sizes)
    step = max(1, math.ceil((longest - 1) / (_MOST_BARS - 1)))
    spans = [range(1, 2), *(range(low, min(low + step, longest + 1)) for low in range(2, longest + 1, step))]
    return {f"{span[0]}–{span[-1]}" if span[1:] else str(span[0]): sum(sizes[size] for size in span) for span in spans}


def paint_round_sizes(canvas: Canvas, rect: QRectF, sizes: Counter[int]) -> None:
    colours = canvas.colours
    unit = canvas.unit
    title, body, names, axis = rows(rect, 1.6 * unit, 0, 1.3 * unit, 1.3 * unit)
    canvas.text(title, "Inferred rounds", bold=True)
    canvas.text(title, f"{sizes.total():,} in all", SMALL, colours.muted, RIGHT)
    canvas.text(axis, "tokens that a round gave", SMALL, colours.muted, CENTRE)
    bars = _bars(sizes)
    width = rect.width() / len(bars)
    for index, (name, count) in enumerate(bars.items()):
        lane, label = (QRectF(rect.left() + index * width, row.top(), width, row.height()) for row in (body, names))
        figure, track = rows(lane.adjusted(0.08 * width, 0, -0.08 * width, 0), 1.4 * unit, 0)
        drop = track.height() * (1 - count / max(bars.values()))
        canvas.block(track.adjusted(0, min(drop, track.height() - 1), 0, 0), canvas.tint(colours.blue, 0.55))
        canvas.text(figure.translated(0, drop), f"{count:,}", 0.95, align=CENTRE, bold=True)
        canvas.text(label, name, SMALL, align=CENTRE)
        canvas.tips.append((lane, f"{counted(count, 'round')} of {name} {'token' if name == '1' else 'tokens'}."))
