import pytest

from app.analysis import theory
from app.analysis.diagnosis import diagnose
from app.trace.cursor import last_frame


def test_the_diagnosis_accounts_for_all_the_time(three_rounds):
    found = diagnose(last_frame(three_rounds))
    assert (found.useful_s, found.wasted_s, found.overhead_s, found.ceiling) == pytest.approx((0.33, 0.03, 0.015, 4.0))
    assert theory.tokens_per_round(found.break_even, 4) == pytest.approx(1.25)


@pytest.mark.parametrize(
    ("hit_rate", "k", "operations", "speed"),
    [
        (0.6, 2, 1.53, 1.96),
        (0.7, 3, 1.58, 2.53),
        (0.8, 2, 1.23, 2.44),
        (0.8, 5, 1.63, 3.69),
        (0.9, 2, 1.11, 2.71),
        (0.9, 10, 1.60, 6.86),
    ],
)
def test_the_formula_gives_the_published_table(hit_rate, k, operations, speed):
    assert (round(theory.operations(hit_rate, k), 2), round(theory.speed_up(hit_rate, k), 2)) == (operations, speed)
