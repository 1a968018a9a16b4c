"""When does guessing pay? The formula, starting from a run's measured values, beside real runs."""

from contextlib import suppress
from functools import cache
from typing import NamedTuple

from draftscope.app.analysis.diagnosis import break_even_words
from draftscope.app.analysis.labels import counted, number, percent, short_name
from draftscope.app.analysis.race import run_title
from draftscope.app.analysis.run_formula import block_size, has_costs, pass_cost, run_formula
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.scope import own_totals
from draftscope.app.analysis.theory import MOST_BLOCK_COST, MOST_GUESS_COST, MOST_GUESSES, Formula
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
ASPECT = "even_aspect"
# All but the guesses are percentages.
LIMITS = {
    HIT_RATE: (0, 100),
    GUESS_COST: (0, round(100 * MOST_GUESS_COST)),
    BLOCK_COST: (0, round(100 * MOST_BLOCK_COST)),
    GUESSES: (1, MOST_GUESSES),
}

EXAMPLE = {HIT_RATE: 70, GUESS_COST: 20, BLOCK_COST: 20, GUESSES: 4}  # for whatever a run hasn't measured


class RunPoint(NamedTuple):
    run_id: str
    title: str
    target: str
    hit_rate: float
    speed_up: float
    values: dict[str, int]  # the sliders' values for its measurements


def within_limits(name: str, value: float) -> int:
    low, high = LIMITS[name]
    return round(max(low, min(high, value)))


def measured_values(frame: Frame) -> dict[str, int]:
    """The sliders' values that the run has measured so far."""
    if not own_totals(frame).drafted:
        return {}
    formula = run_formula(frame)
    values = {HIT_RATE: round(100 * formula.hit_rate), GUESSES: formula.guesses}
    if has_costs(frame):
        values[GUESS_COST] = round(100 * formula.guess_cost)
    if has_costs(frame) and block_size(frame.trace):
        values[BLOCK_COST] = round(100 * formula.block_cost)
    return values


def starting_value(name: str, scene: Scene) -> float:
    return measured_values(scene.frame).get(name, EXAMPLE[name])


def drafts_blocks(scene: Scene) -> bool:
    return block_size(scene.frame.trace) > 0


def examples_in(scene: Scene) -> set[str]:
    """The sliders whose values the run didn't measure and the user didn't choose."""
    names = set(LIMITS) if drafts_blocks(scene) else set(LIMITS) - {BLOCK_COST}
    return names - {*measured_values(scene.frame), *filter(scene.is_set, names)}


def lacks_cost(scene: Scene) -> bool:
    """Whether a speed-up would pass for this run's, yet rest on an example cost. Then none is given."""
    return GUESS_COST in examples_in(scene) and bool(scene.frame.trace.lacks or measured_values(scene.frame))


def formula_of(scene: Scene) -> Formula:
    """The formula on show: the run's own, until a slider is moved."""
    run = run_formula(scene.frame)
    starts = EXAMPLE | measured_values(scene.frame)
    values = {name: within_limits(name, scene.number(name, start)) for name, start in starts.items()}
    share = max(1, min(100, round(scene.number(SHARE, 100 * run.guessing_share))))
    return run._replace(
        hit_rate=values[HIT_RATE] / 100,
        guess_cost=values[GUESS_COST] / 100,
        guesses=values[GUESSES],
        block_cost=values[BLOCK_COST] / 100 if drafts_blocks(scene) else 0.0,
        guessing_share=share / 100,
    )


def point_of(frame: Frame) -> RunPoint | None:
    if not (has_costs(frame) and frame.speed_up):
        return None
    header = frame.trace.header
    target = short_name(header.target.name)
    formula = run_formula(frame)
    values = {BLOCK_COST: 0, SHARE: round(100 * formula.guessing_share)} | measured_values(frame)
    return RunPoint(header.run_id, run_title(frame.trace), target, formula.hit_rate, frame.speed_up, values)


@cache
def recorded_points() -> tuple[RunPoint, ...]:
    """The bundled recordings that guess, read once."""
    points = []
    for path in sorted((RESOURCES / "recordings").glob(f"*{SUFFIX}")):
        with suppress(DraftscopeError):  # opening that recording says what is wrong with it
            points.append(point_of(last_frame(load_trace(path))))
    return tuple(filter(None, points))


def losing_point() -> RunPoint | None:
    """Of the recorded runs that are slower than plain, the one whose round spends most on its guesses."""
    losers = [point for point in recorded_points() if point.speed_up < 1]
    return max(losers, key=lambda point: point.values[GUESSES] * point.values[GUESS_COST], default=None)


def _caption_without_cost(scene: Scene) -> str:
    formula = formula_of(scene)
    if examples_in(scene) & {HIT_RATE, GUESSES}:
        own = " “Why this speed?” has the run's own break-even." if scene.frame.trace.rounds_inferred else ""
        return f"This run gives no hit rate and no cost of a guess, so the formula's values are only examples.{own}"
    return (
        "What a guess costs wasn't measured, so the curve is for guesses that cost nothing. "
        f"In the formula, guessing pays if a guess costs less than {percent(formula.break_even_cost)} of a plain pass."
    )


def _verdict(formula: Formula) -> str:
    even = formula.break_even
    if even is None:
        return "A round costs more than all the passes that it could save, so no hit rate pays."
    if even == 0:
        return "A round costs no more than a plain pass, so guessing can't lose."
    return f"In the formula, guessing is slower than plain below a hit rate of {percent(max(even, 0.01))}."


def _caveat(scene: Scene, formula: Formula) -> str:
    if drafts_blocks(scene) and formula.guesses > formula.most_guesses:
        return f"This drafter's block holds only {counted(formula.most_guesses, 'guess', 'guesses')}."
    if examples_in(scene):
        return "Values that this run hasn't measured are examples."
    if formula.guess_cost >= MOST_GUESS_COST and not scene.is_set(GUESS_COST):
        return "This run's guesses cost more than the slider can show, so the formula is too hopeful."
    best = formula.best_guesses
    if best > formula.guesses and pass_cost(scene.frame.trace, best + 1).source != "measured":
        return "But no pass of that width was timed, and it may cost more."
    return ""


def break_even_caption(scene: Scene) -> str:
    if lacks_cost(scene):
        return _caption_without_cost(scene)
    formula = formula_of(scene)
    best = formula.best_guesses
    fastest = f"{counted(best, 'guess', 'guesses')} a round" if best else "not guessing"
    sentences = [_verdict(formula), f"At {percent(formula.hit_rate)}, {fastest} would be fastest."]
    sentences.append(_caveat(scene, formula))
    if formula.guessing_share < 1:
        sentences.append(f"Only {percent(formula.guessing_share)} of rounds guess.")
    return " ".join(filter(None, sentences))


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
        "even_tokens_per_round": (number(formula.mean_round.tokens, 2), of_guesses),
        "even_pass_cost": (number(formula.pass_cost, 2), {GUESSES}),
        "even_round_cost": (number(formula.mean_round.cost, 2), {GUESSES, *of_costs}),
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
        "even_tokens_per_round": "the tokens that the formula expects of a round",
        "even_pass_cost": "the formula's w(k+1): the cost of the round's pass, in plain passes",
        "even_round_cost": "the formula's cost of a round, in plain passes",
        "even_speed_up": "the formula's speed-up",
        "even_break_even": "where the formula breaks even, in words",
        "even_best_guesses": "the number of guesses that would be fastest",
        "even_last_survivors": "of 100 rounds that guess, those that get past the last guess",
        "even_run_speed_up": "this run's measured speed-up so far",
        "even_losing_speed_up": "the speed-up of the recorded run that loses",
    },
    break_even_facts,
)
