import dataclasses
import json
import shlex

import pytest
from msgspec.structs import replace

from draftscope.app.analysis.width_costs import WidthCosts
from draftscope.app.cli.options import settings_from
from draftscope.app.cli.parser import build_parser
from draftscope.app.drafters.kind import LLAMA_CPP, VLLM
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.engine.plan import resolve
from draftscope.app.progress import Monitor
from draftscope.app.settings.prompts import Prompt
from draftscope.app.settings.schema import Settings
from draftscope.app.tuning import flags
from draftscope.app.tuning.llama_flags import NEWEST, Dialect
from draftscope.app.tuning.own_testbed import OwnTestbed
from draftscope.app.tuning.results import DraftConfig, DraftSource, TuneRequest
from draftscope.app.tuning.simulation import Sample
from tests import tiny

DRAFT = DraftConfig(DraftSource("model", "/my models/d.gguf"), 5, 0.5)
OLDER = """\
--draft, --draft-n, --draft-max N       number of tokens to draft
--draft-min, --draft-n-min N            minimum number of draft tokens
--draft-p-min P                         minimum probability
-md,   --model-draft FNAME              draft model
"""


def test_an_older_build_gets_the_flags_that_its_help_names():
    dialect = Dialect.from_help(OLDER)
    assert dialect.arguments(DRAFT)[2:] == ["--draft-max", "5", "--draft-min", "0", "--draft-p-min", "0.5"]
    assert not dialect.takes("lookup") and not dialect.takes("mtp")


def test_a_flag_that_is_listed_as_removed_is_not_used():
    removed = OLDER.replace("number of tokens to draft", "the argument has been\n          removed.")
    assert not Dialect.from_help(removed).takes("model")


def test_lookup_and_a_draft_model_go_together():
    arguments = NEWEST.arguments(DraftConfig(DRAFT.source, 3, match=4, lookup_k=15))
    given = dict(zip(arguments[::2], arguments[1::2], strict=True))
    assert given["--spec-type"] == "ngram-simple,draft-simple"
    assert (given["--spec-ngram-simple-size-m"], given["--spec-draft-n-max"]) == ("15", "3")


def test_what_is_copied_survives_a_shell():
    for each in (flags.for_llama_cpp(DRAFT, measured=True), flags.for_vllm(DRAFT)):
        assert shlex.split(each.text) == list(each.arguments)
    assert json.loads(flags.for_vllm(DRAFT).arguments[1])["num_speculative_tokens"] == 5


def test_an_engine_that_cannot_be_given_the_timed_rule_says_so():
    drawn = flags.Traits(rejection_sampling=True)
    head = flags.for_llama_cpp(DraftConfig(DraftSource("eagle3"), 3), drawn)
    assert "--spec-draft-sampling" not in head.arguments and "accepts fewer" in head.remark
    assert "lacks --spec-draft-sampling" in flags.for_llama_cpp(DRAFT, drawn).remark
    assert "accept fewer" in flags.for_lm_studio(DRAFT, drawn).remark


def test_our_own_flags_name_the_head_that_was_timed():
    given = flags.for_draftscope(
        DraftConfig(DraftSource("mtp"), 2), Settings(mtp_head="/heads/mine", draft_model="other")
    )
    assert given.arguments == ("--drafter", "mtp", "--mtp-head", "/heads/mine", "-k", "2")


@pytest.mark.parametrize("draft_int8", [False, True])
@pytest.mark.parametrize(("drafter", "p_min"), [("model", 0.7), ("model", 0), ("mtp", 0.3), ("lookup", 0.5)])
def test_our_own_flags_make_the_run_that_was_timed(engine, pair, head, monkeypatch, drafter, p_min, draft_int8):
    settings = replace(pair, mtp_head=head, draft_int8=draft_int8, branches=2, k="auto", max_new_tokens=6)
    choice = DraftConfig(DraftSource(drafter, pair.draft_model if drafter == "model" else ""), 5, p_min)
    timed, run = [], engine.run
    monkeypatch.setattr(engine, "run", lambda *given: timed.append(given[-1]) or run(*given))
    testbed = OwnTestbed(engine, TuneRequest(settings, [Prompt(tiny.PROMPT)]), Monitor())
    testbed.turn([settings], [choice])
    given = testbed.flags(choice, [Sample([1], [2, 3])], WidthCosts({1: 1.0}))[-1]
    assert (given.engine, given.measured, given.remark) == ("Draftscope", True, "")

    target = ["--target", pair.target, "--device", pair.device, "--kernels", pair.kernels]
    parsed = resolve(settings_from(build_parser(None).parse_args(["run", *target, *given.arguments])), Monitor())
    assert dataclasses.replace(parsed, settings=None) == dataclasses.replace(timed[-1], settings=None)
    for each in (parsed.settings, timed[-1].settings):
        assert (each.k, each.draft_p_min, each.branches) == (5, p_min, 1)


def test_our_own_flags_override_a_presets_choices():
    given = flags.for_draftscope(DraftConfig(DraftSource("eagle3"), 2), Settings())
    parsed = settings_from(build_parser(None).parse_args(["run", "--preset", "light", *given.arguments]))
    assert (parsed.drafter, parsed.draft_model, parsed.draft_int8, parsed.k) == ("eagle3", "", False, 2)


def test_a_new_drafter_is_named_to_other_engines_as_it_declares(monkeypatch):
    kind = dataclasses.replace(DRAFTERS["dflash"], name="new", engine_names={LLAMA_CPP: "draft-new", VLLM: "theirs"})
    monkeypatch.setitem(DRAFTERS, "new", kind)
    choice = DraftConfig(DraftSource("new", "owner/head"), 3)
    dialect = Dialect.from_help("--spec-type none,draft-new\n" + OLDER)
    assert flags.for_llama_cpp(choice, dialect=dialect).arguments[:4] == (
        "--spec-type",
        "draft-new",
        "-md",
        "DRAFT.gguf",
    )
    assert json.loads(flags.for_vllm(choice).arguments[1])["method"] == "theirs"
    assert flags.for_lm_studio(choice).arguments == ()


def flags_after_a_race(engine, settings, source):
    settings, choice = replace(settings, max_new_tokens=4), DraftConfig(source, 2)
    testbed = OwnTestbed(engine, TuneRequest(settings, [Prompt(tiny.PROMPT)]), Monitor())
    testbed.turn([settings], [choice])
    return {each.engine: each for each in testbed.flags(choice, [], WidthCosts({1: 1.0}))}


def test_a_head_that_we_trained_is_offered_to_no_other_engine(engine, pair, head):
    given = flags_after_a_race(engine, replace(pair, mtp_head=head), DraftSource("mtp"))
    assert [name for name, each in given.items() if each.arguments] == ["Draftscope"]
    assert "Draftscope's format" in given["vLLM"].remark


def test_flags_from_our_kernels_say_so_and_where_to_measure_the_other_engine(engine, pair):
    given = flags_after_a_race(engine, pair, DraftSource("lookup"))
    assert given["llama.cpp"].arguments and "tune a GGUF file with --llama-server" in given["llama.cpp"].remark
    assert "may not hold on vLLM's" in given["vLLM"].remark


def test_a_models_own_mtp_layer_is_offered_to_every_engine():
    own = DraftConfig(DraftSource("mtp"), 3, 0.5)
    assert "draft-mtp" in flags.for_llama_cpp(own).arguments
    assert json.loads(flags.for_vllm(own).arguments[1])["method"] == "mtp"
    assert [json.loads(each) for each in flags.for_lm_studio(own).arguments] == [
        {"speculativeDraftMtp": True, "speculativeDraftMaxTokens": 3, "speculativeDraftMinContinueProbability": 0.5}
    ]


@pytest.mark.parametrize(("padding", "refusing"), [(0, []), (128, ["vLLM"]), (129, ["llama.cpp", "vLLM"])])
def test_a_draft_of_another_vocabulary_size_goes_only_to_engines_that_take_it(
    engine, pair, tmp_path, padding, refusing
):
    draft = tiny.save_pair(tiny.random_model(vocab_size=64 + padding), tmp_path).draft_model
    given = flags_after_a_race(engine, pair, DraftSource("model", draft))
    assert [name for name, each in given.items() if not each.arguments] == refusing
    assert all(f"by {padding} tokens" in given[name].remark for name in refusing)
