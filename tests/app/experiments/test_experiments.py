import pytest
from msgspec.structs import replace

from draftscope.app.errors import BadInputError
from draftscope.app.experiments.bench import bench
from draftscope.app.experiments.depth import wilson_interval
from draftscope.app.experiments.interleaving import run_interleaved
from draftscope.app.experiments.lab import EXPERIMENTS
from draftscope.app.experiments.request import ExperimentRequest
from draftscope.app.progress import Monitor
from draftscope.app.results import QUESTIONS, bundled_result
from draftscope.app.settings.prompts import Prompt
from tests import tiny


@pytest.fixture
def plan(pair, head):
    return ExperimentRequest(
        replace(pair, mtp_head=head, max_new_tokens=24),
        [Prompt("abc", "short"), Prompt(tiny.PROMPT, "long")],
        repeats=2,
        samples=600,
    )


def results(name, engine, plan):
    return list(EXPERIMENTS[name](engine, plan, Monitor()))


@pytest.mark.parametrize("name", QUESTIONS)
def test_an_experiment_fills_in_as_it_goes_and_has_a_bundled_result(engine, plan, name):
    *partial, final = results(name, engine, plan)
    assert partial[0].series != final.series
    assert not any(result.complete for result in partial)
    for result in (final, bundled_result(name)):
        assert result.complete
        assert result.machine
        assert result.conclusion.endswith(".")
        assert all(len(series.x) == len(series.y) for series in result.series)


def test_depth_reports_the_hit_rates_of_real_runs(engine, plan):
    series = {each.name: each for each in results("depth", engine, plan)[-1].series}
    depths = tiny.run(engine, replace(plan.settings, prompt="abc", k=8)).totals[-1].by_depth
    assert series["Draft model: short"].y == pytest.approx([100 * depth.hit_rate for depth in depths if depth.reached])
    assert series["Draft model, of all rounds"].y[0] == pytest.approx(series["Draft model"].y[0])
    assert series["Draft model, of all rounds"].y[3] < series["Draft model"].y[3]
    assert {"MTP head", "Lookup"} < series.keys()
    assert wilson_interval(8, 10) == pytest.approx((0.490, 0.943), abs=1e-3)


@pytest.mark.parametrize("options", [{}, {"drafter": "mtp"}, {"branches": 2}], ids=str)
def test_lossless_passes_with_the_true_rule(engine, plan, options):
    assert results("lossless", engine, replace(plan, settings=replace(plan.settings, **options)))[-1].figures["passed"]


def test_lossless_fails_with_the_switch_on(engine, plan):
    result = results("lossless", engine, replace(plan, accept_all=True, samples=2000))[-1]
    assert not result.figures["passed"]
    assert "does not match" in result.conclusion
    assert (bundled_result("lossless").figures["passed"], bundled_result("lossless-broken").figures["passed"]) == (
        True,
        False,
    )


def test_runs_that_advance_together_do_not_disturb_each_other(engine, plan):
    variants = [replace(plan.settings, drafter=drafter) for drafter in ("model", "mtp", "oracle")]
    for settings, trace in zip(variants, run_interleaved(engine, variants, Monitor(), "", (0, 1)), strict=True):
        alone = tiny.run(engine, settings)
        assert trace.tokens == trace.baseline.token_ids == alone.tokens
        assert trace.totals[-1].by_depth == alone.totals[-1].by_depth


def test_bench_gives_a_row_and_a_trace_for_each_prompt(engine, plan):
    rows = list(bench(engine, plan, Monitor()))
    assert [(row.kind, row.same_output, trace.header.settings.prompt) for row, trace in rows] == [
        ("short", True, "abc"),
        ("long", True, tiny.PROMPT),
    ]
    assert all(row.speed_up_range[0] <= row.speed_up <= row.speed_up_range[1] for row, _ in rows)


@pytest.mark.parametrize("measure", [bench, *(EXPERIMENTS[name] for name in ("depth", "sweep", "drafters"))])
def test_over_long_prompts_are_named_before_anything_is_measured(engine, plan, measure):
    prompts = [Prompt("abc"), Prompt("xyz" * 2000), Prompt("abc"), Prompt("b" * 6000)]
    with pytest.raises(BadInputError, match=r"Prompt 2 of 4 \('xyzxyz.*6,000 tokens.*too: 4\."):
        next(measure(engine, replace(plan, prompts=prompts), Monitor()))
