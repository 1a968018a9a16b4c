"""Why this speed: where the time went, the hit rate against the one needed, and the latest misses."""

from itertools import islice

from PySide6.QtCore import QRectF, Qt

from draftscope.app.analysis import diagnosis
from draftscope.app.analysis.advice import diagnosis_caption, diagnosis_description
from draftscope.app.analysis.diagnosis import CAVEAT, Diagnosis
from draftscope.app.analysis.kernel_names import on_kernels, run_kernel
from draftscope.app.analysis.labels import counted, percent
from draftscope.app.analysis.misses import NEAR_MEANS, latest_misses
from draftscope.app.analysis.no_guesses import server_made_no_guesses
from draftscope.app.analysis.plain_run import guesses_or_replays, is_plain, lookup_on_show, why_empty
from draftscope.app.analysis.plain_source import how_to_get_plain, source_words
from draftscope.app.analysis.round_diagnosis import diagnose_rounds, has_round_diagnosis, round_sizes
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.scope import WITH_NOISE, headline_frame, is_noisy, of_judged, own_scope_words
from draftscope.app.analysis.token_labels import token_of
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.rounds import Fate
from draftscope.app.trace.trace import Trace
from draftscope.widgets.drawing.canvas import CENTRE, RIGHT, Canvas
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.xy_plot import SMALL
from draftscope.widgets.views import time_account as account
from draftscope.widgets.views.plain_diagnosis import paint_plain_diagnosis
from draftscope.widgets.views.round_diagnosis import paint_round_account, paint_round_sizes
from draftscope.widgets.views.view import KERNELS_OFFER, View

# In type sizes: what the account needs to have the misses beside it, or else below it.
_BESIDE_WIDTH = 46
_ABOVE_HEIGHT = 26


def _paint_gauge(canvas: Canvas, rect: QRectF, found: Diagnosis, frame: Frame) -> None:
    """Its scale is of hit rates, from 0 to 100%."""
    even = 1.0 if found.break_even is None else round(found.break_even, 2)
    hit_rate = f"hit rate {percent(found.hit_rate)}"
    own_words = (f"{hit_rate}: {of_judged(frame.trace, found.totals)}", hit_rate)
    words = diagnosis.break_even_words(found.break_even)
    doubted = () if found.bears_out_formula else (f"{words} (modelled, and not borne out here)",)
    account.paint_gauge(canvas, rect, found.hit_rate, own_words, even, (*doubted, f"{words} (modelled)", words))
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
    unit = canvas.unit
    notes = [words for words in (_unjudged(found), source_words(frame.trace)) if words]
    cells = account.key_cells(canvas, rect.width(), found.parts, found.main_loss)
    title, times, key, gauge, below = account.account_rows(rect, unit, cells, len(notes))
    scope = own_scope_words(frame)
    tokens = counted(found.totals.emitted, "token") + (" after the first" if frame.trace.first_choice else "")
    name = f"speed-up {WITH_NOISE}" if is_noisy(frame) else "speed-up"
    whose = on_kernels(name, run_kernel(found.header))
    captions = (f"{whose}, {scope} ({tokens})", f"{whose}, {scope}", f"{name}, {scope}", name)
    account.paint_speed_up(canvas, title, found.speed_up, captions)
    account.paint_times(canvas, times, found.plain_s, found.parts, found.totals.emitted, found.totals.rounds)
    account.paint_key(canvas, key, cells, found.main_loss)
    _paint_gauge(canvas, gauge, found, frame)
    account.paint_notes(canvas, below, notes)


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


def _halves(canvas: Canvas, rect: QRectF, has_account: bool) -> tuple[QRectF, QRectF | None]:
    """The places of the account and of its details, if there is room for those."""
    unit = canvas.unit
    if rect.width() > _BESIDE_WIDTH * unit or not has_account:
        main, _, details = columns(rect, 0, 0.03 * rect.width(), max(14 * unit, 0.31 * rect.width()))
    elif rect.height() > _ABOVE_HEIGHT * unit:
        main, _, details = rows(rect, 0, unit, 0.35 * rect.height())
    else:
        return rect, None
    return main, details


def _paint_by_rounds(canvas: Canvas, rect: QRectF, frame: Frame) -> None:
    found = diagnose_rounds(frame)
    sizes = round_sizes(headline_frame(frame))
    main, details = _halves(canvas, rect, found is not None) if sizes else (rect, None)
    if found:
        paint_round_account(canvas, main, found)
    else:
        canvas.hint(main, how_to_get_plain(frame.trace))
    if details:
        paint_round_sizes(canvas, details, sizes)


def _paint_by_guesses(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    found = diagnosis.diagnose(scene.frame)
    main, details = _halves(canvas, rect, found is not None)
    if found:
        _paint_account(canvas, main, found, scene.frame)
    else:
        canvas.hint(main, how_to_get_plain(scene.frame.trace))
    if details:
        _paint_misses(canvas, details, scene)


def paint_diagnosis(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    frame = scene.frame
    if is_plain(frame):
        paint_plain_diagnosis(canvas, rect, scene)
    elif has_round_diagnosis(frame.trace):
        _paint_by_rounds(canvas, rect, frame)
    elif frame.judged_totals.drafted:
        _paint_by_guesses(canvas, rect, scene)
    else:
        canvas.hint(rect, why_empty(frame))


class _DiagnosisView(View):
    def lacking(self, trace: Trace) -> str:
        """It can do without the guesses, if the server made none, or something else shows them."""
        return "" if has_round_diagnosis(trace) or server_made_no_guesses(trace) else super().lacking(trace)


VIEWS = [
    _DiagnosisView(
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
