"""When does guessing pay? The formula, starting from a run's measured values, beside real runs."""

from contextlib import suppress
from functools import cache
from statistics import fmean
from typing import NamedTuple

from draftscope.app.analysis import theory
from draftscope.app.analysis.diagnosis import break_even_words, diagnose, own_totals
from draftscope.app.analysis.labels import counted, number, percent, short_name
from draftscope.app.analysis.pass_cost import curve_of
from draftscope.app.analysis.race import run_title
from draftscope.app.analysis.scene import Scene, Values
from draftscope.app.errors import DraftscopeError
from draftscope.app.storage.paths import RESOURCES
from draftscope.app.trace.cursor import Frame, last_frame
from draftscope.app.trace.file import SUFFIX, load_trace
from draftscope.app.trace.metrics import Totals

HIT_RATE, GUESS_COST, GUESSES = "even_hit_rate", "even_guess_cost", "even_guesses"
BLOCK_COST = "even_block_cost"  # only for a run whose drafter makes all of a round's guesses in one pass
LIMITS = {HIT_RATE: (0, 100), GUESS_COST: (0, 150), BLOCK_COST: (0, 300), GUESSES: (1, 50)}  # but for guesses, percent

_EXAMPLE = {HIT_RATE: 70, GUESS_COST: 20, BLOCK_COST: 20, GUESSES: 4}  # for whatever a run hasn't measured


class Formula(NamedTuple):
    hit_rate: float
    guess_cost: float  # of drafting and checking one more position, in plain passes
    guesses: int
    block_cost: float = 0.0  # of a drafter's pass that makes all the guesses; `guess_cost` is then for checking alone
    most_guesses: int = LIMITS[GUESSES][1]

    def speed_up_at(self, hit_rate: float) -> float:
        return theory.speed_up(hit_rate, self.guesses, self.guess_cost, 1 + self.block_cost)

    @property
    def speed_up(self) -> float:
        return self.speed_up_at(self.hit_rate)

    @property
    def tokens_per_round(self) -> float:
        return theory.tokens_per_round(self.hit_rate, self.guesses)

    @property
    def round_cost(self) -> float:
        return 1 + self.block_cost + self.guesses * self.guess_cost

    @property
    def survivors(self) -> list[float]:
        """The share of rounds that get past each guess."""
        return [self.hit_rate**depth for depth in range(1, self.guesses + 1)]

    @property
    def break_even(self) -> float | None:
        return theory.lowest_paying_hit_rate(self.speed_up_at)

    @property
    def break_even_cost(self) -> float:
        """What a guess may cost before guessing loses, if a block costs nothing."""
        return (self.tokens_per_round - 1) / self.guesses

    @property
    def best_guesses(self) -> int:
        return theory.best_k(self.hit_rate, self.guess_cost, self.most_guesses, self.block_cost)


class RunPoint(NamedTuple):
    run_id: str
    title: str
    target: str
    hit_rate: float
    speed_up: float
    values: Values  # the sliders' values for its measurements


def _within_limits(name: str, value: float) -> int:
    low, high = LIMITS[name]
    return round(max(low, min(high, value)))


def _guesses_a_round(frame: Frame, totals: Totals) -> float:
    """Merged rounds hold the guesses of several, so they count only if there are no others."""
    if totals.merged_drafted:
        rounds = frame.trace.rounds[: frame.judged_rounds]
        if single := [len(each.guesses) for each in rounds if each.guesses and not each.drafted.merged]:
            return fmean(single)
    return totals.drafted_positions / totals.drafted_by_depth[0]


def measured_values(frame: Frame) -> dict[str, int]:
    """As many of the sliders' values as the run has measured so far. For a tree, guesses are its depth."""
    totals = own_totals(frame)
    found = diagnose(frame)
    if not totals.drafted:
        return {}
    values = {HIT_RATE: 100 * (totals.hit_rate or 0), GUESSES: _guesses_a_round(frame, totals)}
    if found:
        values[GUESS_COST] = 100 * found.guess_cost
    if found and found.block_size:
        values[BLOCK_COST] = 100 * found.block_cost
    return {name: _within_limits(name, value) for name, value in values.items()}


def starting_value(name: str, scene: Scene) -> float:
    return measured_values(scene.frame).get(name, _EXAMPLE[name])


def drafts_blocks(scene: Scene) -> bool:
    return scene.frame.trace.header.drafter.block_size > 0


def examples_in(scene: Scene) -> set[str]:
    """The sliders whose values the run didn't measure and the user didn't choose."""
    names = set(LIMITS) if drafts_blocks(scene) else set(LIMITS) - {BLOCK_COST}
    return names - {*measured_values(scene.frame), *scene.values}


def lacks_cost(scene: Scene) -> bool:
    """Whether a speed-up would pass for this run's, yet rest on an example cost. Then none is given."""
    return GUESS_COST in examples_in(scene) and bool(scene.frame.trace.lacks or measured_values(scene.frame))


def formula_of(scene: Scene) -> Formula:
    starts = _EXAMPLE | measured_values(scene.frame)
    values = {name: _within_limits(name, scene.number(name, start)) for name, start in starts.items()}
    formula = Formula(values[HIT_RATE] / 100, values[GUESS_COST] / 100, values[GUESSES])
    if not drafts_blocks(scene):
        return formula
    most = min(formula.most_guesses, scene.frame.trace.header.drafter.block_size - 1)
    return formula._replace(block_cost=values[BLOCK_COST] / 100, most_guesses=most)


def point_of(frame: Frame) -> RunPoint | None:
    found = diagnose(frame)
    header = frame.trace.header
    if found is None:
        return None
    target = short_name(header.target.name)
    values = {BLOCK_COST: 0} | measured_values(frame)
    return RunPoint(header.run_id, run_title(frame.trace), target, found.hit_rate, found.speed_up, values)


@cache
def recorded_points() -> tuple[RunPoint, ...]:
    """The bundled recordings that guess, read once."""
    points = []
    for path in sorted((RESOURCES / "recordings").glob(f"*{SUFFIX}")):
        with suppress(DraftscopeError):  # opening that recording says what is wrong with it
            points.append(point_of(last_frame(load_trace(path))))
    return tuple(filter(None, points))


def losing_point() -> RunPoint | None:
    """Of the recorded runs that are slower than plain, the one that is right most often: the least obvious loser."""
    losers = [point for point in recorded_points() if point.speed_up < 1]
    return max(losers, key=lambda point: point.hit_rate, default=None)


def _caption_without_cost(scene: Scene) -> str:
    formula = formula_of(scene)
    if examples_in(scene) & {HIT_RATE, GUESSES}:
        return "This run gives no hit rate and no cost of a guess, so the sliders are examples. Set a cost to begin."
    return (
        "What a guess costs wasn't measured, and its slider is at an example: move it to try a cost. "
        f"In the formula, guessing pays if a guess costs less than {percent(formula.break_even_cost)} of a plain pass."
    )


def break_even_caption(scene: Scene) -> str:
    if lacks_cost(scene):
        return _caption_without_cost(scene)
    formula = formula_of(scene)
    best = formula.best_guesses
    even = formula.break_even
    if even is None:
        expensive = "The block and its checking cost" if formula.block_cost else "A guess costs"
        saved = "passes that they" if formula.block_cost else "pass that it"
        verdict = f"{expensive} more than the {saved} could save, so no hit rate pays."
    elif even == 0:
        verdict = "Guesses that cost nothing can't lose."
    else:
        verdict = f"In the formula, guessing is slower than plain below a hit rate of {percent(max(even, 0.01))}."
    fastest = f"{counted(best, 'guess', 'guesses')} a round" if best else "not guessing"
    note = " Sliders that this run hasn't measured start at examples." if examples_in(scene) else ""
    curve = curve_of(scene.frame.trace)
    if drafts_blocks(scene) and formula.guesses > formula.most_guesses:
        note = f" This drafter's block holds only {counted(formula.most_guesses, 'guess', 'guesses')}."
    if not note and curve.free_width < min(best, curve.widest) and best > formula.guesses:
        note = f" But past {counted(curve.free_width, 'token')}, real passes grow more expensive than it assumes."
    return f"{verdict} At {percent(formula.hit_rate)}, {fastest} would be fastest.{note}"


def break_even_facts(scene: Scene) -> dict[str, str]:
    """What the picture, its sliders and its caption show, for lessons to quote."""
    formula = formula_of(scene)
    examples = examples_in(scene)
    of_guesses = {HIT_RATE, GUESSES}
    of_costs = {GUESS_COST, BLOCK_COST}
    figures = {  # each with the sliders that it rests on
        HIT_RATE: (percent(formula.hit_rate), {HIT_RATE}),
        GUESS_COST: (percent(formula.guess_cost), {GUESS_COST}),
        GUESSES: (str(formula.guesses), {GUESSES}),
        "even_tokens_per_round": (number(formula.tokens_per_round, 2), of_guesses),
        "even_round_cost": (number(formula.round_cost, 2), {GUESSES, *of_costs}),
        "even_speed_up": (number(formula.speed_up, 2), of_guesses | of_costs),
        "even_break_even": (break_even_words(formula.break_even), {GUESSES, *of_costs}),
        "even_best_guesses": (str(formula.best_guesses), {HIT_RATE, *of_costs}),
        "even_last_survivors": (f"{100 * formula.survivors[-1]:.0f}", of_guesses),
    }
    facts = {}
    for name, (figure, sliders) in figures.items():
        if examples.isdisjoint(sliders):
            facts[name] = figure
        elif not lacks_cost(scene):
            facts[name] = f"{figure} (an example)"
    if point := point_of(scene.frame):
        facts["even_run_speed_up"] = number(point.speed_up, 2)
    if loser := losing_point():
        facts["even_losing_speed_up"] = number(loser.speed_up, 2)
    return facts
