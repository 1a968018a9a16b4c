"""A server's reply as it arrived, where the trace's rounds aren't the server's own."""

from draftscope.app.analysis.labels import counted
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.trace import Trace


def round_noun(trace: Trace) -> str:
    """What one of the trace's rounds stands for."""
    if "guesses" not in trace.lacks:
        return "round"
    return "chunk" if "tokens" in trace.lacks else "token"


def token_noun(trace: Trace) -> str:
    """What one of the trace's tokens stands for."""
    return "chunk" if "tokens" in trace.lacks else "token"


def length_in_words(trace: Trace) -> str:
    tokens = run_figures(trace).tokens
    return "tokens not counted" if tokens is None else counted(tokens, "token")


def timed_with(trace: Trace, index: int) -> range:
    """The rounds that this one's time is for. Of a server's rounds that arrived together, the last has all the time."""
    start = index
    while trace.lacks and start > 0 and not trace.rounds[start - 1].seconds:
        start -= 1
    return range(start, index + 1)


def tokens_in(trace: Trace, rounds: range) -> int:
    return trace.totals[rounds.stop].counted_tokens - trace.totals[rounds.start].counted_tokens
