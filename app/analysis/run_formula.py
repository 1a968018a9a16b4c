"""A run's measurements as the formula's values. Every picture that models a run starts from these."""

from statistics import fmean
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from draftscope.app.analysis.pass_cost import curve_of
from draftscope.app.analysis.scope import own_totals
from draftscope.app.analysis.theory import MOST_BLOCK_COST, MOST_GUESS_COST, MOST_GUESSES, Formula
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.metrics import Totals
from draftscope.app.trace.trace import Trace


class PassCost(NamedTuple):
    cost: float  # in plain passes, to two decimals
    source: Literal["measured", "interpolated", "modelled", "assumed"]


def _times_phases(trace: Trace) -> bool:
    return trace.lacks.isdisjoint({"times", "phase times"})


def pass_cost(trace: Trace, tokens: int) -> PassCost:
    """The formula's w, as The cost of a pass gives it. Where that can't tell, its measured slope is carried on."""
    if not _times_phases(trace):
        return PassCost(1.0, "assumed")
    curve = curve_of(trace)
    if measured := curve.costs.get(tokens):
        return PassCost(max(0.01, round(measured, 2)), "measured")
    if modelled := curve.modelled(tokens):
        return PassCost(round(modelled, 2), "interpolated" if tokens < curve.widest else "modelled")
    slope = max(0.0, curve.costs[curve.widest] - 1) / max(1, curve.widest - 1)
    return PassCost(round(1 + slope * (tokens - 1), 2), "assumed")


_known_costs: WeakKeyDictionary[Trace, tuple[int, tuple[float, ...]]] = WeakKeyDictionary()


def _pass_costs(trace: Trace) -> tuple[float, ...]:
    """Every w that the formula can need. They are kept until the trace grows, since each repaint asks many times."""
    if trace not in _known_costs or _known_costs[trace][0] != len(trace.events):
        costs = tuple(pass_cost(trace, tokens).cost for tokens in range(1, MOST_GUESSES + 2))
        _known_costs[trace] = len(trace.events), costs
    return _known_costs[trace][1]


def block_size(trace: Trace) -> int:
    """The size of the drafter's block, if it has one whose time is known."""
    return trace.header.drafter.block_size if _times_phases(trace) else 0


def _guesses_a_round(frame: Frame, totals: Totals) -> int:
    """The usual depth of a round that guesses. A merged one holds several, and counts only if all are merged."""
    if totals.merged_drafted:
        rounds = frame.trace.rounds[: frame.judged_rounds]
        if single := [len(each.guesses) for each in rounds if each.guesses and not each.drafted.merged]:
            return round(fmean(single))
    return round(totals.drafted_positions / totals.drafted_by_depth[0])


def _guessing_share(totals: Totals) -> float:
    """The share of the rounds that guess. One that doesn't is no habit: a text's last often has no room to."""
    guessing = totals.drafted_by_depth[0]
    return max(0.01, round(guessing / totals.rounds, 2)) if totals.rounds - guessing > 1 else 1.0


def _whole_percent(value: float, most: float) -> float:
    return round(100 * max(0.0, min(most, value))) / 100


def has_costs(frame: Frame) -> bool:
    """Whether there are guesses, their times, and a plain speed to weigh them against."""
    totals = own_totals(frame)
    return bool(frame.plain_speed and totals.drafted and totals.tokens_per_s) and "times" not in frame.trace.lacks


def has_own_costs(frame: Frame) -> bool:
    """Whether its costs can be carried over to other conditions. A server doesn't tell what a wide pass costs."""
    return has_costs(frame) and not frame.trace.header.settings.server


def _with_costs(formula: Formula, frame: Frame, totals: Totals) -> Formula:
    """The formula with the costs that make its round as long as the run's.

    So a guess bears all that a round took beyond w: its drafting, but also judging, and a tree's further branches.
    """
    speed = frame.plain_speed or 0.0
    block = totals.draft_s * speed / totals.drafted_by_depth[0] if block_size(frame.trace) else 0.0
    guessing_round = 1 + (totals.seconds * speed / totals.rounds - 1) / formula.guessing_share
    guess = (guessing_round - block - formula.pass_cost) / formula.guesses
    return formula._replace(
        guess_cost=_whole_percent(guess, MOST_GUESS_COST), block_cost=_whole_percent(block, MOST_BLOCK_COST)
    )


def run_formula(frame: Frame) -> Formula:
    """The formula with what the run has measured so far, in whole percent as it is shown, and 0 for the rest.

    For a tree, the guesses are its depth.
    """
    trace = frame.trace
    totals = own_totals(frame)
    block = trace.header.drafter.block_size
    formula = Formula(
        hit_rate=_whole_percent(totals.hit_rate or 0.0, 1.0),
        guess_cost=0.0,
        guesses=min(MOST_GUESSES, _guesses_a_round(frame, totals)) if totals.drafted else 0,
        pass_costs=_pass_costs(trace),
        most_guesses=min(MOST_GUESSES, block - 1) if block else MOST_GUESSES,
        guessing_share=_guessing_share(totals) if totals.drafted else 1.0,
    )
    return _with_costs(formula, frame, totals) if has_costs(frame) else formula
