import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from draftscope.app.analysis.intervals import wilson_interval
from draftscope.app.cli.dispatch import execute
from draftscope.app.engine.options import SETTINGS
from draftscope.app.engine.plan import resolve
from draftscope.app.errors import BadInputError
from draftscope.app.experiments.bench import bench
from draftscope.app.experiments.experiment import ExperimentContext
from draftscope.app.experiments.interleaving import run_interleaved
from draftscope.app.experiments.registry import EXPERIMENTS
from draftscope.app.experiments.request import ExperimentRequest
from draftscope.app.progress import Monitor
from draftscope.app.results import bundled_result
from draftscope.app.rules.accept_all import ACCEPT_ALL
from draftscope.app.rules.registry import RULES
from draftscope.app.settings.prompts import Prompt
from tests import tiny
from tests.tiny_heads import Eagle3


@pytest.fixture
def asked(pair, head):
    return ExperimentRequest(
        replace(pair, mtp_head=head, max_new_tokens=24),
        [Prompt("abc", "short"), Prompt(tiny.PROMPT, "long")],
        repeats=2,
        samples=200,
    )


def run_bench(engine, asked, monitor):
    return bench(ExperimentContext(engine, asked, resolve(asked.settings, monitor), monitor))


def results(name, engine, asked):
    return list(EXPERIMENTS[name].run(engine, asked, Monitor()))


@pytest.mark.parametrize("name", ["depth", "sweep", "drafters"])
def test_an_experiment_makes_its_guesses_whatever_threshold_is_set(engine, asked, name, monkeypatch):
    thresholds = set()
    run = engine.run

    def watched(request, *arguments):
        thresholds.add(request.settings.draft_p_min)
        return run(request, *arguments)

    monkeypatch.setattr(engine, "run", watched)
    wary = replace(asked.settings, k=3, draft_p_min=0.99, max_new_tokens=8)
    results(name, engine, ExperimentRequest(wary, asked.prompts[:1]))
    assert thresholds == {0}


@pytest.mark.parametrize("name", [name for name in EXPERIMENTS if name != "kernels"])  # which needs a GGUF file
def test_an_experiment_fills_in_as_it_goes_and_has_a_bundled_result(engine, asked, name):
    *partial, final = results(name, engine, asked)
    assert partial[0].series != final.series
    assert not any(result.complete for result in partial)
    for result in (final, bundled_result(name)):
        assert result.complete
        assert result.machine
        assert (result.experiment, result.question) == (name, EXPERIMENTS[name].question)
        assert result.conclusion.endswith(".")
        assert all(len(series.x) == len(series.y) for series in result.series)
    bundled = bundled_result(name)
    assert final.kernel == tiny.load_target(engine, asked.settings).info.kernel
    assert (final.of_speed_ups, final.log_axes) == (bundled.of_speed_ups, bundled.log_axes)
    assert set(final.groups) == set(bundled.groups)


def test_depth_reports_the_hit_rates_of_real_runs(engine, asked):
    series = {each.name: each for each in results("depth", engine, asked)[-1].series}
    depths = tiny.run(engine, replace(asked.settings, prompt="abc", k=8)).totals[-1].by_depth
    assert series["Draft model: short"].y == pytest.approx([100 * depth.hit_rate for depth in depths if depth.reached])
    assert series["Draft model, of all rounds"].y[0] == pytest.approx(series["Draft model"].y[0])
    assert series["Draft model, of all rounds"].y[3] < series["Draft model"].y[3]
    assert {"MTP head", "Lookup"} < series.keys()
    assert wilson_interval(8, 10) == pytest.approx((0.490, 0.943), abs=1e-3)


@pytest.mark.parametrize("options", [{}, {"drafter": "mtp"}, {"branches": 2}], ids=str)
def test_lossless_passes_with_the_true_rule(engine, asked, options):
    assert results("lossless", engine, replace(asked, settings=replace(asked.settings, **options)))[-1].figures[
        "passed"
    ]


def test_lossless_fails_with_the_switch_on(engine, asked):
    result = results("lossless", engine, replace(asked, accept_all=True))[-1]
    assert not result.figures["passed"]
    assert "does not match" in result.conclusion
    assert (result.accepts_all, result.question) == (True, bundled_result("lossless-broken").question)
    assert (bundled_result("lossless").figures["passed"], bundled_result("lossless-broken").figures["passed"]) == (
        True,
        False,
    )


def test_runs_that_advance_together_do_not_disturb_each_other(engine, asked):
    variants = [replace(asked.settings, drafter=drafter) for drafter in ("model", "mtp", "oracle")]
    for settings, trace in zip(variants, run_interleaved(engine, variants, Monitor(), "", (0, 1)), strict=True):
        alone = tiny.run(engine, settings)
        assert trace.tokens == trace.baseline.token_ids == alone.tokens
        assert trace.totals[-1].by_depth == alone.totals[-1].by_depth


def test_bench_gives_a_row_and_a_trace_for_each_prompt(engine, asked):
    rows = list(run_bench(engine, asked, Monitor()))
    assert [(row.kind, row.same_output, trace.header.settings.prompt) for row, trace in rows] == [
        ("short", True, "abc"),
        ("long", True, tiny.PROMPT),
    ]
    assert all(row.speed_up_range[0] <= row.speed_up <= row.speed_up_range[1] for row, _ in rows)


@pytest.mark.parametrize("measure", [run_bench, *(EXPERIMENTS[name].run for name in ("depth", "sweep", "drafters"))])
def test_over_long_prompts_are_named_before_anything_is_measured(engine, asked, measure):
    prompts = [Prompt("abc"), Prompt("xyz" * 2000), Prompt("abc"), Prompt("b" * 6000)]
    with pytest.raises(BadInputError, match=r"Prompt 2 of 4 \('xyzxyz.*6,000 tokens.*too: 4\."):
        next(measure(engine, replace(asked, prompts=prompts), Monitor()))


def test_the_declarations_import_no_torch():
    check = "import sys, draftscope.app.experiments.registry; print('torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, cwd=Path(__file__).parents[3])
    assert done.stdout.strip() == "False", done.stderr


@pytest.fixture
def command(pair, tmp_path, capfd):
    """Runs a command on the tiny pair, and gives its JSON."""
    (tmp_path / "prompts.txt").write_text(tiny.PROMPT)

    def command(line, draft=pair.draft_model):
        models = ["--target", pair.target, "--draft-model", draft, "--device", pair.device, "--max-new-tokens", "10"]
        assert execute([*line.split(), *models, "--prompts", str(tmp_path / "prompts.txt"), "--json"], None, None) == 0
        return json.loads(capfd.readouterr().out)

    return command


def test_a_head_that_is_given_as_the_draft_model_is_measured_as_that_head(command, pair, tmp_path, monkeypatch):
    monkeypatch.setattr("draftscope.app.tuning.search._MOST_TURNS", 1)
    Eagle3(tiny.reference_model(pair.target), taps=(0, 1, 2)).save_as_speculators(tmp_path / "head")
    head = str(tmp_path / "head")
    assert command("lab depth", head)["conclusion"].startswith("EAGLE-3 head: ")
    assert command("lab drafters", head)["categories"][1:-1] == ["Lookup", "EAGLE-3 head"]
    assert command("lab lossless --samples 100", head)["figures"]["passed"]
    assert command("bench --repeats 1", head)["drafter"]["taps"] == [0, 1, 2]
    tried = {each["settings"]["drafter"] for each in command("tune", head)["candidates"]}
    assert tried == {"lookup", "eagle3"}


def test_lossless_and_bench_go_by_the_chosen_rule(command, pair, tmp_path, monkeypatch):
    monkeypatch.setitem(RULES, "lossy", dataclasses.replace(ACCEPT_ALL, name="lossy"))
    monkeypatch.setitem(SETTINGS, "rule", dataclasses.replace(SETTINGS["rule"], choices=tuple(RULES)))
    unrelated = tiny.save(tiny.random_model(seed=5), tmp_path / "draft")
    result = command("lab lossless --samples 100 --rule lossy", unrelated)  # at the temperature of 0 that it raises
    assert (result["figures"]["passed"], result["series"][-1]["name"]) == (False, "the rule `lossy`")
    for rule, accepts_all in (("lossy", True), ("rejection", False)):
        report = command(f"bench --repeats 1 --temperature 1 --rule {rule}", unrelated)
        assert (report["rule"], report["rows"][0]["acceptance_rate"] == 1) == (rule, accepts_all)
