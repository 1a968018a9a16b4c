"""A server's reply as it arrived, where the trace's rounds aren't the server's own."""

from typing import NamedTuple

from draftscope.app.analysis.labels import counted
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.trace import Trace

_TOGETHER = 0.001  # seconds


class Batch(NamedTuple):
    """Tokens that arrived together."""

    positions: range  # in the output
    tokens: int  # as the server counted them
    seconds: float  # since those before


def goes_by_arrivals(trace: Trace) -> bool:
    """Whether a server streamed it, and told no rounds."""
    return "guesses" in trace.lacks and "times" not in trace.header.lacks


def shows_rounds(trace: Trace) -> bool:
    """Whether the trace's rounds are the target's passes, told or inferred."""
    return "guesses" not in trace.lacks or trace.rounds_inferred


def is_known_round(trace: Trace, index: int) -> bool:
    """Whether it is known which of this round's text the target wrote itself. -1 is the prefill."""
    if not trace.rounds_inferred or index < 0:
        return shows_rounds(trace)
    round_ = trace.rounds[index]
    return not round_.drafted.merged and (round_.judged and round_.judged.choice and round_.judged.choice.tokens) == 1


def round_noun(trace: Trace) -> str:
    """What one of the trace's rounds stands for."""
    if shows_rounds(trace):
        return "round"
    return "chunk" if "tokens" in trace.lacks else "token"


def token_noun(trace: Trace) -> str:
    """What one of the trace's tokens stands for."""
    return "chunk" if "tokens" in trace.lacks else "token"


def length_in_words(trace: Trace) -> str:
    tokens = run_figures(trace).tokens
    return "tokens not counted" if tokens is None else counted(tokens, "token")


def rounds_in_words(trace: Trace) -> str:
    return counted(trace.whole_rounds, "inferred round" if trace.rounds_inferred else "round")


def timed_with(trace: Trace, index: int) -> range:
    """The rounds that this one's time is for. Of a server's rounds that arrived together, the last has all the time."""
    start = index
    while trace.lacks and start > 0 and not trace.rounds[start - 1].seconds:
        start -= 1
    return range(start, index + 1)


def tokens_in(trace: Trace, rounds: range) -> int:
    return trace.totals[rounds.stop].counted_tokens - trace.totals[rounds.start].counted_tokens


def batches_before(frame: Frame, most: int) -> list[Batch]:
    """The latest, up to the round on show."""
    trace = frame.trace
    batches: list[Batch] = []
    stop = min(frame.round_index + 1, trace.whole_rounds)
    while stop > 0 and len(batches) < most and not trace.rounds[stop - 1].drafted.untimed:
        start = stop - 1
        while start > 0 and trace.rounds[start].seconds < _TOGETHER and not trace.rounds[start].drafted.inferred:
            start -= 1
        seconds = trace.totals[stop].elapsed_s - trace.totals[start].elapsed_s
        positions = range(trace.tokens_after(start), trace.tokens_after(stop))
        batches.append(Batch(positions, tokens_in(trace, range(start, stop)), seconds))
        stop = start
    return batches[::-1]
