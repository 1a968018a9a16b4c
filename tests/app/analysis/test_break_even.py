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
from draftscope.app.analysis.diagnosis import diagnose
from draftscope.app.analysis.scene import Scene
from draftscope.app.library.recordings import TITLES, recording_path
from draftscope.app.trace.cursor import Frame, last_frame
from draftscope.app.trace.file import load_header

GUESSING = [name for name in TITLES if load_header(recording_path(name)).settings.speculates]


def test_the_sliders_start_at_the_run_s_measurements(three_rounds):
    assert measured_values(last_frame(three_rounds)) == {HIT_RATE: 75, GUESSES: 4, GUESS_COST: 6}
    assert "examples" not in break_even_caption(Scene(last_frame(three_rounds)))
    assert "examples" in break_even_caption(Scene(Frame(three_rounds, 0)))


@pytest.mark.parametrize("name", GUESSING)
def test_the_picture_starts_at_the_measured_speed_up_and_the_diagnosis_s_break_even(recording, name):
    frame = last_frame(recording(name))
    formula, found = formula_of(Scene(frame)), diagnose(frame)
    assert formula.speed_up == pytest.approx(frame.speed_up)
    assert (formula.break_even, formula.speed_up_at(1)) == (found.break_even, found.ceiling)
    assert formula_of(Scene(frame, values=break_even.point_of(frame).values)) == formula


@pytest.mark.parametrize("name", GUESSING)
def test_the_formula_is_near_the_measurement_before_it_is_fitted(recording, name):
    found = diagnose(last_frame(recording(name)))
    modelled = 1 + found.formula.fit.modelled_accepted(found.hit_rate)
    assert modelled == pytest.approx(found.totals.tokens_per_round, rel=0.05)


def test_rounds_without_guesses_are_plain_passes_with_any_number_of_guesses(recording):
    frame = last_frame(recording("lookup"))  # 10 of its 12 rounds found a match
    scene = Scene(frame, values={HIT_RATE: 50, GUESSES: 2, GUESS_COST: 10})
    formula = formula_of(scene)
    assert (formula.tokens_per_round, formula.round_cost) == pytest.approx((1 + 0.83 * 0.75, 1 + 0.83 * 0.2))
    assert formula.survivors == pytest.approx([0.83 * 0.5, 0.83 * 0.25])
    assert "Only 83% of rounds guess." in break_even_caption(scene)


def test_another_run_s_dot_brings_its_share_of_guessing_rounds(recording):
    lookup, sky = last_frame(recording("ways-lookup")), last_frame(recording("sky"))
    assert formula_of(Scene(sky, values=break_even.point_of(lookup).values)).guessing_share == 0.33
    assert formula_of(Scene(lookup, values=break_even.point_of(sky).values)).guessing_share == 1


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
