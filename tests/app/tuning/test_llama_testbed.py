import json
from contextlib import closing

import pytest

from app.progress import Monitor
from app.settings.prompts import Prompt
from app.settings.schema import Settings
from app.tuning.llama_testbed import LlamaTestbed
from app.tuning.results import TunePlan
from app.tuning.simulation import WIDTHS, Sample

SPEED_UP = round(24 * 100 / (105 + 3 * 175 + 160), 2)  # of the stand-in's best setting


@pytest.mark.parametrize("variable", ["LLAMA_ARG_SPEC_TYPE", "LLAMA_ARG_DRAFT_MAX"])
def test_an_inherited_variable_changes_neither_side(tune, monkeypatch, variable):
    monkeypatch.setenv(variable, "1")
    result = json.loads(tune("draft", "--json"))
    assert result["speed_up"] == SPEED_UP
    assert any(f"without your {variable}" in note for note in result["notes"])


def test_the_users_flags_for_speculation_change_neither_side(tune, replies):
    result = json.loads(tune("draft", "--json", "--llama-args=--spec-type ngram-mod -ngld 99 --spec-synth-len 3"))
    assert result["speed_up"] == SPEED_UP
    assert all(flags["-ngld"] == "99" and "--spec-synth-len" not in flags for flags, _ in replies())
    assert any("without your --spec-type, --spec-synth-len" in note for note in result["notes"])


def test_a_server_that_speculates_by_its_own_config_is_not_taken_for_plain(tune):
    assert "speculates without being asked" in tune("draft", config={"--spec-type": "ngram-mod"}, status=1)


def test_a_sliding_window_models_width_is_timed_as_one_pass(files, set_up_server):
    set_up_server(sliding_window=True, width=0.1)
    settings = Settings(target=str(files / "target.gguf"), draft_model=str(files / "draft.gguf"))
    plan = TunePlan(settings, [Prompt("Hi")], llama_server=str(files), find_drafts=False)
    with closing(LlamaTestbed(plan, Monitor())) as testbed:
        [draft] = testbed.open()
        widths = testbed.widths(600)
        [[survey]] = testbed.survey(draft, [Sample([1], [2, 3, 4])])
    assert [widths.in_passes(width) for width in WIDTHS] == pytest.approx([0.9 + 0.1 * width for width in WIDTHS])
    assert survey.upkeep.in_passes(16) == pytest.approx(2.5)
