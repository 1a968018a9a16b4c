"""Runs, lab results and benchmarks as CSV. What isn't known is an empty cell."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from draftscope.app.analysis.arrivals import shows_rounds
from draftscope.app.analysis.fidelity import rule_name
from draftscope.app.analysis.kernel_comparison import cost_at
from draftscope.app.analysis.kernel_names import owner_of
from draftscope.app.analysis.labels import harmless
from draftscope.app.analysis.run_notes import is_lossless
from draftscope.app.analysis.verdicts import trial_of
from draftscope.app.exports.subjects import BenchSubject, ResultSubject, RunSubject, Subject
from draftscope.app.results import BenchRow, KernelComparison, KernelRuns, Result, Series
from draftscope.app.trace.events import UNKNOWN_TOKEN, Output
from draftscope.app.trace.rounds import Fate, Round
from draftscope.app.trace.trace import Trace

_Row = tuple[object, ...]

_FIRST_TOKEN_COLUMNS = (
    *("round", "position", "token_id", "text", "fate"),
    *("depth", "p", "q", "draw", "entropy_bits", "round_ms"),
)
_TOKEN_COLUMNS = (*_FIRST_TOKEN_COLUMNS, "chance", "rule", "lossless")
_BENCH_COLUMNS = (
    *("kind", "prompt"),
    *(
        f"{figure}{end}"
        for figure in ("plain_tokens_per_s", "speculative_tokens_per_s", "speed_up")
        for end in ("", "_min", "_max")
    ),
    *("acceptance_rate", "tokens_per_round", "same_output"),
)
_KERNEL_COLUMNS = (
    *("kernel", "plain_tokens_per_s", "speculative_tokens_per_s", "speed_up", "prompts", "changed_prompts"),
    *("prompt", "plain_text", "speculative_text"),
)
_FORMULA_STARTS = ("=", "+", "-", "@", "'")


def _as_text(text: str) -> str:
    """A cell that stays text.

    Spreadsheets run a cell that starts like a formula. A leading apostrophe makes it text.
    """
    text = harmless(text)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith("\t") else text


def csv_table(columns: Sequence[str], rows: Iterable[_Row]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(
        [_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in (columns, *rows)
    )
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8


def _tests(round_: Round) -> dict[int, tuple[float | None, float | None]]:
    """Each guess's draw, and the chance that it had to be below. In a block they are those of the guess's prefix."""
    assert round_.judged
    if round_.judged.prefixes:
        return {slot: (prefix.draw, prefix.chance) for slot, prefix in enumerate(round_.judged.prefixes)}
    trials = ((verdict, trial_of(round_, verdict)) for verdict in round_.judged.verdicts)
    return {verdict.guess: (verdict.draw, trial.chance if trial else None) for verdict, trial in trials}


def _token_cells(trace: Trace) -> Iterator[_Row]:
    lacks = trace.lacks

    def fate_cell(fate: Fate) -> str | None:
        """Arrival times don't tell a correction from a bonus."""
        if "guesses" not in lacks:
            return fate.value
        return "accepted (inferred)" if fate is Fate.ACCEPTED else None

    def token_cells(token: int, fate: Fate) -> _Row:
        return (
            None if token == UNKNOWN_TOKEN or "token ids" in lacks else token,
            trace.pieces[token].decode(errors="surrogateescape"),
            fate_cell(fate),
        )

    def odds_cells(output: Output, p: float | None, q: float | None, draw: float | None) -> _Row:
        return (None, q, draw, None) if "probabilities" in lacks else (p, q, draw, output.entropy)

    def place_cells(round_number: int, position: int | None) -> _Row:
        """The cells for the round and the position. Where a server's chunks stand in for them, neither is known."""
        return round_number if shows_rounds(trace) else None, None if "tokens" in lacks else position

    if (prefill := trace.prefill) and prefill.output and prefill.choice:
        odds = odds_cells(prefill.output, prefill.choice.p, None, prefill.choice.draw)
        yield *place_cells(0, 1), *token_cells(prefill.choice.token, Fate.PLAIN), None, *odds, None, None
    for index, round_ in enumerate(trace.rounds[: trace.whole_rounds]):
        assert round_.verified and round_.judged
        outputs = round_.verified.outputs
        before = trace.tokens_after(index)
        took = None if "times" in lacks else round(round_.seconds * 1000, 3)
        tests = _tests(round_)
        for slot, (guess, depth) in enumerate(zip(round_.guesses, round_.depths, strict=True)):
            fate = round_.guess_fate(slot)
            output = outputs[guess.parent + 1]
            position = before + depth if fate is Fate.ACCEPTED else None
            draw, chance = tests.get(slot, (None, None))
            odds = odds_cells(output, output.p_of(guess.token), guess.q, draw)
            yield *place_cells(index + 1, position), *token_cells(guess.token, fate), depth, *odds, took, chance
        if choice := round_.judged.choice:
            row = round_.final_row
            token = token_cells(choice.token, round_.output_fate(row))
            odds = odds_cells(outputs[row], choice.p, None, choice.draw)
            yield *place_cells(index + 1, before + len(round_.emitted)), *token, None, *odds, took, None


def token_records(trace: Trace) -> list[dict[str, Any]]:
    """A row for each token that was guessed or written, by the names of its columns."""
    rule = (rule_name(trace.header), is_lossless(trace))
    return [dict(zip(_TOKEN_COLUMNS, (*cells, *rule), strict=True)) for cells in _token_cells(trace)]


def token_table(trace: Trace) -> bytes:
    return csv_table(_TOKEN_COLUMNS, (tuple(row.values()) for row in token_records(trace)))


def is_token_table(path: Path) -> bool:
    """Whether a file is an exported table of tokens, going by its header."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(1000).startswith(",".join(_FIRST_TOKEN_COLUMNS))


def _kernels_table(curves: Sequence[Series], comparison: KernelComparison) -> bytes:
    """A row for each kernel, which starts with its curve."""
    widths = sorted({round(x) for curve in curves for x in curve.x})
    by_owner = {owner_of(runs.kernel): runs for runs in comparison.runs}

    def cells(runs: KernelRuns | None) -> _Row:
        if runs is None:
            return (None,) * len(_KERNEL_COLUMNS)
        figures = (runs.plain, runs.speculative, runs.speed_up, runs.prompts, runs.changed)
        return runs.kernel, *figures, comparison.prompt, runs.texts.plain, runs.texts.speculative

    rows = (
        (each.name, *(cost_at(each, width) for width in widths), *cells(by_owner.get(each.name))) for each in curves
    )
    return csv_table(("series", *(f"cost_of_{width}" for width in widths), *_KERNEL_COLUMNS), rows)


def result_table(result: Result) -> bytes:
    if result.kernels:
        return _kernels_table(result.series, result.kernels)
    names = {float(place): name for place, name in enumerate(result.categories)}
    rows = (
        (series.name, names.get(x, x), y, *(ends[place] if ends else None for ends in (series.low, series.high)))
        for series in result.series
        for place, (x, y) in enumerate(zip(series.x, series.y, strict=True))
    )
    return csv_table(("series", result.x_label or "category", result.y_label, "low", "high"), rows)


def bench_table(rows: Sequence[BenchRow]) -> bytes:
    def cells(row: BenchRow) -> _Row:
        speeds = (row.plain, *row.plain_range, row.speculative, *row.speculative_range)
        rest = (row.acceptance_rate, row.tokens_per_round, row.same_output)
        return row.kind, row.prompt, *speeds, row.speed_up, *row.speed_up_range, *rest

    return csv_table(_BENCH_COLUMNS, map(cells, rows))


def table_of(subject: Subject) -> bytes:
    if isinstance(subject, ResultSubject):
        return result_table(subject.result)
    if isinstance(subject, BenchSubject):
        return bench_table(subject.rows)
    assert isinstance(subject, RunSubject)
    return token_table(subject.trace)
