"""Why this speed, for a run without guesses: its passes, the passes that guessing would save, and the easy tokens."""

import math

from PySide6.QtCore import QRectF, Qt

from draftscope.app.analysis.diagnosis import duration
from draftscope.app.analysis.labels import counted, milliseconds, percent
from draftscope.app.analysis.no_guesses import why_no_guesses
from draftscope.app.analysis.plain_run import REPLAYED_GUESSES, SURENESS, replayed_lookup, replayed_memory, sureness
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.scope import short_scope
from draftscope.app.trace.cursor import Frame
from draftscope.widgets.drawing.canvas import CENTRE, RIGHT, Canvas
from draftscope.widgets.drawing.lanes import first_fitting
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.scaling import enlarged
from draftscope.widgets.drawing.xy_plot import SMALL


def _paint_passes(canvas: Canvas, rect: QRectF, name: str, passes: int, most: int, strength: float) -> None:
    unit = canvas.unit
    heading, bar, _ = rows(rect, 1.4 * unit, 0, 0.14 * rect.height())
    canvas.text(heading, name, 0.95)
    bar.setWidth((bar.width() - 6.4 * unit) * passes / most)
    canvas.block(bar, canvas.tint(canvas.colours.blue, strength))
    pitch = bar.width() / passes
    for index in range(1, passes if pitch >= 4 else 0):
        canvas.block(QRectF(round(bar.left() + index * pitch), bar.top(), 1, bar.height()), canvas.colours.panel)
    count = QRectF(bar.right() + 0.4 * unit, bar.top(), 6 * unit, bar.height())
    canvas.text(count, counted(passes, "pass", "passes"), bold=True)


def _paint_headline(canvas: Canvas, rect: QRectF, frame: Frame) -> None:
    totals = frame.judged_totals
    if not (totals.seconds and totals.timed_tokens):
        canvas.text(rect, "A pass for every token", bold=True)
        return
    figure = milliseconds(totals.seconds / totals.timed_tokens)
    number, words = columns(rect, canvas.width(figure, 1.5, bold=True) + 0.5 * canvas.unit, 0)
    canvas.text(number, figure, 1.5, canvas.colours.blue, bold=True)
    canvas.text(words, "a pass, and a pass for every token")


def _paint_account(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    frame = scene.frame
    totals = frame.judged_totals
    title, body, note = rows(rect, 2.2 * canvas.unit, 0, 1.2 * canvas.unit)
    _paint_headline(canvas, title, frame)
    took = f" in {duration(totals.elapsed_s)}" if totals.elapsed_s else ""
    lanes = [
        (f"{short_scope(frame).capitalize()}: {counted(totals.emitted, 'token')}{took}", totals.emitted, 0.6),
        (f"With a lookup guessing {REPLAYED_GUESSES} ahead", replayed_lookup(frame).rounds, 0.3),
    ]
    if remembering := replayed_memory(frame, scene.memory):
        lanes.append(
            (f"The same, with a memory of {counted(len(scene.memory), 'earlier run')}", remembering.rounds, 0.3)
        )
    ceiling = math.ceil(totals.emitted / (REPLAYED_GUESSES + 1))
    lanes.append((f"With {REPLAYED_GUESSES} guesses, always accepted", ceiling, 0.3))
    for row, (name, passes, strength) in zip(
        rows(body, *[body.height() / len(lanes)] * len(lanes)), lanes, strict=True
    ):
        _paint_passes(canvas, row, name, passes, totals.emitted, strength)
    words = f"The last {'three' if remembering else 'two'} are counted on this text, and not timed."
    options = (f"{words} The prompt's tokens are estimated.", words) if "prompt" in frame.trace.lacks else (words,)
    canvas.text(note, first_fitting(canvas, options, note.width(), SMALL) or words, SMALL, canvas.colours.muted)


def _paint_reason(canvas: Canvas, rect: QRectF, frame: Frame) -> None:
    title, body = rows(rect, 2.2 * canvas.unit, 0)
    canvas.text(title, "Why no guesses?", bold=True)
    known, cause = why_no_guesses(frame.trace)
    unbroken = cause.replace("-", "\N{NON-BREAKING HYPHEN}")  # so that a flag stays on one line
    canvas.paragraph(body, f"{known}\n\n{unbroken}", 1.1, align=Qt.AlignmentFlag.AlignTop)


def _paint_sureness(canvas: Canvas, rect: QRectF, frame: Frame) -> None:
    colours = canvas.colours
    unit = canvas.unit
    counts = sureness(frame)
    title, body, names, bounds = rows(rect, 2.2 * unit, 0, 1.3 * unit, 1.2 * unit)
    whole = max(1, sum(counts.values()))
    width = rect.width() / len(SURENESS)
    canvas.text(title, "How sure the target was", bold=True)
    if canvas.width("How sure the target was", bold=True) + 6 * unit < title.width():
        canvas.text(title, counted(whole, "token"), SMALL, colours.muted, RIGHT)
    inks = (colours.green, colours.amber, colours.vermilion)
    for index, ((name, least), ink) in enumerate(zip(SURENESS, inks, strict=True)):
        lane, label, bound = (
            QRectF(rect.left() + index * width, row.top(), width, row.height()) for row in (body, names, bounds)
        )
        figure, track = rows(lane.adjusted(0.08 * width, 0, -0.08 * width, 0), 1.4 * unit, 0)
        drop = track.height() * (1 - counts[name] / max(1, *counts.values()))
        canvas.block(track.adjusted(0, min(drop, track.height() - 1), 0, 0), canvas.tint(ink, 0.55))
        canvas.text(figure.translated(0, drop), percent(counts[name] / whole), align=CENTRE, bold=True)
        canvas.text(label, name, 0.95, align=CENTRE)
        options = (f"{percent(least)} or more", f"≥ {percent(least)}") if least else ("less",)
        canvas.text(bound, first_fitting(canvas, options, 0.9 * width, SMALL), SMALL, colours.muted, CENTRE)
        canvas.tips.append((lane, f"{counted(counts[name], 'token')}. The surer the target, the easier to guess."))


def paint_plain_diagnosis(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    with enlarged(canvas, rect, 52, 17):
        if rect.height() > 0.7 * rect.width():
            account, _, side = rows(rect, 0.55 * rect.height(), canvas.unit, 0)
        else:
            account, _, side = columns(rect, 0, 0.03 * rect.width(), max(14 * canvas.unit, 0.31 * rect.width()))
        _paint_account(canvas, account, scene)
        (_paint_reason if scene.frame.trace.header.settings.server else _paint_sureness)(canvas, side, scene.frame)
