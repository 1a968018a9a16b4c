"""A server's reply as it arrived, where the trace's rounds aren't the server's own."""

from draftscope.app.analysis.labels import counted
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.trace import Trace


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
