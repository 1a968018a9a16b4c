import pytest

from draftscope.app.analysis.facts import fact_help, scene_facts
from draftscope.app.analysis.scene import Scene
from draftscope.app.library.recordings import recording_path
from draftscope.app.results import bundled_result
from draftscope.app.trace.cursor import Frame, last_frame, step_of
from draftscope.app.trace.file import load_trace
from draftscope.app.trace.rounds import Phase
from draftscope.widgets.views.registry import VIEWS
from tests.timed_traces import retimed
from tests.traces import add_round, finish, hostile_trace, opening

FACT_HELP = fact_help(VIEWS.values())
RELEASED = """
    target drafter target_size drafter_size vocabulary plain_tokens_per_s plain_pass_time tokens rounds drafted accepted
    acceptance_rate hit_rate tokens_per_round tokens_per_s speed_up mean_pass_time guess_time hit_rate_1 survival_4
    round round_guesses round_accepted round_tokens round_time draft_time pass_time last_token guess own_token
    last_output
"""


@pytest.fixture(scope="module")
def sky():
    return load_trace(recording_path("sky"))


def facts(trace, round_number, phase=Phase.JUDGE, **values):
    return scene_facts(Scene(Frame(trace, step_of(round_number - 1, phase)), values=values), VIEWS.values())


def test_a_rounds_facts_are_known_from_its_start(sky):
    expected = {"last_token": "“a”", "first_guess": "“phenomenon”", "guess": "“known”", "own_token": "“called”"}
    expected |= {"round_guesses": "4", "round_width": "5", "round_accepted": "1", "round_tokens": "2"}
    for phase in Phase:
        assert expected.items() <= facts(sky, 4, phase).items()
    assert set(RELEASED.split()) <= set(facts(sky, 4))


def test_a_round_counts_from_its_verdicts_on_as_in_the_tiles(sky):
    assert [facts(sky, 5, phase)["accepted"] for phase in Phase] == ["4", "4", "8", "8"]
    at_end = scene_facts(Scene(last_frame(sky)), VIEWS.values())
    assert facts(sky, 5)["run_speed_up"] == at_end["speed_up"] == at_end["why_speed_up"] != facts(sky, 5)["speed_up"]


def test_the_pictures_facts_follow_their_controls(sky):
    assert facts(sky, 4)["pass_tokens"] == "5"
    moved = facts(sky, 4, pass_tokens=8, even_guesses=50)
    assert (moved["pass_tokens"], moved["pass_measured_cost"], moved["even_guesses"]) == ("8", "1.56", "50")


def test_every_name_has_help_and_none_is_a_dash(sky):
    for trace in (
        hostile_trace(),
        load_trace(recording_path("sky-plain")),
        load_trace(recording_path("spelling")),
        sky,
    ):
        for step in (0, 1, 2, 4, trace.steps - 1):
            found = scene_facts(Scene(Frame(trace, step)), VIEWS.values())
            assert set(found) <= set(FACT_HELP)
            assert all(value and value != "–" for value in found.values())


def test_every_name_that_is_offered_can_be_filled(sky):
    scene = Scene(Frame(sky, step_of(19, Phase.JUDGE)), against=sky, result=bundled_result("rules"))
    sampled = facts(load_trace(recording_path("sky-sampled")), 5)
    bars = scene_facts(Scene(Frame(sky, 5), result=bundled_result("temperature")), VIEWS.values())
    assert [bars[f"bar_{place}"] for place in (1, 2, 7, 8)] == ["2.24", "2.24", "1.83", "1.35"]
    busy = facts(sky, 5, hardware="rtx-4090", model="Qwen3-30B-A3B", bits="Q4_K_M", users=200)
    kernels = scene_facts(Scene(Frame(sky, 5), result=bundled_result("kernels")), VIEWS.values())
    unfilled = set(FACT_HELP) - {*scene_facts(scene, VIEWS.values()), *sampled, *busy, *bars, *kernels}
    of_other_runs = ("thinking_", "code_", "copied_", "hit_rate_", "survival_")
    assert [name for name in unfilled if not name.removeprefix("other_").startswith(of_other_runs)] == []


@pytest.mark.parametrize(
    ("lacks", "absent"),
    [
        ("times", {"round_time", "pass_time", "speed_up", "timeline_time", "why_time"}),
        ("phase times", {"pass_time", "draft_time", "guess_time", "pass_tokens"}),
        ("guesses", {"drafted", "hit_rate", "guess", "round_guesses"}),
    ],
)
def test_what_a_server_does_not_tell_is_absent(lacks, absent):
    trace = opening()
    add_round(trace, [1, 2], 1, 3)
    finish(trace)
    assert absent <= set(facts(retimed(trace), 1))
    assert not absent & set(facts(retimed(trace, lacks=(lacks,)), 1))
