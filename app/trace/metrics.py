"""Every metric, defined once, the way vLLM reports it."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from draftscope.app.trace.events import Baseline, Committed, Drafted, Event, Judged, Prefill, Verified
from draftscope.app.trace.rounds import Round


def ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole is not None and whole > 1e-9 else None


def _count_down_to(counts: tuple[int, ...], depth: int) -> tuple[int, ...]:
    return (*(count + 1 for count in counts[:depth]), *counts[depth:], *(1,) * (depth - len(counts)))


def _less(counts: tuple[int, ...], earlier: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(count - before for count, before in zip_longest(counts, earlier, fillvalue=0))


class DepthCounts(NamedTuple):
    """How the guesses at one depth fared."""

    drafted: int  # rounds that drafted this deep
    reached: int  # rounds in which a guess this deep was judged
    accepted: int

    @property
    def of_drafted(self) -> float | None:
        return ratio(self.accepted, self.drafted)

    @property
    def hit_rate(self) -> float | None:
        return ratio(self.accepted, self.reached)


class Totals(NamedTuple):
    """Sums over whole rounds. The prefill is no part of them."""

    rounds: int = 0
    emitted: int = 0
    drafted: int = 0
    accepted: int = 0
    rejected: int = 0  # in a tree, also those whose sibling was accepted
    elapsed_s: float = 0.0
    # Rounds that a branch copied were timed in another run, so they stay out of these.
    timed_tokens: int = 0
    draft_s: float = 0.0
    verify_s: float = 0.0
    other_s: float = 0.0
    drafted_by_depth: tuple[int, ...] = ()
    reached_by_depth: tuple[int, ...] = ()
    accepted_by_depth: tuple[int, ...] = ()
    # A server's merged rounds have true sums and no true depths, so positions past their first are counted apart.
    merged_drafted: int = 0
    merged_judged: int = 0
    counted_tokens: int = 0  # `emitted`, but a server's chunk counts for all the tokens that it holds

    def plus(self, round_: Round, timed: bool = True) -> "Totals":
        drafted, verified, judged, committed = round_
        assert verified and judged and committed
        kept = len(round_.path)
        emitted = kept + (judged.choice is not None)
        counted = kept + (judged.choice.tokens if judged.choice else 0)
        # An inferred round has lost its rejected guesses, so its others would make every rate 100%.
        depths = [] if drafted.inferred else round_.depths
        verdicts = [] if drafted.inferred else judged.verdicts
        accepted = 0 if drafted.inferred else kept
        reached = depths[verdicts[-1].guess] if verdicts else 0
        deepest = max(depths, default=0)
        known = 1 if drafted.merged else len(depths)
        rest = judged.seconds + committed.seconds
        return Totals(
            self.rounds + 1,
            self.emitted + emitted,
            self.drafted + len(depths),
            self.accepted + accepted,
            self.rejected + len(verdicts) - accepted,
            self.elapsed_s + drafted.seconds + verified.seconds + rest,
            self.timed_tokens + (counted if timed else 0),
            self.draft_s + (drafted.seconds if timed else 0),
            self.verify_s + (verified.seconds if timed else 0),
            self.other_s + (rest if timed else 0),
            _count_down_to(self.drafted_by_depth, min(deepest, known)),
            _count_down_to(self.reached_by_depth, min(reached, known)),
            _count_down_to(self.accepted_by_depth, min(accepted, known)),
            self.merged_drafted + max(0, deepest - known),
            self.merged_judged + max(0, reached - known),
            self.counted_tokens + counted,
        )

    def since(self, earlier: "Totals") -> "Totals":
        """The totals of the rounds that came after an earlier state of the same run."""
        pairs: Iterable[tuple[Any, Any]] = zip(self, earlier, strict=True)
        return Totals._make(_less(now, then) if isinstance(now, tuple) else now - then for now, then in pairs)

    @property
    def seconds(self) -> float:
        return self.draft_s + self.verify_s + self.other_s

    @property
    def acceptance_rate(self) -> float | None:
        return ratio(self.accepted, self.drafted)

    @property
    def drafted_positions(self) -> int:
        """The rounds' depths, summed. A tree has several guesses for a position, and a chain has one."""
        return sum(self.drafted_by_depth) + self.merged_drafted

    @property
    def judged_positions(self) -> int:
        return sum(self.reached_by_depth) + self.merged_judged

    @property
    def misses(self) -> int:
        """Positions at which every guess was rejected."""
        return self.judged_positions - self.accepted

    @property
    def hit_rate(self) -> float | None:
        return ratio(self.accepted, self.judged_positions)

    @property
    def tokens_per_round(self) -> float | None:
        """The acceptance length."""
        return ratio(self.emitted, self.rounds)

    @property
    def tokens_per_s(self) -> float | None:
        return ratio(self.timed_tokens, self.seconds)

    @property
    def seconds_per_guess(self) -> float | None:
        return ratio(self.draft_s, self.drafted) if self.timed_tokens == self.emitted else None

    @property
    def by_depth(self) -> list[DepthCounts]:
        columns = zip_longest(self.drafted_by_depth, self.reached_by_depth, self.accepted_by_depth, fillvalue=0)
        return [DepthCounts(*counts) for counts in columns]


def baseline_of(plain_run: Iterable[Event]) -> Baseline:
    tokens = []
    seconds = []
    prefill_s = 0.0
    for event in plain_run:
        if isinstance(event, Prefill):
            prefill_s = event.seconds
        elif isinstance(event, Drafted):
            seconds.append(event.seconds)
        elif isinstance(event, Verified | Judged | Committed):
            seconds[-1] = round(seconds[-1] + event.seconds, 7)
        if isinstance(event, Prefill | Judged) and event.choice:
            tokens.append(event.choice.token)
    return Baseline(tokens, prefill_s, seconds)


def plain_tokens_per_s(baseline: Baseline) -> float | None:
    return baseline.tokens_per_s or ratio(len(baseline.seconds), sum(baseline.seconds))


def shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    """The length of their common prefix. Of a round's guesses and what it emitted, that is how many were kept."""
    shorter = min(len(one), len(other))
    if one[:shorter] == other[:shorter]:  # quick for long texts, but never true of a list and a tuple
        return shorter
    return next((index for index in range(shorter) if one[index] != other[index]), shorter)


def first_difference(one: Sequence[object], other: Sequence[object]) -> int | None:
    """Where two texts part, within the length that they share."""
    shared = shared_length(one, other)
    return shared if shared < min(len(one), len(other)) else None
