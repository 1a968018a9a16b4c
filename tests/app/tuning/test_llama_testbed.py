import json

import pytest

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
