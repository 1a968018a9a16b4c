"""Why this speed: where the time went, the hit rate against the one needed, and the latest misses."""

from itertools import islice

from PySide6.QtCore import QRectF, Qt

from draftscope.app.analysis import diagnosis
from draftscope.app.analysis.advice import diagnosis_caption, diagnosis_description
from draftscope.app.analysis.diagnosis import CAVEAT, Diagnosis, Part, duration
from draftscope.app.analysis.kernel_names import on_kernels, run_kernel
from draftscope.app.analysis.labels import counted, percent
from draftscope.app.analysis.misses import NEAR_MEANS, latest_misses
from draftscope.app.analysis.plain_run import guesses_or_replays, is_plain, lookup_on_show, why_empty
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.scope import WITH_NOISE, is_noisy, of_judged, own_scope_words
from draftscope.app.analysis.token_labels import token_of
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.rounds import Fate
from draftscope.widgets.drawing.canvas import CENTRE, RIGHT, Canvas
from draftscope.widgets.drawing.lanes import first_fitting
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.xy_plot import SMALL, swatch, swatch_width
from draftscope.widgets.views.plain_diagnosis import paint_plain_diagnosis
from draftscope.widgets.views.view import KERNELS_OFFER, View

# In type sizes: what the account needs to have the misses beside it, or else below it.
_BESIDE_WIDTH = 46
_ABOVE_HEIGHT = 26
_MEANINGS = {
    diagnosis.PASSES: "One plain pass of the target for each round: what even free guesses would need.",
    diagnosis.DRAFTING: "The drafter's time for the guesses that were accepted.",
    diagnosis.BLOCKS: "The drafter's one pass a round, which takes as long however many guesses are used.",
    diagnosis.WIDENING: "What the passes took beyond plain ones, for the guesses that were accepted.",
    diagnosis.ACCEPTED_GUESSES: "Drafting and verifying the guesses that were accepted.",
    diagnosis.REJECTED_GUESSES: "Drafting and verifying the rejected guesses, and those thrown away after them.",
    diagnosis.OVERHEAD: "Judging the guesses, committing the tokens and rolling back.",
}


def _colour(canvas: Canvas, part: str) -> str:
    colours = canvas.colours
    return {
        diagnosis.PASSES: colours.blue,
        diagnosis.WIDENING: colours.green,
        diagnosis.REJECTED_GUESSES: colours.vermilion,
        diagnosis.OVERHEAD: colours.amber,
    }.get(part, colours.purple)


def _paint_passes(canvas: Canvas, bar: QRectF, count: int, note: str) -> None:
    """Notches a bar into its passes, where they are wide enough to see, and counts them."""
    pitch = bar.width() / count
    notch = max(0.0, (bar.height() - 1.2 * canvas.unit) / 2)
    for index in range(1, count if pitch >= 4 else 0):
        for top in (bar.top(), bar.bottom() - notch):
            canvas.block(QRectF(round(bar.left() + index * pitch), top, 1, notch), canvas.colours.panel)
    passes = counted(count, "pass", "passes")
    labels = (f"{passes}, {note}", passes, f"{count:,}")
    label = first_fitting(canvas, labels, bar.width() - 4, 0.95)
    canvas.text(bar, label, 0.95, align=CENTRE)


def _paint_times(canvas: Canvas, rect: QRectF, found: Diagnosis) -> None:
    colours = canvas.colours
    unit = canvas.unit
    scale = (rect.width() - 9 * unit) / max(found.plain_s, found.totals.seconds)
    plain, ours = (row.adjusted(0, 0.12 * unit, 0, -0.12 * unit) for row in rows(rect, rect.height() / 2, 0))
    left = rect.left() + 4.6 * unit
    for row, name, seconds in ((plain, "Plain", found.plain_s), (ours, "This run", found.totals.seconds)):
        canvas.text(row, name, bold=True)
        canvas.text(row.adjusted(5 * unit + seconds * scale, 0, 0, 0), duration(seconds), bold=True)
    bar = QRectF(left, plain.top(), found.plain_s * scale, plain.height())
    canvas.block(bar, canvas.tint(colours.blue, 0.25))
    _paint_passes(canvas, bar, found.totals.emitted, "one a token")
    for part in found.parts:
        bar = QRectF(left, ours.top(), part.seconds * scale, ours.height())
        canvas.block(bar, canvas.tint(_colour(canvas, part.name), 0.55))
        if part.name == diagnosis.PASSES:
            _paint_passes(canvas, bar, found.totals.rounds, "one a round")
        elif canvas.width(f"{part.percent}%", 0.95) + 0.3 * unit < bar.width():
            canvas.text(bar, f"{part.percent}%", 0.95, align=CENTRE)
        canvas.tips.append((bar, f"{duration(part.seconds)}. {_MEANINGS[part.name]}"))
        left = bar.right()


def _key_cells(canvas: Canvas, width: float, found: Diagnosis) -> dict[Part, QRectF]:
    """The key's cells, from its own corner, wrapped into lines. Losses too small to see are left out."""
    unit = canvas.unit
    cells = {}
    x = 0.0
    y = 0.0
    for part in found.parts:
        if not (part.percent or part.name == diagnosis.REJECTED_GUESSES):
            continue
        size = swatch_width(canvas, f"{part.name} {part.percent}%", 0.95, part == found.main_loss)
        if x and x + size > width:
            x, y = 0.0, y + 1.35 * unit
        cells[part] = QRectF(x, y, size, 1.35 * unit)
        x += size + 0.9 * unit
    return cells


def _paint_gauge(canvas: Canvas, rect: QRectF, found: Diagnosis, frame: Frame) -> None:
    """Draws hit rates from 0 to 100%: those that lose at this run's costs, those that win, and the run's own."""
    colours = canvas.colours
    unit = canvas.unit
    above, bar, below = rows(rect, 1.5 * unit, 0, 1.4 * unit)
    even = 1.0 if found.break_even is None else round(found.break_even, 2)
    x, mark = (bar.left() + share * bar.width() for share in (even, found.hit_rate))
    zones = (
        (QRectF(bar.left(), bar.top(), x - bar.left(), bar.height()), "slower", colours.vermilion),
        (QRectF(x, bar.top(), bar.right() - x, bar.height()), "faster", colours.green),
    )
    for zone, name, colour in zones:
        canvas.block(zone, canvas.tint(colour, 0.25))
        if zone.left() < mark < zone.right():  # the name takes the roomier side of the mark
            (zone.setRight if mark > zone.center().x() else zone.setLeft)(mark)
        label = first_fitting(canvas, (f"{name} than plain", name), zone.width(), 1)
        canvas.text(zone, label, SMALL, align=CENTRE)
    canvas.block(
        QRectF(mark - 0.11 * unit, bar.top() - 0.2 * unit, 0.22 * unit, bar.height() + 0.2 * unit), colours.text
    )

    def centred(row: QRectF, options: tuple[str, ...], middle: float, size: float, bold: bool) -> None:
        text = first_fitting(canvas, options, row.width() - 2, size, bold)
        width = canvas.width(text, size, bold) + 2
        left = max(row.left(), min(middle - width / 2, row.right() - width))
        canvas.text(QRectF(left, row.top(), width, row.height()), text, size, bold=bold)

    hit_rate = f"hit rate {percent(found.hit_rate)}"
    counts = of_judged(frame.trace, found.totals)
    centred(above.translated(0, -0.1 * unit), (f"{hit_rate}: {counts}", hit_rate), mark, 1.0, True)
    words = diagnosis.break_even_words(found.break_even)
    doubted = () if found.bears_out_formula else (f"{words} (modelled, and not borne out here)",)
    centred(below, (*doubted, f"{words} (modelled)", words), x, SMALL, False)
    best = f"At a hit rate of 100% the formula gives ×{found.ceiling:.2f}."
    canvas.tips.append((rect, f"The hit rate is measured. The rest is modelled, at this run's costs. {best} {CAVEAT}"))


def _unjudged(found: Diagnosis) -> tuple[str, ...]:
    """Why the acceptance rate is below the hit rate, in wordings from long to short."""
    totals = found.totals
    rest = totals.drafted - totals.judged_positions
    if not rest:
        return (f"All {totals.drafted:,} drafted were judged.",)
    drafted = f"Of {totals.drafted:,} drafted, {rest:,}"
    if found.settings.branches > 1:
        return (f"{drafted} lay on other branches, or after a rejection.", f"{drafted} went unused.")
    never = f"{drafted} {'was' if rest == 1 else 'were'} never judged"
    return (f"{never}: a round ends at its first rejection.", f"{never}.") if totals.misses else (f"{never}.",)


def _paint_account(canvas: Canvas, rect: QRectF, found: Diagnosis, frame: Frame) -> None:
    colours = canvas.colours
    unit = canvas.unit
    cells = _key_cells(canvas, rect.width(), found)
    key_height = max(cell.bottom() for cell in cells.values())
    spare = max(0.0, rect.height() - key_height - 6.2 * unit)
    title, times, _, key, _, gauge, note = rows(
        rect, 1.8 * unit + 0.08 * spare, 0.56 * spare, 0.04 * spare, key_height, 0.1 * spare, 0, 1.3 * unit
    )
    figure = f"×{found.speed_up:.2f}"
    size = min(2.2, title.height() / unit * 0.68)
    number, words = columns(title, canvas.width(figure, size, bold=True) + 0.5 * unit, 0)
    canvas.text(number, figure, size, colours.green if found.pays else colours.vermilion, bold=True)
    scope = own_scope_words(frame)
    tokens = counted(found.totals.emitted, "token") + (" after the first" if frame.trace.first_choice else "")
    name = f"speed-up {WITH_NOISE}" if is_noisy(frame) else "speed-up"
    whose = on_kernels(name, run_kernel(found.header))
    options = (f"{whose}, {scope} ({tokens})", f"{whose}, {scope}", f"{name}, {scope}", name)
    canvas.text(words, first_fitting(canvas, options, words.width(), 1.0))
    _paint_times(canvas, times, found)
    for part, cell in cells.items():
        cell.translate(key.topLeft())
        fill = canvas.tint(_colour(canvas, part.name), 0.55)
        swatch(canvas, cell, fill, f"{part.name} {part.percent}%", 0.95, part == found.main_loss)
        canvas.tips.append((cell, _MEANINGS[part.name]))
    _paint_gauge(canvas, gauge, found, frame)
    canvas.text(note, first_fitting(canvas, _unjudged(found), note.width(), SMALL), SMALL, colours.muted)


def _paint_misses(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    colours = canvas.colours
    unit = canvas.unit
    frame = scene.frame
    title, header, body = rows(rect, 1.6 * unit, 1.3 * unit, 0)
    count = max(1, int(body.height() / (1.85 * unit)))
    misses = list(islice(latest_misses(frame), count))
    canvas.text(title, "Latest misses", bold=True)
    canvas.text(title, f"{frame.judged_totals.misses:,} in all", SMALL, colours.muted, RIGHT)
    if not misses:
        canvas.box(QRectF(header.topLeft(), body.bottomRight()), None, colours.line)
        canvas.hint(body, "No guess has missed so far.")
        return
    verdict_width = 4.2 * unit if misses[0].near is not None else 1.0
    chip_width = (rect.width() - verdict_width) / 2 - 0.2 * unit

    def cells(row: QRectF) -> list[QRectF]:
        return columns(row, chip_width, 0.4 * unit, chip_width, 0)

    for cell, name in zip(cells(header), ("guess", "", "correction", ""), strict=True):
        canvas.text(cell, name, SMALL, colours.muted, CENTRE)
    height = min(3 * unit, body.height() / len(misses))
    rest = body.adjusted(0, height * len(misses) + 0.4 * unit, 0, 0)
    if misses[0].near is not None and canvas.paragraph_height(NEAR_MEANS, rest.width(), SMALL) < rest.height():
        canvas.paragraph(rest, NEAR_MEANS, SMALL, colours.muted, Qt.AlignmentFlag.AlignTop)
    for index, miss in enumerate(misses):
        row = QRectF(body.left(), body.top() + index * height + 0.15 * unit, body.width(), height - 0.3 * unit)
        guess, _, correction, verdict = cells(row)
        for cell, token, fate, ref in (
            (guess, miss.guess, Fate.REJECTED, miss.ref),
            (correction, miss.correction, Fate.CORRECTION, miss.correction_ref),
        ):
            label = token_of(frame.trace, ref, token).label
            sizes = (1.25, 1.0) if height > 2.4 * unit else (1.0,)
            size = next((each for each in sizes if canvas.width(label, each, mono=True) < cell.width() - 6), None)
            canvas.chip(cell, label, fate, size or SMALL, mono=size is not None)
            canvas.mark(cell, ref, scene.selection)
            canvas.tips.append((cell, f"Round {ref.round + 1}: {label}"))
        if miss.near is not None:
            canvas.text(verdict, "near" if miss.near else "far off", SMALL, None if miss.near else colours.muted, RIGHT)
            canvas.tips.append((verdict, NEAR_MEANS))


def paint_diagnosis(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    unit = canvas.unit
    found = diagnosis.diagnose(scene.frame)
    if is_plain(scene.frame):
        paint_plain_diagnosis(canvas, rect, scene.frame)
        return
    if not scene.frame.judged_totals.drafted:
        canvas.hint(rect, why_empty(scene.frame))
        return
    if rect.width() > _BESIDE_WIDTH * unit or not found:
        account, _, misses = columns(rect, 0, 0.03 * rect.width(), max(14 * unit, 0.31 * rect.width()))
    elif rect.height() > _ABOVE_HEIGHT * unit:
        account, _, misses = rows(rect, 0, unit, 0.35 * rect.height())
    else:
        _paint_account(canvas, rect, found, scene.frame)
        return
    if found:
        _paint_account(canvas, account, found, scene.frame)
    else:
        canvas.hint(account, "Weighing the guesses needs this run's own times, and a measured plain speed.")
    _paint_misses(canvas, misses, scene)


VIEWS = [
    View(
        name="why",
        title="Why this speed?",
        help="Where the time went, and what to change.",
        order=70,
        needs=("guesses",),
        suits=guesses_or_replays,
        new_painter=lambda: paint_diagnosis,
        caption=diagnosis_caption,
        describe=diagnosis_description,
        controls=(KERNELS_OFFER,),
        facts=diagnosis.FACTS,
        counts_on_context=lookup_on_show,
    )
]
