import pytest

from app.decoding.depth import AutoDepth, Budget, Costs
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
