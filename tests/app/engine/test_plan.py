import dataclasses

import pytest
from msgspec.structs import replace

from draftscope.app.analysis.race import run_title
from draftscope.app.engine.options import SETTINGS
from draftscope.app.engine.plan import resolve
from draftscope.app.errors import BadInputError
from draftscope.app.library.entries import run_models
from draftscope.app.models.backend import HeadSpec
from draftscope.app.progress import Monitor
from draftscope.app.rules.accept_all import ACCEPT_ALL
from draftscope.app.rules.registry import RULES
from draftscope.app.settings.schema import Settings
from tests import tiny
from tests.hub import local_hub
from tests.tiny_heads import Eagle3


def plan_of(settings, **values):
    return resolve(replace(settings, **values), Monitor())


def test_a_plan_names_the_back_end_the_files_the_drafter_and_the_rule(pair):
    plan = plan_of(pair, target=f" {pair.target} ", draft_int8=True)
    assert (plan.backend.name, plan.drafter.name, plan.rule.name) == ("draftscope", "model", "rejection")
    assert (plan.names, plan.head) == ([pair.target, pair.draft_model], None)
    assert [model.int8 for model in plan.models] == [False, True]


def test_a_head_on_the_hub_is_recognized_before_any_weights_are_fetched(pair, tmp_path, monkeypatch):
    Eagle3(tiny.reference_model(pair.target), taps=(0, 1, 2)).save_as_speculators(tmp_path / "served")
    with local_hub(tmp_path / "served", tmp_path / "cache", monkeypatch) as hub:
        plan = plan_of(pair, draft_model="owner/head")
    assert (plan.settings.drafter, plan.draft, plan.head) == ("eagle3", None, HeadSpec("eagle3", "owner/head"))
    assert hub.sent == ["config.json"]


def test_a_draft_model_that_the_drafter_does_not_use_is_not_looked_for(pair):
    assert plan_of(pair, drafter="lookup", draft_model="no such model").names == [pair.target]


def test_each_model_gets_a_back_end_that_runs_its_format(pair):
    plan = plan_of(pair, target="model.gguf", backend="llama.cpp")
    assert [model.backend for model in plan.models] == ["llama.cpp", "draftscope"]
    with pytest.raises(BadInputError, match=r"llama\.cpp doesn't run safetensors models.*Choose auto or draftscope"):
        plan_of(pair, backend="llama.cpp")


def test_a_rule_judges_only_sampled_guesses_and_says_if_it_changes_the_output(engine, pair, monkeypatch):
    monkeypatch.setitem(RULES, "lossy", dataclasses.replace(ACCEPT_ALL, name="lossy", takes_trees=False))
    monkeypatch.setitem(SETTINGS, "rule", dataclasses.replace(SETTINGS["rule"], choices=tuple(RULES)))
    settings = replace(pair, rule="lossy")
    assert tiny.run_exactly(engine, settings).header.settings.rule == "rejection"
    sampled = tiny.run(engine, replace(settings, temperature=1.0))
    assert sampled.totals[-1].rejected == 0
    assert "changes the output" in sampled.header.drafter.notes[-1]
    with pytest.raises(BadInputError, match="can't judge a tree"):
        plan_of(settings, temperature=1.0, branches=2)


def test_a_rule_may_ask_for_picked_guesses(engine, pair, monkeypatch):
    monkeypatch.setitem(RULES, "rejection", dataclasses.replace(RULES["rejection"], picks_guesses=True))
    guesses = [each for round_ in tiny.run(engine, replace(pair, temperature=1.0)).rounds for each in round_.guesses]
    assert guesses
    assert all(not guess.drawn and guess.token == guess.odds.tokens[0] for guess in guesses)


@pytest.mark.parametrize("drafter", ["model", "mtp"])
def test_a_threshold_keeps_back_unsure_guesses_and_leaves_the_output(engine, pair, head, drafter):
    settings = replace(pair, drafter=drafter, mtp_head=head, k=6)

    def chances(trace):
        return sorted(guess.q for round_ in trace.rounds for guess in round_.guesses)

    every = chances(tiny.run(engine, settings))
    threshold = every[len(every) // 2]
    kept = chances(tiny.run_exactly(engine, replace(settings, draft_p_min=threshold)))
    assert 0 < len(kept) < len(every)
    assert kept[0] >= threshold - 1e-3  # a trace rounds them


@pytest.mark.parametrize("values", [{"temperature": 1.0}, {"branches": 3}, {"k": "auto"}, {"drafter": "none"}])
def test_a_threshold_is_only_for_a_greedy_chain_of_fixed_length(pair, values):
    assert plan_of(pair, draft_p_min=0.9).settings.draft_p_min == 0.9
    assert plan_of(pair, draft_p_min=0.9, **values).settings.draft_p_min == 0


def test_a_threshold_is_named_with_its_run(engine, pair):
    trace = tiny.run(engine, replace(pair, draft_p_min=0.3))
    assert run_title(trace) == "Draft model, k = 4, at least 30% sure"
    assert run_models(trace.header).endswith("4 guesses, at least 30% sure")


def test_if_neither_model_can_be_had_the_error_names_the_target(tmp_path, monkeypatch):
    with (
        local_hub(tmp_path / "served", tmp_path / "cache", monkeypatch),
        pytest.raises(BadInputError, match=r"^no/target"),
    ):
        plan_of(Settings(target="no/target", draft_model="no/draft"))


@pytest.mark.parametrize(
    ("values", "recorded", "plain"),
    [
        ({"rule": "block"}, ("rejection", 0.5, ""), "rejection"),
        ({"rule": "custom"}, ("custom", 0.5, "mine.py"), "rejection"),
        ({"rule": "custom", "drafter": "none"}, ("rejection", 0.5, ""), "rejection"),
        ({"rule": "lenient", "temperature": 1.0}, ("lenient", 0.2, ""), "rejection"),
        ({"rule": "shared-noise", "temperature": 1.0}, ("shared-noise", 0.5, ""), "shared-noise"),
        ({"rule": "shared-noise", "temperature": 1.0, "drafter": "none"}, ("shared-noise", 0.5, ""), "shared-noise"),
    ],
)
def test_a_plan_holds_only_the_rule_and_its_settings_that_are_in_effect(pair, values, recorded, plain):
    plan = plan_of(pair, lenience=0.2, rule_file="mine.py", **values)
    assert (plan.settings.rule, plan.settings.lenience, plan.settings.rule_file) == recorded
    without = plan.without_guesses()
    assert (without.rule.name, without.settings.rule, without.settings.rule_file) == (plain, plain, "")
