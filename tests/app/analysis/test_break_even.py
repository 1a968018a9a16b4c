import pytest

from draftscope.app.analysis import break_even
from draftscope.app.analysis.break_even import (
    GUESS_COST,
    GUESSES,
    HIT_RATE,
    break_even_caption,
    formula_of,
    measured_values,
)
from draftscope.app.analysis.scene import Scene
from draftscope.app.trace.cursor import Frame, last_frame


def test_the_sliders_start_at_the_run_s_measurements(three_rounds):
    assert measured_values(last_frame(three_rounds)) == {HIT_RATE: 75, GUESSES: 4, GUESS_COST: 6}
    assert "examples" not in break_even_caption(Scene(last_frame(three_rounds)))
    assert "examples" in break_even_caption(Scene(Frame(three_rounds, 0)))


@pytest.mark.parametrize("name", ["story", "tree", "blind"])
def test_the_curve_starts_near_the_measured_speed_up(recording, name):
    frame = last_frame(recording(name))
    assert formula_of(Scene(frame)).speed_up == pytest.approx(frame.speed_up, rel=0.05)


def test_the_formula_follows_the_sliders(three_rounds):
    def formula(cost):
        return formula_of(Scene(last_frame(three_rounds), values={HIT_RATE: 50, GUESSES: 2, GUESS_COST: cost}))

    assert formula(37.6).survivors == [0.5, 0.25]
    assert (formula(12).break_even, formula(12).speed_up) == pytest.approx((0.2, 1.75 / 1.24))
    assert (formula(120).break_even, formula(120).best_guesses) == (None, 0)


def test_a_best_number_of_guesses_past_the_measured_knee_comes_with_a_warning(recording):
    assert "past 6 tokens" in break_even_caption(Scene(last_frame(recording("sky-oracle"))))
    assert "past" not in break_even_caption(Scene(last_frame(recording("sky"))))


def test_the_dots_are_real_runs_and_one_of_them_loses(recording):
    story = recording("story")
    points = {point.run_id: point for point in break_even.recorded_points()}
    assert points[story.header.run_id].speed_up == pytest.approx(last_frame(story).speed_up)
    assert break_even.losing_point().run_id == recording("losing").header.run_id
