"""Runs on one clock, which starts at each run's first token."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import accumulate

from draftscope.app.analysis.contrast import contrasted
from draftscope.app.analysis.fidelity import CHANGES_OUTPUT, warning_of
from draftscope.app.analysis.kernel_names import hardware_in, kernels_in_words, owner_of, run_kernel
from draftscope.app.analysis.labels import (
    counted,
    milliseconds,
    number,
    one_line,
    percent,
    short_name,
)
from draftscope.app.analysis.recent_text import state_of
from draftscope.app.analysis.rule_words import drafting_details
from draftscope.app.drafters.registry import kind_named
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.figures import figures_at
from draftscope.app.trace.metrics import first_difference, plain_tokens_per_s, ratio
from draftscope.app.trace.rounds import Fate
from draftscope.app.trace.trace import Trace


def run_title(trace: Trace) -> str:
    header = trace.header
    settings = trace.header.settings
    if header.title:
        return one_line(f"{header.title} ({CHANGES_OUTPUT})" if warning_of(header) else header.title)
    parts = [kind_named(settings.drafter).label]
    parts += [f"k = {settings.k}"] if settings.speculates and not settings.server else []
    parts += drafting_details(header)
    parts += ["tree"] if settings.branches > 1 else []
    parts += [] if settings.greedy or "temperature" in trace.lacks else [f"T = {settings.temperature:g}"]
    parts += [f"from round {header.parent.rounds + 1}"] if header.parent else []
    return one_line(", ".join(parts))


@dataclass(frozen=True, eq=False)
class Racer:
    """One side of a race: its tokens, and when each came."""

    trace: Trace
    title: str
    tokens: list[int]
    fates: list[Fate]
    times: list[float]  # when each token was ready
    facts: dict[str, str]
    pass_ends: list[float]  # when each pass of the target ended; empty where a server doesn't tell
    hit_rates: str = ""  # by depth, if it guessed and tells how that went
    inferred: bool = False  # its guesses and passes, from a server's arrival times

    @property
    def guessed(self) -> bool:
        return bool(self.hit_rates) or self.inferred

    def count_at(self, seconds: float) -> int:
        return bisect_right(self.times, seconds)

    def passes_at(self, seconds: float) -> int:
        return bisect_right(self.pass_ends, seconds)

    @property
    def seconds(self) -> float:
        return self.times[-1] if self.times else 0.0


def lane_of(trace: Trace) -> Racer:
    fates = [Fate.PLAIN] * trace.tokens_after(0)
    times = [0.0] * trace.tokens_after(0)
    for round_, totals in zip(trace.rounds, trace.totals[1:], strict=False):
        fates += [*[Fate.ACCEPTED] * len(round_.path), round_.output_fate(round_.final_row)][: len(round_.emitted)]
        times += [totals.elapsed_s] * len(round_.emitted)
    if trace.header.settings.speculates:
        fates = [state_of(trace, fate) for fate in fates]
    frame = last_frame(trace)
    totals = frame.totals
    guess_s = frame.totals.seconds_per_guess
    lacks = trace.header.lacks
    memory = trace.header.drafter.memory_bytes
    drafted = "a guess"
    if trace.header.drafter.block_size and guess_s is not None:
        drafted = "a block"
        guess_s = totals.draft_s / totals.drafted_by_depth[0]
    facts = {
        "tokens/s": number(figures_at(frame).tokens_per_s),
        "speed-up": number(frame.speed_up, 2, "×"),
        drafted: "–" if guess_s is None or "phase times" in lacks or "times" in lacks else milliseconds(guess_s),
        "extra memory": "–" if lacks and not memory else f"{memory / 1e6:,.0f} MB",
    }
    hit_rates = " ".join(percent(depth.hit_rate) for depth in totals.by_depth[:5])
    shows_rounds = "guesses" not in lacks or trace.rounds_inferred
    countable = shows_rounds and not any(round_.drafted.merged for round_ in trace.rounds)
    pass_ends = [each.elapsed_s for each in trace.totals[1:]] if countable else []
    return Racer(
        trace, run_title(trace), list(trace.tokens), fates, times, facts, pass_ends, hit_rates, trace.rounds_inferred
    )


def plain_lane(trace: Trace) -> Racer | None:
    """The plain run that was measured for this one, at the plain speed that gives the speed-up.

    That speed is of passes timed between the rounds, if there are any, since a machine's speed drifts between runs.
    """
    if trace.baseline is None:
        return None
    tokens = trace.baseline.token_ids
    facts = {
        "tokens/s": number(trace.plain_speed),
        "speed-up": "×1",
        "a guess": "–",
        "extra memory": "–",
    }
    title = f"Plain {short_name(trace.header.target.name)}"
    drift = ratio(plain_tokens_per_s(trace.baseline), trace.plain_speed) or 1.0
    pass_ends = [seconds * drift for seconds in accumulate(trace.baseline.seconds)]
    passes = [] if "tokens" in trace.lacks else pass_ends
    return Racer(trace, title, tokens, [Fate.PLAIN] * len(tokens), [0.0, *pass_ends], facts, passes)


def _differ_in_kernels(left: Racer, right: Racer) -> bool:
    one, other = (owner_of(run_kernel(lane.trace.header)) for lane in (left, right))
    return bool(one and other) and one != other


def _named_by_kernels(lane: Racer) -> Racer:
    return replace(lane, title=f"{owner_of(run_kernel(lane.trace.header))}: {lane.title}")


def racers_of(trace: Trace, against: Trace | None = None) -> tuple[Racer, Racer] | None:
    """A run and its rival, which by default is its own plain run. None if there is no rival."""
    plain = plain_lane(trace) if against in (None, trace) else None
    rival = plain or (lane_of(against) if against else None)
    if rival is None:
        return None
    own = lane_of(trace)
    return (_named_by_kernels(own), _named_by_kernels(rival)) if _differ_in_kernels(own, rival) else (own, rival)


def comparable_by_token(left: Racer, right: Racer) -> bool:
    """Whether two racers' token ids can be compared. A server's stand-in ids mean nothing outside their trace."""
    return left.trace is right.trace or not any("token ids" in lane.trace.header.lacks for lane in (left, right))


def _text_comparison(one: str, other: str) -> str:
    position = first_difference([*map(ord, one)], [*map(ord, other)])
    if one == other:
        return "The texts are the same."
    if position is None:
        return f"The same for {counted(min(len(one), len(other)), 'character')}, where one of them stops."
    return f"The texts first differ at character {position + 1:,}."


def comparison(left: Racer, right: Racer) -> str:
    position = first_difference(left.tokens, right.tokens)
    if not comparable_by_token(left, right) or "tokens" in left.trace.lacks:
        verdict = _text_comparison(*(lane.trace.text_of(lane.tokens) for lane in (left, right)))
    elif position is not None:
        tokens = [lane.tokens[position] for lane in (left, right)]
        one, other = contrasted([left.trace.pieces[tokens[0]], right.trace.pieces[tokens[1]]], tokens)
        verdict = f"They first differ at token {position + 1}: {one} against {other}."
    elif len(left.tokens) == len(right.tokens):
        verdict = f"All {len(left.tokens):,} tokens are the same." if len(left.tokens) != 1 else "The same token."
    else:
        verdict = f"The same for {counted(min(len(left.tokens), len(right.tokens)), 'token')}, where one of them stops."
    if _differ_in_kernels(left, right):
        ours, theirs = (kernels_in_words(run_kernel(lane.trace.header)) for lane in (left, right))
        verdict += f" One ran on {ours}, and the other on {theirs}."
    same_machine = hardware_in(left.trace.header.machine) == hardware_in(right.trace.header.machine)
    return verdict if same_machine else f"{verdict} They were timed on different machines."
