import json
import sys
import time

import pytest
from msgspec.structs import replace

from draftscope.app.errors import BadInputError, Cancelled
from draftscope.app.progress import Monitor
from draftscope.app.settings.prompts import Prompt
from draftscope.app.settings.schema import Settings
from draftscope.app.tuning import search
from draftscope.app.tuning.results import TuneRequest
from draftscope.app.tuning.time_budget import TimeBudget
from tests import tiny


def test_it_finds_the_threshold_and_gives_the_flags_that_it_measured(tune, files):
    result = json.loads(tune("draft", "--json", width=0.1))
    best, flags = result["best"], result["flags"]["llama.cpp"]
    assert result["pays"] and result["interval"][0] <= result["speed_up"] <= result["interval"][1]
    assert result["speed_up"] == round(24 * 100 / (105 + 3 * 175 + 160), 2)  # rounds of 0, 5, 5, 5 and 4 guesses
    assert (best["drafter"], best["k"]) == ("model", 5)
    assert flags[:6] == ["--spec-type", "draft-simple", "-md", str(files / "draft.gguf"), "--spec-draft-n-max", "5"]
    assert result["flags_measured"] == {"llama.cpp": True, "vLLM": False, "LM Studio": False}
    first = result["candidates"][0]
    assert first["measured"] and first["predicted"] == pytest.approx(first["speed_up"], rel=0.1)
    assert not result["candidates"][-1]["measured"]


def test_it_says_when_width_is_what_costs(tune):
    verdict, *rest = tune("draft", width=1.0).splitlines()
    assert verdict.startswith("Speculation doesn't pay here, because a pass over 4 tokens costs 4.0 single ones.")
    assert any("measured" in line for line in rest) and not any("--spec" in line for line in rest)


def test_a_model_is_not_recommended_as_its_own_draft(tune):
    result = json.loads(tune("target", "--json", width=0.1))
    assert (result["pays"], result["best"], result["flags"]["llama.cpp"]) == (False, {"drafter": "none"}, [])
    assert "same file as the target" in result["verdict"] and result["speed_up"] < 1


def test_our_own_decoder_races_the_leaders_to_the_same_text(engine, pair, monkeypatch):
    monkeypatch.setattr(search, "_MOST_TURNS", 2)
    request = TuneRequest(
        replace(pair, max_new_tokens=20), [Prompt(tiny.PROMPT), Prompt("a" * 100_000)], find_drafts=False
    )
    *progress, result = search.tune(engine, request, Monitor())
    assert result.complete and progress and not any(each.complete for each in progress)
    assert {each.choice.source.drafter for each in result.candidates} == {"model", "lookup"}
    assert {each.measured.changed for each in result.candidates if each.measured} == {0}
    assert any(note.startswith("Prompt 2 was left out") for note in result.notes)
    assert result.whole_request.speculative_s > result.whole_request.speculative_prefill_s > 0
    assert [each.engine for each in result.flags if each.measured] == ["Draftscope"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"minutes": float("nan")}, "minutes must be"),
        ({"users": 0}, "users must be"),
        ({"users": 4}, "one user. Give --llama-server.*forecast --users 4"),
        ({"prompts": []}, "no prompts"),
        ({"only_drafter": "oracle"}, "only a reference"),
        ({"only_drafter": "memory"}, "starts with an empty memory"),
        ({"llama_server": "/no/such/llama-server"}, "no llama-server program"),
        ({"llama_server": sys.executable}, "isn't a llama-server"),
        ({"settings": Settings(server="localhost:1")}, "can't change its drafter"),
    ],
)
def test_nonsense_is_refused_before_anything_is_loaded(change, words):
    with pytest.raises(BadInputError, match=words):
        next(search.tune(None, replace(TuneRequest(Settings(target="t.gguf"), [Prompt("Hi")]), **change), Monitor()))


def test_a_budget_that_is_spent_is_named(engine, pair):
    with pytest.raises(BadInputError, match="ran out"):
        list(search.tune(engine, TuneRequest(pair, [Prompt("Hi")], minutes=1), Monitor(), time.monotonic() - 60))


def test_running_out_of_time_ends_a_stage_and_stop_ends_everything():
    monitor = Monitor()
    clock = TimeBudget(60, monitor)
    with clock.at_most(0):
        clock.monitor.report("late")
        pytest.fail("the stage went on")
    clock.monitor.report("the next stage")
    monitor.cancelled.set()
    with pytest.raises(Cancelled), clock.at_most(0):
        clock.monitor.report("stopped")
