"""One file on two kernels: the cost of a pass, the speeds, and the plain text over the speculative one."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF

from draftscope.app.analysis import kernel_comparison as words
from draftscope.app.analysis.kernel_names import owner_of
from draftscope.app.analysis.labels import counted, number, one_line
from draftscope.app.drafters.kind import LLAMA_CPP
from draftscope.app.results import KernelComparison, KernelRuns, Series
from draftscope.widgets.drawing.canvas import RIGHT, Canvas, Colour
from draftscope.widgets.drawing.lanes import first_fitting, shortened
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.scaling import enlarged
from draftscope.widgets.drawing.xy_plot import SMALL, Plot

ALL = "all"
SPEED = "speed"
TEXTS = "texts"

# In type sizes.
_ROOMS = {ALL: (54, 27), SPEED: (44, 14), TEXTS: (48, 14)}
_LINE = 1.35
_TEXTS_HEIGHT = 8.6 * _LINE
_GUTTER = 5.8

_LEAD_IN = 0.36  # of a line, for the words before the texts part
_MOST_LETTERS = 240  # that a line could hold
_LONGEST_TIP = 1500


def _colour(canvas: Canvas, owner: str) -> str:
    return canvas.colours.amber if owner == LLAMA_CPP else canvas.colours.blue


def _paint_key(canvas: Canvas, rect: QRectF, curves: Sequence[Series], width: int) -> None:
    """Names the curves, with their costs at the width that is pointed out."""
    labels = [f"{each.name} {number(words.cost_at(each, width), 1, '×')}" for each in curves]
    widths = [canvas.width(label, bold=True) + 0.8 * canvas.unit for label in labels]
    *cells, rest = columns(rect, *widths, 0)
    for cell, label, curve in zip(cells, labels, curves, strict=True):
        canvas.text(cell, label, colour=_colour(canvas, curve.name), bold=True)
    place = first_fitting(canvas, (f"at {counted(width, 'token')}", f"at {width}"), rest.width(), 1.0)
    canvas.text(rest, place, colour=canvas.colours.muted)


def _paint_curves(canvas: Canvas, rect: QRectF, curves: Sequence[Series], width: int) -> None:
    unit = canvas.unit
    title, key, body = rows(rect, 1.4 * unit, 1.3 * unit, 0)
    canvas.text(title, "The cost of a pass, in single passes", bold=True)
    _paint_key(canvas, key, curves, width)
    lines = {each.name: list(zip(each.x, each.y, strict=False)) for each in curves}
    points = [point for line in lines.values() for point in line]
    widest = max([width, *(x for x, _ in points)])
    plot = Plot(canvas, body, widest, math.ceil(max([2.0, *(y for _, y in points)])))
    places = sorted({1, width, *(x for x, _ in points if widest <= 12 or (x % 4 == 0 and abs(x - width) > 1))})
    plot.draw_axes("tokens in the pass", lambda x: f"{x:g}", places)
    canvas.block(QRectF(plot.at(0, 1), plot.at(widest, 1) + QPointF(0, 1)), canvas.colours.line)
    canvas.block(QRectF(plot.at(width, plot.y_top), plot.at(width, 0) + QPointF(1, 0)), canvas.colours.line)
    for owner, line in lines.items():
        plot.draw_line(line, _colour(canvas, owner), 0.18)
        for x, y in line:
            spot = plot.draw_dot(plot.at(x, y), 0.42 if x == width else 0.24, _colour(canvas, owner))
            canvas.tips.append((spot, f"{owner}, {counted(round(x), 'token')}: {y:.2f} single passes"))


def _paint_speeds(canvas: Canvas, rect: QRectF, sides: Sequence[KernelRuns]) -> None:
    """Each kernel's two speeds on one scale, under its speed-up."""
    unit = canvas.unit
    title, body = rows(rect, 1.4 * unit, 0)
    canvas.text(title, "Tokens a second", bold=True)
    fastest = max([1e-9, *(speed for runs in sides for speed in (runs.plain, runs.speculative))])
    height = body.height() / 2
    line = min(1.7 * unit, height / 3.5)
    for block, runs in zip(rows(body, height, height), sides, strict=False):
        owner = owner_of(runs.kernel)
        colour = _colour(canvas, owner)
        _, head, *bars = rows(block, 0, 1.3 * line, line, line)
        canvas.text(head, owner, 1.15, colour, bold=True)
        gains = round(runs.speed_up, 2) >= 1
        speed_up = f"speed-up ×{words.speed_up_words(runs)}"
        canvas.text(head, speed_up, 1.15, None if gains else canvas.colours.vermilion, RIGHT, bold=True)
        speeds: list[tuple[str, float, Colour]] = [
            ("plain", runs.plain, canvas.tint(colour, 0.35)),
            ("speculative", runs.speculative, colour),
        ]
        for row, (name, speed, fill) in zip(bars, speeds, strict=True):
            label, track = columns(row, _GUTTER * unit, 0)
            canvas.text(label, name, colour=canvas.colours.muted)
            length = (track.width() - 3.8 * unit) * speed / fastest
            canvas.block(QRectF(track.left(), track.top() + 0.1 * line, length, 0.8 * line), fill)
            canvas.text(track.adjusted(length + 0.3 * unit, 0, 0, 0), number(speed))


def _paint_speed(canvas: Canvas, rect: QRectF, curves: Sequence[Series], comparison: KernelComparison) -> None:
    unit = canvas.unit
    body, foot = rows(rect, 0, 1.4 * unit)
    left, _, right = columns(body, 0, 2 * unit, 0.45 * body.width())
    _paint_curves(canvas, left, curves, comparison.width)
    _paint_speeds(canvas, right, comparison.runs)
    guesses = f"Measured with {words.guesses_words(comparison)}."
    notes = (f"{guesses} {words.BINDING}.", f"Measured one after the other. {words.BINDING}.", "Measured.")
    canvas.text(foot, first_fitting(canvas, notes, foot.width(), SMALL), SMALL, canvas.colours.muted)


def _lead_in(canvas: Canvas, text: str, width: float) -> str:
    """As many of the text's last words as fit."""
    starts = range(max(1, len(text) - _MOST_LETTERS), len(text))
    at_words = [start for start in starts if text[start - 1].isspace()] or starts
    endings = [one_line(text[-_MOST_LETTERS:]), *(f"…{one_line(text[start:])}" for start in at_words)]
    return first_fitting(canvas, endings, width, 1.0)


def _paint_text(canvas: Canvas, rect: QRectF, text: str, letter: int, parts: bool) -> None:
    """One line of a text, around this letter. If it `parts` there, the rest is marked."""
    before = _lead_in(canvas, text[:letter], _LEAD_IN * rect.width())
    shared, rest = columns(rect, canvas.width(before) + (0.4 * canvas.unit if parts else 0.01), 0)
    canvas.text(shared, before)
    after = shortened(canvas, one_line(text[letter : letter + _MOST_LETTERS]), rest.width(), 1.0)
    if parts:
        colour = canvas.colours.vermilion
        marked = QRectF(rest.left(), rest.top() + 1, canvas.width(after), rest.height() - 2)
        marked.adjust(-0.3 * canvas.unit, 0, 2, 0)
        canvas.block(marked, canvas.tint(colour, 0.16))
        canvas.block(QRectF(marked.left() - 1, rest.top(), 0.12 * canvas.unit, rest.height()), colour)
    canvas.text(rest, after)
    canvas.tips.append((rect, text[:_LONGEST_TIP]))


def _paint_pair(canvas: Canvas, rect: QRectF, runs: KernelRuns, letter: int) -> None:
    """A kernel's two texts, from where they part, or else from `letter`."""
    unit = canvas.unit
    colours = canvas.colours
    texts = runs.texts
    head, *lines = rows(rect, *[rect.height() / 3] * 3)
    owner = owner_of(runs.kernel)
    verdict = words.parting_words(texts)
    name, outcome, others = columns(head, _GUTTER * unit, canvas.width(verdict, bold=True) + unit, 0)
    canvas.text(name, owner, colour=_colour(canvas, owner), bold=True)
    own = words.parting_letter(texts)
    canvas.text(outcome, verdict, colour=colours.green if own is None else colours.vermilion, bold=True)
    if runs.prompts > 1:
        changes = words.changes_words(runs)
        canvas.text(others, first_fitting(canvas, (f"The text {changes}", changes), others.width(), 1.0), align=RIGHT)
    for line, (title, text) in zip(lines, (("plain", texts.plain), ("speculative", texts.speculative)), strict=True):
        label, body = columns(line, _GUTTER * unit, 0)
        canvas.text(label, title, colour=colours.muted)
        start = words.word_start(text, min(letter, len(text))) if own is None else own
        _paint_text(canvas, body, text, start, own is not None)


def _paint_texts(canvas: Canvas, rect: QRectF, comparison: KernelComparison) -> None:
    if not comparison.runs:
        return
    line = min(2.1 * canvas.unit, rect.height() / 8.6)
    title, _, first, _, second, _, foot = rows(rect, line, 0.1 * line, 3 * line, 0.4 * line, 3 * line, 0.1 * line, line)
    question = shortened(canvas, f"Greedy replies to “{one_line(comparison.prompt)}”", title.width(), 1.0, True)
    canvas.text(title, question, bold=True)
    letters = (words.parting_letter(runs.texts) for runs in comparison.runs)
    letter = next((each for each in letters if each is not None), 0)
    for block, runs in zip((first, second), comparison.runs, strict=False):
        _paint_pair(canvas, block, runs, letter)
    note = shortened(canvas, words.plain_texts_words(comparison), foot.width(), SMALL)
    canvas.text(foot, note, SMALL, canvas.colours.muted)


def paint_kernels(
    canvas: Canvas, rect: QRectF, curves: Sequence[Series], comparison: KernelComparison, aspect: str = ALL
) -> None:
    """Where there is no room for all of it, the texts are left out."""
    if aspect == ALL and rect.height() < 21 * canvas.unit:
        aspect = SPEED
    with enlarged(canvas, rect, *_ROOMS[aspect]):
        if aspect == TEXTS:
            _paint_texts(canvas, rect, comparison)
        elif aspect == SPEED:
            _paint_speed(canvas, rect, curves, comparison)
        else:
            above, _, below = rows(rect, 0, 0.5 * canvas.unit, min(0.47 * rect.height(), _TEXTS_HEIGHT * canvas.unit))
            _paint_speed(canvas, above, curves, comparison)
            _paint_texts(canvas, below, comparison)
