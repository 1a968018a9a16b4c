import random
from typing import NamedTuple

import pytest

from draftscope.app.decoding.automatic import AutoDepth
from draftscope.app.decoding.calibration import Calibration
from draftscope.app.decoding.cost_estimator import CostEstimator
from draftscope.app.decoding.depth import Budget, Costs, RoundOutcome
from draftscope.app.decoding.nodes import Node
from draftscope.app.trace.events import Verdict

FLAT_TO_FIVE = [1.0, 1.02, 1.04, 1.06, 1.08, 1.1, 1.5, 1.6, 1.7]
STEEP = [1.0, 1.7, 2.3, 2.6, 3.5, 4.4, 5.0, 5.4, 6.3, 6.8, 7.3, 7.8, 8.0, 8.3, 8.5, 8.8]  # much as Q4_K_M's
SURE, TORN = [0.99, 0.005], [0.4, 0.3, 0.2, 0.001]


def drafted(policy, confidence):
    budget = Budget(policy, 100, ())
    return budget.take(Node(1, depth - 1, confidence) for depth in range(100)), budget.note


@pytest.mark.parametrize(
    ("confidence", "guess_cost", "count"), [(1e-5, 0.0, 0), (0.7, 0.0, 5), (0.7, 0.9, 0), (0.999, 0.0, 8)]
)
def test_it_guesses_as_deep_as_pays(confidence, guess_cost, count):
    assert len(drafted(AutoDepth(Costs(guess_cost, FLAT_TO_FIVE)), confidence)[0]) == count


def test_it_says_why_it_stopped():
    assert (
        drafted(AutoDepth(Costs(0.0, FLAT_TO_FIVE)), 0.7)[1]
        == "another guess had a 12% chance to count, and would have cost 40% of a pass"
    )


def test_it_learns_to_distrust_a_drafter_and_later_tries_it_again():
    policy, counts = AutoDepth(Costs(0.2, FLAT_TO_FIVE)), []
    for _ in range(100):
        nodes, _ = drafted(policy, 0.8)
        policy.observe(RoundOutcome(nodes, [Verdict(0, False, 0.0)] if nodes else [], [2]))
        counts.append(len(nodes))
    assert counts[0] >= 2
    assert 0 < sum(counts[50:]) <= 15


class Grown(NamedTuple):
    shape: list[tuple[int, int]]  # each guess's depth and rank
    steps: int
    note: str


def grown(policy, probabilities, max_depth=100):
    """A round as a network drafts it. A candidate's token is its rank."""
    growth = Budget(policy, max_depth, ()).new_growth()
    if growth is None:
        return Grown([], 0, "")
    while rows := growth.next_rows():
        for row in rows:
            for child in growth.add_children(row, probabilities(row.depth)):
                child.token = child.rank
    chosen, note = growth.chosen()
    return Grown([(each.depth, each.rank) for each in chosen], growth.steps, note)


def test_it_goes_deep_where_the_drafter_is_sure_and_wide_where_it_is_torn():
    def shape(probabilities, branching=True):
        return grown(AutoDepth(Costs(0.05, FLAT_TO_FIVE), branching=branching), lambda _: probabilities).shape

    assert shape(SURE) == [(depth, 0) for depth in range(1, 9)]
    assert shape(TORN)[:3] == [(1, 0), (1, 1), (1, 2)]
    assert len(shape(TORN)) <= 5
    assert {rank for _, rank in shape(TORN, branching=False)} == {0}


def test_an_unsure_guess_is_left_out_only_where_width_is_dear():
    def probabilities(depth):
        return SURE if depth < 3 else TORN

    expensive = grown(AutoDepth(Costs(0.05, STEEP), branching=True), probabilities)
    assert (expensive.steps, expensive.shape) == (4, [(1, 0), (2, 0), (3, 0)])
    assert expensive.note.startswith("another guess had a 43% chance to count")
    assert (4, 0) in grown(AutoDepth(Costs(0.05, FLAT_TO_FIVE)), probabilities).shape


def test_a_round_that_reaches_its_limit_gives_no_reason():
    assert grown(AutoDepth(Costs(0.05, FLAT_TO_FIVE), branching=True), lambda _: SURE, 2) == ([(1, 0), (2, 0)], 2, "")


def test_a_drafter_that_guesses_all_at_once_is_used_to_the_full_or_not_at_all():
    def chain(costs):
        return grown(AutoDepth(costs), lambda _: [0.75])

    at_once, one_by_one = chain(Costs(0.0, FLAT_TO_FIVE, opening=0.4)), chain(Costs(0.4, FLAT_TO_FIVE))
    assert len(at_once.shape) == 5 > len(one_by_one.shape) > 0
    assert chain(Costs(0.0, FLAT_TO_FIVE, opening=4.0)).note.startswith("a guess had a")


def speed_up(policy, true_costs, hit_rate, confidence, length=256):
    """Against plain decoding, on a machine with these costs and passes whose times vary by 15%."""
    rng, tokens, passes, unread = random.Random(0), 0, 0.0, 0
    while tokens < length:
        shape, steps, _ = grown(policy, lambda _: [confidence])
        right = next((place for place in range(len(shape) + 1) if rng.random() >= hit_rate), len(shape) + 1)
        emitted = ([0] * right + [9])[: len(shape) + 1]
        drafting, checking = true_costs.drafting(steps, unread=unread), true_costs.by_guesses[len(shape)]
        seconds = [0.07 * cost * rng.lognormvariate(0, 0.15) for cost in (drafting, checking)]
        policy.observe(RoundOutcome([Node(0, -1, confidence)] * len(shape), [], emitted, *seconds))
        tokens, passes, unread = tokens + len(emitted), passes + drafting + checking, 0 if steps else unread + 1
    return tokens / passes


QUANTIZED = Costs(0.2, STEEP, reading=0.045)
FLATTERED = Costs(0.16, [1.0, *(0.8 * cost for cost in STEEP[1:])], reading=0.036)  # by one slow single pass


@pytest.mark.parametrize(("confidence", "hit_rate", "lowest"), [(0.99, 0.0, 0.95), (0.3, 0.0, 0.95), (0.99, 1.0, 1.15)])
def test_where_width_is_dear_a_poor_drafter_loses_little_and_a_good_one_wins(confidence, hit_rate, lowest):
    assert speed_up(AutoDepth(QUANTIZED), QUANTIZED, hit_rate, confidence) >= lowest


EIGHT_BIT = Costs(0.11, [1, 1.67, 1.79, 1.8, 3.2, 3.4, 3.7, 3.7, 4.6, 4.7, 4.7, 4.7, 5.1, 5.3, 5.6, 5.8], reading=0.03)


@pytest.mark.parametrize("misses", [1, 2, 3])
def test_early_misses_do_not_end_the_guessing_where_a_good_drafter_would_win_much(misses):
    policy = AutoDepth(EIGHT_BIT)
    assert not EIGHT_BIT.clearly_pays_at(0.75)
    assert speed_up(policy, EIGHT_BIT, 0.0, 0.85, length=misses) < 0.7
    assert speed_up(policy, EIGHT_BIT, 1.0, 0.99, length=64) >= 1.5


@pytest.mark.parametrize("confidence", [0.85, 0.99])
def test_the_limit_on_losses_holds_when_the_costs_are_corrected_to_a_clear_win(confidence):
    assert speed_up(AutoDepth(EIGHT_BIT), EIGHT_BIT, 0.0, confidence) >= 0.95


def test_a_greedy_runs_own_times_stop_a_loss_that_the_remembered_costs_hide():
    assert speed_up(AutoDepth(FLATTERED), QUANTIZED, 0.8, 0.8) >= 0.96


def test_a_sampled_run_reads_no_clock():
    on_a_dear_machine, on_a_cheap_one = (AutoDepth(FLATTERED, greedy=False) for _ in range(2))
    speed_up(on_a_dear_machine, QUANTIZED, 1.0, 0.99, length=32)
    speed_up(on_a_cheap_one, Costs(0.0, [1.0] * 16), 1.0, 0.99, length=32)
    assert on_a_dear_machine.costs == on_a_cheap_one.costs


def test_a_narrow_gain_is_checked_against_plain_passes():
    """If every round guessed, an expensive pair of tokens would look like a slow machine."""
    remembered, true_costs = Costs(0.2, [1.0, 1.34, 3.0]), Costs(0.35, [1.0, 1.8, 3.0])
    assert speed_up(AutoDepth(remembered), true_costs, 1.0, 0.99) >= 0.97


def test_wrong_costs_are_corrected_and_a_machine_that_slows_down_is_not_taken_for_dear_width():
    def corrected(remembered):
        estimator = CostEstimator(remembered)
        for round_ in range(120):
            count, pace = round_ % 4, 0.05 * 1.01**round_
            estimator.correct(
                count, pace * STEEP[count], estimator.costs.drafting(count), pace * QUANTIZED.drafting(count)
            )
        return [estimator.costs.guess, *estimator.costs.by_guesses[:4]]

    assert corrected(FLATTERED) == pytest.approx([0.2, *STEEP[:4]], rel=0.07)
    assert corrected(QUANTIZED) == pytest.approx([0.2, *STEEP[:4]], rel=0.07)


def test_a_gain_within_the_noise_of_the_costs_does_not_lift_the_limit_on_losses():
    assert not Costs(0.2, [1.0, 1.37, 2.08, 2.78, 3.41]).clearly_pays_at(0.75)
    assert Costs(0.2, FLAT_TO_FIVE).clearly_pays_at(0.75)


def test_the_curve_learns_an_overconfident_drafter_at_both_ends():
    curve = Calibration(0.0, 1.0)
    for turn in range(500):
        curve.learn(0.99, turn % 5 > 0)
        curve.learn(0.2, turn % 5 in (0, 2))
    assert (curve.chance(0.99), curve.chance(0.2)) == pytest.approx((0.8, 0.4), abs=0.06)
    assert 0 < curve.chance(0.0) < curve.chance(1.0) < 1
