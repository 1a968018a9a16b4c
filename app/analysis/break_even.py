"""When does guessing pay? The formula, starting from a run's measured values, beside real runs."""

from contextlib import suppress
from functools import cache
from typing import NamedTuple

from draftscope.app.analysis.diagnosis import break_even_words, diagnose, guesses_a_round, guessing_share, own_totals
from draftscope.app.analysis.labels import counted, number, percent, short_name
from draftscope.app.analysis.pass_cost import curve_of
from draftscope.app.analysis.race import run_title
from draftscope.app.analysis.scene import Scene, Values
from draftscope.app.analysis.theory import MOST_GUESSES, Formula
from draftscope.app.analysis.view_info import Facts
from draftscope.app.errors import DraftscopeError
from draftscope.app.storage.paths import RESOURCES
from draftscope.app.trace.cursor import Frame, last_frame
from draftscope.app.trace.file import SUFFIX, load_trace

HIT_RATE = "even_hit_rate"
GUESS_COST = "even_guess_cost"
GUESSES = "even_guesses"
BLOCK_COST = "even_block_cost"  # only for a run whose drafter makes all of a round's guesses in one pass
SHARE = "even_guessing_share"  # of the rounds. It has no slider: it comes with the run, or with a dot that is clicked
# All but the guesses are percentages.
LIMITS = {HIT_RATE: (0, 100), GUESS_COST: (0, 150), BLOCK_COST: (0, 300), GUESSES: (1, MOST_GUESSES)}

_EXAMPLE = {HIT_RATE: 70, GUESS_COST: 20, BLOCK_COST: 20, GUESSES: 4}  # for whatever a run hasn't measured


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


def measured_values(frame: Frame) -> dict[str, int]:
    """The sliders' values that the run has measured so far. For a tree, guesses are its depth."""
    totals = own_totals(frame)
    found = diagnose(frame)
    if not totals.drafted:
        return {}
    values = {HIT_RATE: 100 * (totals.hit_rate or 0), GUESSES: guesses_a_round(frame)}
    if found:
        values[GUESS_COST] = 100 * found.formula.guess_cost
    if found and found.block_size:
        values[BLOCK_COST] = 100 * found.formula.block_cost
    return {name: _within_limits(name, value) for name, value in values.items()}


def _measured_share(frame: Frame) -> int:
    totals = own_totals(frame)
    return max(1, round(100 * guessing_share(totals))) if totals.drafted else 100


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


def _formula_of_sliders(scene: Scene) -> Formula:
    starts = _EXAMPLE | measured_values(scene.frame)
    values = {name: _within_limits(name, scene.number(name, start)) for name, start in starts.items()}
    share = max(1, min(100, round(scene.number(SHARE, _measured_share(scene.frame)))))
    formula = Formula(values[HIT_RATE] / 100, values[GUESS_COST] / 100, values[GUESSES], guessing_share=share / 100)
    if not drafts_blocks(scene):
        return formula
    most = min(formula.most_guesses, scene.frame.trace.header.drafter.block_size - 1)
    return formula._replace(block_cost=values[BLOCK_COST] / 100, most_guesses=most)


def formula_of(scene: Scene) -> Formula:
    """The formula on show. While it has the run's own guesses, it is fitted to the run, as the diagnosis is."""
    chosen = _formula_of_sliders(scene)
    start = _formula_of_sliders(Scene(scene.frame))
    found = diagnose(scene.frame)
    if found is None or (chosen.guesses, chosen.guessing_share) != (start.guesses, start.guessing_share):
        return chosen
    run = found.formula  # a slider that hasn't been moved stands for its measurement, unrounded
    return chosen._replace(
        hit_rate=run.hit_rate if chosen.hit_rate == start.hit_rate else chosen.hit_rate,
        guess_cost=run.guess_cost if chosen.guess_cost == start.guess_cost else chosen.guess_cost,
        block_cost=run.block_cost if chosen.block_cost == start.block_cost else chosen.block_cost,
        fit=run.fit,
    )


def point_of(frame: Frame) -> RunPoint | None:
    found = diagnose(frame)
    header = frame.trace.header
    if found is None:
        return None
    target = short_name(header.target.name)
    values = {BLOCK_COST: 0, SHARE: _measured_share(frame)} | measured_values(frame)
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
    """The least obvious loser: of the recorded runs that are slower than plain, the one that is right most often."""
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
    if formula.guessing_share < 1:
        note += f" Only {percent(formula.guessing_share)} of rounds guess."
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


FACTS = Facts(
    {
        HIT_RATE: "the hit rate on its slider",
        GUESS_COST: "the cost of a guess on its slider",
        GUESSES: "the guesses on its slider",
        "even_tokens_per_round": "the formula's acceptance length",
        "even_round_cost": "the formula's cost of a round, in plain passes",
        "even_speed_up": "the formula's speed-up",
        "even_break_even": "where the formula breaks even, in words",
        "even_best_guesses": "the number of guesses that would be fastest",
        "even_last_survivors": "of 100 rounds, those that get past the last guess",
        "even_run_speed_up": "this run's measured speed-up",
        "even_losing_speed_up": "the speed-up of the recorded run that loses",
    },
    break_even_facts,
)
