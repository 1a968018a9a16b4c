"""A run as CSV, one row a token."""

import csv
import io
from collections.abc import Iterator

from app.analysis.labels import harmless
from app.trace.events import Output
from app.trace.rounds import Fate
from app.trace.trace import Trace

_COLUMNS = ("round", "position", "token_id", "text", "fate", "depth", "p", "q", "draw", "entropy_bits", "round_ms")
_FORMULA_STARTS = ("=", "+", "-", "@", "'")


def _as_text(piece: bytes) -> str:
    """Spreadsheets run a cell that starts like a formula. A leading apostrophe makes it text."""
    text = harmless(piece.decode(errors="surrogateescape"))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith("\t") else text


def _rows(trace: Trace) -> Iterator[tuple[object, ...]]:
    def cells(
        token: int, fate: Fate, depth: int | None, output: Output, p: float | None, q: float | None, draw: float | None
    ) -> tuple[object, ...]:
        return token, _as_text(trace.pieces[token]), fate.value, depth, p, q, draw, output.entropy

    if prefill := trace.prefill:
        yield (
            0,
            1,
            *cells(prefill.choice.token, Fate.PLAIN, None, prefill.output, prefill.choice.p, None, prefill.choice.draw),
            None,
        )
    for index, round_ in enumerate(trace.rounds[: trace.whole_rounds]):
        assert round_.verified and round_.judged
        outputs, before, took = (
            round_.verified.outputs,
            trace.totals[index].emitted + 1,
            round(round_.seconds * 1000, 3),
        )
        draws = {verdict.guess: verdict.draw for verdict in round_.judged.verdicts}
        for slot, (guess, depth) in enumerate(zip(round_.guesses, round_.depths, strict=True)):
            fate = round_.guess_fate(slot)
            position = before + depth if fate is Fate.ACCEPTED else None
            output = outputs[guess.parent + 1]
            guessed = cells(guess.token, fate, depth, output, output.p_of(guess.token), guess.q, draws.get(slot))
            yield index + 1, position, *guessed, took
        if choice := round_.judged.choice:
            row = round_.final_row
            final = cells(choice.token, round_.output_fate(row), None, outputs[row], choice.p, None, choice.draw)
            yield index + 1, before + len(round_.emitted), *final, took


def token_table(trace: Trace) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([_COLUMNS, *_rows(trace)])
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8
