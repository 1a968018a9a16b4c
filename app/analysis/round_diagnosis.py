"""Why this speed, where a server doesn't tell each round's guesses: what a round gains against what it costs.

There is no hit rate. A round's cost is its tokens over the speed-up, so no figure can contradict that one.
"""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from draftscope.app.analysis.diagnosis import (
    GUESSING,
    PASSES,
    TIMING_NOISE,
    WHOLE_TIME,
    Part,
    doubt_words,
    duration,
    parts_of,
)
from draftscope.app.analysis.labels import counted, number, percent
from draftscope.app.analysis.plain_source import lent_plain, source_sentence, speculated
from draftscope.app.analysis.scope import headline_frame, scope_words
from draftscope.app.analysis.theory import SMALLEST_GAIN, WORTHWHILE
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.figures import figures_at
from draftscope.app.trace.trace import Trace

_CHEAP_ROUND = 1.15  # plain passes


class RoundDiagnosis(NamedTuple):
    frame: Frame  # whose figures these are
    tokens: int  # those that were timed
    seconds: float
    speed_up: float
    rounds: int  # 0 if they aren't known
    tokens_per_round: float | None

    @property
    def inferred(self) -> bool:
        return self.frame.trace.rounds_inferred

    @property
    def plain_s(self) -> float:
        return self.seconds * self.speed_up

    @property
    def pays(self) -> bool:
        return round(self.speed_up, 2) >= 1

    @property
    def round_cost(self) -> float | None:
        """In plain passes, and so also the tokens that a round must give to break even."""
        return self.tokens_per_round / self.speed_up if self.tokens_per_round else None

    @property
    def parts(self) -> tuple[Part, ...]:
        if self.round_cost is None:
            return parts_of({WHOLE_TIME: self.seconds})
        passes_s = self.seconds / max(1.0, self.round_cost)
        return parts_of({PASSES: passes_s, GUESSING: self.seconds - passes_s})


def has_round_diagnosis(trace: Trace) -> bool:
    """Whether the run hides its rounds' guesses, yet is known to have made some, or was raced against none."""
    return "guesses" in trace.lacks and (speculated(trace) or trace.baseline is not None)


def diagnose_rounds(frame: Frame) -> RoundDiagnosis | None:
    if not has_round_diagnosis(frame.trace):
        return None
    frame = headline_frame(frame)
    figures = figures_at(frame)
    if not (figures.timing and frame.speed_up):
        return None
    rounds = figures.guessing.rounds if figures.guessing else 0
    return RoundDiagnosis(frame, *figures.timing, frame.speed_up, rounds, figures.tokens_per_round)


def round_sizes(frame: Frame) -> Counter[int]:
    """How many inferred rounds gave each number of tokens."""
    totals = frame.trace.totals[: frame.judged_rounds + 1] if frame.trace.rounds_inferred else []
    sizes = (after.counted_tokens - before.counted_tokens for before, after in pairwise(totals))
    return Counter(filter(None, sizes))


def _speed_up_with(guesses: int, sizes: Counter[int], cost: float) -> float:
    """If no round went beyond so many guesses, and each guess of the longest round bore an equal share of the cost."""
    tokens = sum(min(size, guesses + 1) * count for size, count in sizes.items()) / sizes.total()
    return tokens / (1 + (cost - 1) * guesses / (max(sizes) - 1))


def _remedy(found: RoundDiagnosis, sizes: Counter[int], cost: float) -> str:
    longest = max(sizes)
    full = sizes[longest] / sizes.total()
    fewer = max((_speed_up_with(guesses, sizes, cost) for guesses in range(1, longest - 1)), default=0.0)
    if cost > _CHEAP_ROUND and fewer >= max(WORTHWHILE * found.speed_up, SMALLEST_GAIN):
        return f"Only {percent(full)} of the rounds reach {longest} tokens: try fewer guesses a round on the server."
    if found.pays and full >= 0.5:
        return f"{percent(full)} of the rounds reach {longest} tokens: try more guesses a round on the server."
    if not found.pays and cost >= longest:
        return "Even its longest rounds fall short: use a cheaper drafter, or switch the server's speculation off."
    if cost <= _CHEAP_ROUND:
        return "Guessing costs little, so only more accepted guesses would gain."
    if found.pays:
        return "To gain more, the server needs a drafter that is cheaper, or accepted more often."
    return "Use a drafter that is cheaper or accepted more often, or switch the server's speculation off."


def round_advice(found: RoundDiagnosis) -> str:
    cost = found.round_cost
    if cost is not None and cost < 1 - TIMING_NOISE:
        return doubt_words(lent_plain(found.frame.trace) is not None)
    sizes = round_sizes(found.frame)
    if cost is not None and max(sizes, default=1) > 1:
        remedy = _remedy(found, sizes, cost)
    elif found.pays:
        remedy = "Without its single rounds, nothing shows what would gain more."
    else:
        remedy = "Try fewer or cheaper guesses, or switch the server's speculation off."
    return remedy if found.pays else f"Guessing doesn't pay here. {remedy}"


def round_caption(found: RoundDiagnosis) -> str:
    if found.round_cost is None:
        return round_advice(found)
    subject = "An inferred round" if found.inferred else "A round"
    gain = f"{subject} gives {number(found.tokens_per_round, 2)} tokens for the time of {number(found.round_cost, 2)}"
    return f"{gain} plain passes. {round_advice(found)}"


def unknown_words(found: RoundDiagnosis) -> tuple[str, ...]:
    """What the diagnosis can't know, from long to short."""
    if found.inferred:
        rounds = "Rounds are inferred from arrival times"
        return (f"{rounds}, so rejected guesses and the hit rate are unknown.", f"{rounds}.", "Rounds are inferred.")
    if figures_at(found.frame).drafted:
        return ("The server tells only totals, so the hit rate is unknown.", "The server tells only totals.")
    return ("This reply shows no rounds, so only its speed is known.", "Only its speed is known.")


def round_description(found: RoundDiagnosis) -> str:
    return (
        f"{scope_words(found.frame).capitalize()}, {counted(found.tokens, 'token')} took {duration(found.seconds)}, "
        f"against {duration(found.plain_s)} for plain decoding. {round_caption(found)} {unknown_words(found)[0]} "
        f"{source_sentence(found.frame.trace)}"
    ).rstrip()
