import pytest

from app.decoding.depth import AutoDepth, Budget, Costs, FixedDepth
from app.decoding.nodes import Node
from app.trace.events import Verdict

FLAT_TO_FIVE = [1.0, 1.02, 1.04, 1.06, 1.08, 1.1, 1.5, 1.6, 1.7]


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
        policy.observe(nodes, [Verdict(0, False, 0.0)] if nodes else [])
        counts.append(len(nodes))
    assert counts[0] >= 4
    assert 0 < sum(counts[50:]) <= 10


DEAR = [1.0, 1.6, 2.0, 2.3, 3.1, 3.6, 4.1, 5.5, 5.8, 6.1, 6.8, 7.1, 7.2, 7.2, 7.2, 7.2]  # much as Q4_K_M's


def looked(policy, confidences):
    """A greedy chain as a network drafts it: how many guesses were made, those that are checked, and the note."""
    budget, chain = Budget(policy, 100, ()), []
    while budget.allows_a_look(chain):
        chain.append(Node(1, len(chain) - 1, confidences(len(chain))))
    return len(chain), budget.trimmed(chain), budget.note


def test_an_unsure_guess_is_left_out_only_where_width_is_dear():
    def confidences(depth):
        return 0.99 if depth < 3 else 0.3

    made, checked, note = looked(AutoDepth(Costs(0.05, DEAR)), confidences)
    assert (made, len(checked)) == (4, 3)
    assert note.startswith("the drafter was 30% sure")
    assert len(looked(AutoDepth(Costs(0.05, FLAT_TO_FIVE)), confidences)[1]) >= 4
    assert len(looked(FixedDepth(6), confidences)[1]) == 6


@pytest.mark.parametrize(
    ("confidence", "right", "lowest"), [(0.99, False, 0.95), (0.3, False, 0.95), (0.99, True, 1.3)]
)
def test_where_width_is_dear_a_poor_drafter_loses_little_and_a_good_one_wins(confidence, right, lowest):
    policy, tokens, passes = AutoDepth(Costs(0.18, DEAR)), 0, 0.0
    while tokens < 256:
        made, checked, _ = looked(policy, lambda depth: confidence)
        verdicts = [Verdict(index, right, 0.0) for index in range(len(checked))][: None if right else 1]
        policy.observe(checked, verdicts)
        tokens += 1 + right * len(checked)
        passes += made * 0.18 + DEAR[len(checked)]
    assert tokens / passes >= lowest


def test_a_gain_within_the_noise_of_the_costs_does_not_lift_the_limit_on_losses():
    """One timing of Q4_K_M put a pass over two tokens at 1.37, and another at 1.76."""
    assert not Costs(0.2, [1.0, 1.37, 2.08, 2.78, 3.41]).clearly_pays_at(0.75)
    assert Costs(0.2, FLAT_TO_FIVE).clearly_pays_at(0.75)
