import dataclasses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from draftscope.app.analysis.forecast.from_run import run_context, run_costs, run_hit_rate
from draftscope.app.analysis.forecast.hardware import bundled_hardware
from draftscope.app.analysis.forecast.hit_rate import HitRate
from draftscope.app.analysis.forecast.measured import measured_cases
from draftscope.app.analysis.forecast.roofline import modelled_costs
from draftscope.app.analysis.forecast.scenario import Scenario, forecast
from draftscope.app.analysis.forecast.shapes import bundled_shapes, usual_drafter
from draftscope.app.analysis.forecast.temperature import at_temperature
from draftscope.app.analysis.forecast.timed import EngineTimings, PassTimings, timed_costs
from draftscope.app.analysis.run_formula import run_formula
from draftscope.app.results import bundled_result
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.trace import Trace

SHAPES = bundled_shapes()
# Round numbers, to work a forecast out by hand: a pass is free up to 4 tokens, and then takes 25 ms a token.
TARGET = PassTimings(
    shape=SHAPES["SmolLM2-1.7B"],
    widths={1: 0.1, 4: 0.1, 32: 0.8},
    long_context=1000,
    added={1: 0.02, 2: 0.03, 4: 0.05},
    prefill_seconds=20.0,
)
DRAFTER = PassTimings(
    shape=SHAPES["SmolLM2-135M"], widths={1: 0.01, 32: 0.01}, long_context=1000, added={1: 0, 2: 0}, prefill_seconds=2.0
)
TIMED = Scenario(HitRate.given(0.8), timed_costs(EngineTimings(machine="", target=TARGET, drafter=DRAFTER)), k=3)


def on_card(model, hit_rate=0.8, hardware="h100", **conditions):
    target = SHAPES[model]
    costs = modelled_costs(target, target.head("a head"), bundled_hardware()[hardware])
    return Scenario(HitRate.given(hit_rate), costs, **conditions)


@pytest.mark.parametrize(
    ("users", "context", "plain", "verify"),
    [(1, 0, 0.1, 0.1), (4, 0, 0.1, 0.4), (1, 1000, 0.12, 0.15), (2, 500, 0.12, 0.25)],
)
def test_users_share_the_weights_and_each_adds_their_own_context(users, context, plain, verify):
    found = forecast(dataclasses.replace(TIMED, users=users, context=context))
    drafting = 4 * 0.01  # three guesses, and llama-server's pass that catches the drafter up
    assert found.plain_speed == pytest.approx(1 / plain)
    assert found.speed_up == pytest.approx((1 + 0.8 + 0.64 + 0.512) * plain / (verify + drafting), abs=0.01)
    assert found.measured


def test_the_first_token_waits_for_the_drafters_prefill_too():
    found = forecast(dataclasses.replace(TIMED, context=1000))
    assert (found.plain_first_token, found.first_token) == pytest.approx((20, 22))


@pytest.mark.parametrize("beyond", [{"users": 9}, {"context": 1001}])
def test_costs_beyond_the_timed_passes_are_not_called_measured_and_get_a_wider_range(beyond):
    inside = forecast(dataclasses.replace(TIMED, users=8, context=1000))
    outside = forecast(dataclasses.replace(inside.scenario, **beyond))
    assert (inside.measured, outside.measured) == (True, False)
    assert outside.interval[0] / outside.speed_up < inside.interval[0] / inside.speed_up


def test_passes_timed_as_prompts_are_charged_for_scoring_every_token():
    as_prompts = timed_costs(EngineTimings(machine="", target=replace(TARGET, scores_last_only=True), drafter=None))
    unscored = 2048 * 49152 / 1711376384
    assert as_prompts.target.time(1, 1, 0).seconds == pytest.approx(0.1)
    assert as_prompts.target.time(1, 32, 0).seconds == pytest.approx(0.1 + 0.7 / (1 - unscored))


@pytest.mark.parametrize("name", ["sky", "losing", "mtp", "spelling"])
def test_at_a_runs_own_conditions_the_forecast_is_its_formula(recording, name):
    frame = last_frame(recording(name))
    formula = run_formula(frame)
    scenario = Scenario(run_hit_rate(frame), run_costs(frame), 1, run_context(frame), formula.guesses)
    found = forecast(scenario)
    assert (found.speed_up, found.measured) == (formula.speed_up, True)
    assert scenario.formula(8).speed_up == pytest.approx(formula.with_guesses(8).speed_up, abs=0.01)
    assert not forecast(dataclasses.replace(scenario, users=2)).measured


def test_guesses_share_a_long_context_on_our_kernels_and_not_on_llama_cpps(recording):
    def four_tokens_over_one(kernel):
        header, *rest = recording("sky").events
        trace = Trace.of([replace(header, target=replace(header.target, kernel=kernel)), *rest])
        costs = run_costs(last_frame(trace))
        assert costs.kernel == kernel
        passes = costs.target
        one, four = (passes.time(1, tokens, 2000).seconds - passes.time(1, tokens, 0).seconds for tokens in (1, 4))
        return four / one

    assert four_tokens_over_one("compiled F16") < 2 < 3 < four_tokens_over_one("llama.cpp F16")


def test_a_run_without_guesses_has_neither_a_hit_rate_nor_costs(recording):
    frame = last_frame(recording("sky-plain"))
    assert (run_hit_rate(frame), run_costs(frame)) == (None, None)


@pytest.mark.parametrize(
    ("scenario", "limit"),
    [
        (on_card("Llama-3.1-8B", 0.5, k=3), "hit rate"),
        (on_card("Llama-3.1-8B", 0.05, users=256, k=3), "hit rate"),
        (on_card("Llama-3.1-8B", users=256, k=3), "arithmetic"),
        (on_card("Qwen3-30B-A3B", 0.95, users=2, k=3), "experts"),
        (on_card("Qwen3-30B-A3B", hardware="rtx-4090"), "memory"),
        (dataclasses.replace(TIMED, hit_rate=HitRate.given(1.0), context=0), "drafter"),
        (dataclasses.replace(TIMED, context=100_000), "attention"),
    ],
)
def test_the_limit_is_the_largest_loss(scenario, limit):
    assert forecast(scenario).limited_by == limit


def test_nothing_pays_if_the_drafter_is_what_no_longer_fits():
    roomy = forecast(on_card("Llama-3.1-8B"))
    costs = roomy.scenario.costs._replace(memory_bytes=roomy.memory.target + roomy.memory.drafter / 2)
    tight = forecast(dataclasses.replace(roomy.scenario, costs=costs))
    assert roomy.best_k > 0
    assert (tight.best_k, tight.limited_by, tight.memory.target_fits) == (0, "memory", True)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(sorted(SHAPES)),
    st.sampled_from(sorted(bundled_hardware())),
    st.floats(0, 1),
    st.integers(1, 4096),
    st.integers(1, 200_000),
    st.integers(1, 50),
)
def test_a_forecast_lies_in_its_range_and_no_k_beats_the_best(model, hardware, hit_rate, users, context, k):
    target = SHAPES[model]
    costs = modelled_costs(target, usual_drafter(target), bundled_hardware()[hardware])._replace(memory_bytes=None)
    found = forecast(Scenario(HitRate.given(hit_rate), costs, users, context, k))
    low, high = found.interval
    assert 0 <= low <= found.speed_up <= high <= found.formula.mean_round.tokens
    assert found.speed_up <= (found.best_speed_up if found.best_k else 1.03)


def test_a_hotter_hit_rate_is_lower_and_its_range_reaches_the_one_that_was_measured():
    greedy = HitRate.given(0.8)
    drawn, likeliest = (at_temperature(greedy, 0, 1.5, is_drawn) for is_drawn in (True, False))
    assert likeliest.low < likeliest.value < drawn.value < drawn.high == 0.8
    assert "modelled" in drawn.source
    assert at_temperature(greedy, 0.7, 0.7) == greedy
    assert at_temperature(HitRate.given(0.9), 1.5, 0).value == 1


def test_the_modelled_experts_are_those_that_a_real_mixture_chose():
    counted = bundled_result("experts")
    shape = replace(SHAPES["Qwen3-30B-A3B"], experts=32, experts_per_token=8)
    modelled = [32 * shape.experts_read(1, int(tokens)) for tokens in counted.categories]
    assert modelled == pytest.approx(counted.series[0].y, rel=0.07)


def test_the_range_from_timed_passes_holds_what_the_real_server_did():
    ranges = [(case.speed_up, *forecast(case.scenario).interval) for case in measured_cases()]
    assert len(ranges) == 12
    assert sum(low <= round(measured, 2) <= high for measured, low, high in ranges) >= 11


def test_the_lessons_charts_are_of_those_timings():
    timed = [round(case.speed_up, 2) for case in measured_cases() if case.context == 200]
    assert bundled_result("users").series[0].y == timed[:3]
