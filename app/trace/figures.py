"""The figures by which a run is reported: in a terminal, the relay's lines, the library, the window and exports.

They come from the rounds where a trace has them, else from its engine's own totals. What neither tells is None.
"""

from typing import NamedTuple

from draftscope.app.trace.cursor import Frame, last_frame
from draftscope.app.trace.events import EngineTotals
from draftscope.app.trace.metrics import Totals, ratio
from draftscope.app.trace.trace import Trace


class Guessing(NamedTuple):
    drafted: int | None  # None if only arrival times show the rounds
    accepted: int
    rounds: int  # 0 where their number isn't known
    emitted: int  # by those rounds


class Timing(NamedTuple):
    tokens: int
    seconds: float


class Figures(NamedTuple):
    """A run's headline figures, as far as they are known."""

    tokens: int | None
    guessing: Guessing | None
    timing: Timing | None
    of_whole_run: bool = False  # some are the engine's totals, which are the same at every cursor

    @property
    def drafted(self) -> int | None:
        return self.guessing.drafted if self.guessing else None

    @property
    def accepted(self) -> int | None:
        return self.guessing.accepted if self.guessing else None

    @property
    def acceptance_rate(self) -> float | None:
        return ratio(self.accepted, self.drafted)

    @property
    def tokens_per_round(self) -> float | None:
        return ratio(self.guessing.emitted, self.guessing.rounds) if self.guessing else None

    @property
    def tokens_per_s(self) -> float | None:
        return ratio(self.timing.tokens, self.timing.seconds) if self.timing else None


def engine_totals(trace: Trace) -> EngineTotals:
    return trace.end.totals if trace.end and trace.end.totals else EngineTotals()


def timed_rounds(frame: Frame) -> int:
    """The judged rounds, less those at their end that arrived with a later one, which has all their time."""
    count = frame.judged_rounds
    while frame.trace.lacks and count and not frame.trace.rounds[count - 1].seconds:
        count -= 1
    return count


def _tokens(frame: Frame) -> int | None:
    trace = frame.trace
    told = engine_totals(trace).tokens
    if frame.at_end and told is not None and "guesses" in trace.lacks:
        return told
    if "token counts" in trace.lacks:
        return None
    first = trace.first_choice.tokens if trace.first_choice else 0
    return first + frame.totals.counted_tokens if frame.step else 0


def _told_guessing(told: EngineTotals) -> Guessing | None:
    if told.drafted is None or told.accepted is None:
        return None
    if not (told.rounds and told.tokens):
        return Guessing(told.drafted, told.accepted, rounds=0, emitted=0)
    return Guessing(told.drafted, told.accepted, told.rounds, emitted=told.tokens - 1)


def _inferred_guessing(totals: Totals, told: Guessing | None) -> Guessing:
    """Each round has one token of the target's own, so the rest were guessed. The server's own counts come first."""
    if told:
        return Guessing(told.drafted, told.accepted, totals.rounds, totals.counted_tokens)
    return Guessing(None, max(0, totals.counted_tokens - totals.rounds), totals.rounds, totals.counted_tokens)


def figures_at(frame: Frame) -> Figures:
    lacks = frame.trace.lacks
    totals = frame.judged_totals
    told = engine_totals(frame.trace)
    guessing: Guessing | None = Guessing(totals.drafted, totals.accepted, totals.rounds, totals.emitted)
    timed = totals if frame.at_end else frame.trace.totals[timed_rounds(frame)]
    timing: Timing | None = Timing(timed.timed_tokens, timed.seconds)
    of_whole_run = False
    if "guesses" in lacks:
        guessing = _told_guessing(told)
        of_whole_run = guessing is not None
    if frame.trace.rounds_inferred:
        guessing = _inferred_guessing(totals, guessing)
    # A stream that has ids may still leave out the tokens that end inside a character.
    some_unsent = "guesses" in lacks and (told.tokens or 0) > frame.trace.totals[-1].counted_tokens + 2
    if "times" in lacks or "token counts" in lacks or (some_unsent and "tokens" not in lacks and told.seconds):
        timing = Timing(told.timed_tokens, told.seconds) if told.timed_tokens and told.seconds else None
        of_whole_run = of_whole_run or timing is not None
    return Figures(_tokens(frame), guessing, timing, of_whole_run)


def run_figures(trace: Trace) -> Figures:
    return figures_at(last_frame(trace))


def prefill_seconds(trace: Trace) -> float | None:
    if "times" in trace.lacks:
        return engine_totals(trace).prefill_s
    return trace.prefill.seconds if trace.prefill and trace.first_choice else None  # or the first round did it
