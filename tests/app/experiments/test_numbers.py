"""The experiments' figures on the scripted machine, where a round costs 1, and 0.1 + 0.2 for each drafted guess."""

import pytest
from msgspec.structs import replace

from draftscope.app.errors import DraftscopeError
from draftscope.app.experiments.registry import EXPERIMENTS
from draftscope.app.experiments.request import ExperimentRequest
from draftscope.app.progress import Monitor
from draftscope.app.settings.prompts import Prompt
from tests import tiny
from tests.scripted_machine import script_the_machine

# Twelve tokens follow the first. The draft model misses every fourth: after "3" from the 4th, after "5" from the 2nd.
IN_STEP, OUT_OF_STEP = Prompt("3", "in step"), Prompt("5", "out of step")
WIDTHS = [1, 2, 3, 4, 6, 8, 12, 16, 32, 64]


@pytest.fixture
def measure(engine, pair, monkeypatch):
    def measure(name, *prompts, **machine):
        script_the_machine(monkeypatch, pair, **machine)
        request = ExperimentRequest(replace(pair, k=3, max_new_tokens=13), list(prompts))
        *_, result = EXPERIMENTS[name].run(engine, request, Monitor())
        assert (result.complete, result.machine) == (True, "a scripted machine")
        return result, {series.name: series.y for series in result.series}

    return measure


def test_the_sweep_gives_each_k_its_speed_up_and_the_formulas(measure):
    result, series = measure("sweep", IN_STEP)
    # Rounds and guesses by k. A round never guesses the text's last token, so the late ones guess less.
    counts = {1: (6, 6), 2: (6, 10), 3: (3, 9), 4: (3, 11), 5: (3, 13), 6: (3, 15), 8: (3, 18), 11: (3, 21)}
    measured = [12 / (rounds + 0.3 * guesses) for rounds, guesses in counts.values()]
    hit_rate = (6 + 6 + 6 * 9) / (6 + 8 + 9 + 5 * 11)
    formula = [
        sum(hit_rate**depth for depth in range(k + 1)) / (0.2 * k + 1 + 0.1 * guesses / rounds)
        for k, (rounds, guesses) in counts.items()
    ]
    assert result.series[0].x == list(counts)
    assert series["measured"] == series["measured: in step"] == pytest.approx(measured)
    assert series["formula"] == pytest.approx(formula)
    assert result.conclusion.startswith("The best fixed k is 3, at 2.11 times plain speed;")
    assert result.conclusion.endswith("never more than 23% off.")  # at k = 2: 1.635 against 1.333


def test_the_sweep_averages_over_prompts_and_gives_automatic_k_its_own_run(measure, engine, pair):
    result, series = measure("sweep", IN_STEP, OUT_OF_STEP, OUT_OF_STEP)
    assert series["measured: out of step"][2] == pytest.approx(12 / (4 + 0.3 * 10))
    assert series["measured"][2] == pytest.approx((12 / 5.7 + 2 * 12 / 7) / 3)
    assert (result.groups, result.series[-1].prompt_kind) == (["measured"], "out of step")
    automatic = {}
    for prompt in (IN_STEP, OUT_OF_STEP):
        totals = tiny.run(engine, replace(prompt.applied_to(pair), k="auto", max_new_tokens=13)).totals[-1]
        automatic[f"automatic k: {prompt.kind}"] = 12 / totals.seconds
    assert result.figures == pytest.approx(automatic)
    in_step, out_of_step = automatic.values()
    assert series["automatic k"] == pytest.approx([(in_step + 2 * out_of_step) / 3] * 2)


def test_every_drafter_gets_its_speed_up_between_the_floor_and_the_ceiling(measure):
    result, series = measure("drafters", IN_STEP, OUT_OF_STEP)
    blind = 12 / (12 + 0.1 * 11)  # one free, wrong guess a round
    oracle = 12 / (3 + 0.1 * 9)
    assert result.categories == ["Blind (the floor)", "Lookup", "Draft model", "Oracle (the ceiling)"]
    assert series == {
        "all prompts": pytest.approx([blind, 1, (12 / 5.7 + 12 / 7) / 2, oracle]),
        "in step": pytest.approx([blind, 1, 12 / 5.7, oracle]),
        "out of step": pytest.approx([blind, 1, 12 / 7, oracle]),
    }
    assert result.conclusion == (
        "Draft model is best here, at 1.91 times plain speed, against 0.92 for blind guessing "
        "and the oracle's ceiling of 3.08."
    )


def test_a_kind_of_prompt_may_have_the_name_of_the_overall_series(measure):
    result, _ = measure("drafters", IN_STEP, replace(OUT_OF_STEP, kind="all prompts"))
    assert [each.y[2] for each in result.series] == pytest.approx([(12 / 5.7 + 12 / 7) / 2, 12 / 5.7, 12 / 7])


@pytest.mark.parametrize("batches", [True, False], ids=["a batch", "branches"])
def test_each_curve_of_width_is_in_its_own_single_passes(measure, batches):
    result, series = measure("width", batches=batches)
    assert all(each.x == WIDTHS for each in result.series)
    assert series == {
        "tuned kernels": pytest.approx([1 + 0.1 * (width - 1) for width in WIDTHS]),
        "a context of 1,024 tokens": pytest.approx([1 + 0.05 * (width - 1) for width in WIDTHS]),
        "4 users at once": pytest.approx([(0.9 + 0.4 * width) / 1.3 for width in WIDTHS]),
        "stock kernels": pytest.approx([1 + 0.5 * (width - 1) for width in WIDTHS]),
    }
    assert [result.figures[f"single pass in ms, {name}"] for name in series] == pytest.approx([1000, 2000, 1300, 1000])
    assert result.figures["free width, tuned kernels"] == 3
    assert result.conclusion.startswith("A pass costs at most 25% more than a single one for up to 3 tokens with tuned")
    assert result.conclusion.endswith("; 1 token with 4 users at once; 1 token with stock kernels.")


def test_a_back_end_with_one_set_of_kernels_gets_no_stock_curve(measure):
    _, series = measure("width", kernels=())
    assert list(series) == ["counting", "a context of 1,024 tokens", "4 users at once"]


def test_stock_kernels_that_do_not_load_leave_the_other_curves(measure, engine, monkeypatch):
    load = engine.models.load

    def refusing(role, spec, monitor):
        if spec.kernels == "stock":
            raise DraftscopeError("It doesn't fit.")
        return load(role, spec, monitor)

    monkeypatch.setattr(engine.models, "load", refusing)
    result, series = measure("width")
    assert len(series) == 3
    assert result.conclusion.endswith("4 users at once (stock kernels weren't timed: It doesn't fit).")
