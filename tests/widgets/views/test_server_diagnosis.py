"""Why this speed, for a server's run whose plain speed was timed apart."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from draftscope.app.analysis.advice import diagnosis_caption, diagnosis_description
from draftscope.app.analysis.break_even import break_even_caption
from draftscope.app.analysis.conditions import has_own_machine
from draftscope.app.analysis.forecast.from_run import run_costs
from draftscope.app.analysis.round_diagnosis import diagnose_rounds, round_advice
from draftscope.app.analysis.scene import Scene
from draftscope.app.trace.cursor import Frame, last_frame
from draftscope.app.trace.file import encode
from draftscope.app.trace.lent_plain import LentPlain
from draftscope.widgets.exports.child import decoded_trace
from draftscope.widgets.views.registry import VIEWS
from tests.timed_replies import MODEL, drafted, plain, reply, unstreamed
from tests.widgets.views.reading import read
from tests.widgets.views.test_cost_views import painted, spills

pytestmark = pytest.mark.usefixtures("qapp")


def with_plain(trace):
    return decoded_trace(encode(trace), LentPlain(10.0, "same prompt", 1))  # as an export's process gets it


def inferred(sizes, seconds):
    return with_plain(reply([(size, 0, seconds) for size in sizes], told=False))


def shown(trace):
    return " ".join(read("why", last_frame(trace), (960, 330, 15)).texts)


def test_told_rounds_get_the_whole_diagnosis_and_its_source():
    trace = with_plain(drafted())
    assert all(words in shown(trace) for words in ("×0.50", "hit rate 50%", "timed apart, on a plain reply"))
    assert "Guessing doesn't pay here." in diagnosis_caption(Scene(last_frame(trace)))


def test_inferred_rounds_are_weighed_against_their_cost_without_a_hit_rate():
    text = shown(with_plain(drafted(told=False)))
    assert all(words in text for words in ("×0.50", "2.00 tokens a round (inferred)", "even at 4.00", "timed apart"))
    assert "hit rate are unknown" in text
    assert "%:" not in text


def test_totals_give_a_break_even_only_with_their_rounds():
    assert "breaks even at 4.00" in shown(with_plain(unstreamed(rounds=10)))
    assert ("×0.50" in (text := shown(with_plain(unstreamed()))), "breaks even" in text) == (True, False)


@pytest.mark.parametrize("trace", [drafted(), drafted(told=False), unstreamed()])
def test_without_a_plain_speed_it_is_offered_and_says_how_to_get_one(trace):
    assert VIEWS["why"].is_filled_by(trace)
    assert "speculation off" in diagnosis_description(Scene(last_frame(trace)))


def test_a_reply_that_shows_nothing_is_not_diagnosed():
    assert not VIEWS["why"].is_filled_by(plain(told=False))


@pytest.mark.parametrize(
    ("sizes", "seconds", "words"),
    [
        ([4, 4, 4, 1], 0.2, "try more guesses"),
        ([2] * 9 + [9], 0.3, "try fewer guesses"),
        ([1] * 20 + [30], 0.11, "Guessing costs little"),
        ([4, 4, 3], 0.5, "Even its longest rounds fall short"),
        ([2, 1, 1], 0.15, "switch the server's speculation off"),
        ([2, 1, 1], 0.05, "Time a plain reply again"),
    ],
)
def test_the_advice_follows_the_rounds(sizes, seconds, words):
    assert words in round_advice(diagnose_rounds(last_frame(inferred(sizes, seconds))))


@settings(max_examples=25)
@given(st.lists(st.integers(1, 40), max_size=12), st.floats(0.01, 2), st.integers(0, 60))
def test_a_round_s_figures_agree_with_the_speed_up(sizes, seconds, step):
    trace = inferred([2, *sizes], seconds)
    frame = Frame(trace, min(step, trace.steps - 1))
    assert not spills(painted("why", Scene(frame))[0])
    if found := diagnose_rounds(frame):
        assert (found.speed_up, found.round_cost) == pytest.approx((frame.speed_up, seconds / 0.1), rel=1e-4)
        assert sum(part.seconds for part in found.parts) == pytest.approx(found.seconds)


def test_break_even_says_where_it_parts_from_the_run_and_forecasts_no_server_s_machine():
    slow = with_plain(reply([(3, 3, 0.9)] * 5, target=replace(MODEL, layers=4, parameters=10**8)))
    scene = Scene(last_frame(slow))
    assert "too hopeful" in break_even_caption(scene)
    assert (has_own_machine(scene), run_costs(scene.frame)) == (False, None)
