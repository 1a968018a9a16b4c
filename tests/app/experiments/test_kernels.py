import csv
import io
import json
import shlex

import pytest
from msgspec.structs import replace

from draftscope.app.analysis.advice import advice
from draftscope.app.analysis.diagnosis import diagnose
from draftscope.app.analysis.race import comparison, racers_of
from draftscope.app.cli.dispatch import execute
from draftscope.app.engine.request import Request
from draftscope.app.errors import BadInputError
from draftscope.app.experiments.kernel_offer import offer_in_words, offered_request
from draftscope.app.experiments.kernels import EXPERIMENT
from draftscope.app.experiments.request import ExperimentRequest
from draftscope.app.exports.table import result_table
from draftscope.app.library.entries import run_models
from draftscope.app.models.llamacpp import install
from draftscope.app.progress import Monitor
from draftscope.app.results import bundled_result
from draftscope.app.settings.prompts import Prompt
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.trace import Trace
from draftscope.app.tuning import search
from draftscope.app.tuning.results import TuneRequest
from tests import tiny_gguf
from tests.two_kernels import script_both_kernels

STEADY, TIPPED = Prompt("100"), Prompt("20")


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return tiny_gguf.write_pair(tiny_gguf.endless_model(), tmp_path_factory.mktemp("two kernels"))


@pytest.fixture
def files(written, monkeypatch):
    script_both_kernels(monkeypatch, written)
    return replace(written, k=3, max_new_tokens=9, raw=True, prompt=TIPPED.text)


def results(engine, settings, *prompts):
    return list(EXPERIMENT.run(engine, ExperimentRequest(settings, list(prompts), repeats=1), Monitor()))


def raced(engine, settings):
    return engine.trace(Request(settings, baseline=True), Monitor())


def test_each_kernel_has_its_curve_and_its_speed_up_over_its_own_plain_decoding(engine, files):
    *partial, result = results(engine, replace(files, temperature=1.0, backend="draftscope"), STEADY)
    assert result.complete and not any(each.complete for each in partial)
    assert (result.machine, result.kernel) == ("2 cores of a script", "")
    assert [(each.name, each.y[3]) for each in result.series] == [
        ("llama.cpp", pytest.approx(4)),
        ("Draftscope", pytest.approx(1.3)),
    ]
    theirs, ours = result.kernels.runs
    assert (theirs.kernel, theirs.software) == ("llama.cpp Q4_K_M", "llama.cpp 1.0")
    assert (theirs.plain, theirs.speed_up, ours.plain, ours.speed_up) == pytest.approx((1, 1, 1, 4 / 1.3))
    assert (theirs.changed, ours.changed, result.kernels.plain_parts_at) == (0, 0, None)
    assert "4.0 on llama.cpp and 1.3 on Draftscope" in result.conclusion


def test_the_texts_are_those_of_the_first_prompt_that_changed(engine, files):
    *partial, result = results(engine, files, STEADY, TIPPED)
    theirs, ours = result.kernels.runs
    assert (result.kernels.prompt, theirs.changed, theirs.prompts, ours.changed) == ("20", 1, 2, 0)
    assert (theirs.texts.plain[:12], theirs.texts.speculative[:12]) == (" 21 22 23 24", " 21 22 40 41")
    assert (theirs.texts.parts_at, theirs.texts.near_tie, ours.texts.parts_at) == (2, False, None)
    assert all(len({runs.prompts for runs in each.kernels.runs}) <= 1 for each in partial)  # like with like
    rows = list(csv.DictReader(io.StringIO(result_table(result).decode("utf-8-sig"))))
    assert [(row["kernel"], row["changed_prompts"], row["speculative_text"][:9]) for row in rows] == [
        ("llama.cpp Q4_K_M", "1", " 21 22 40"),
        ("compiled Q4_K_M", "0", " 21 22 23"),
    ]
    assert all(result_table(each) for each in partial)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"target": "owner/model"}, "owner/model isn't one"),
        ({"drafter": "none"}, "needs a drafter"),
        ({"drafter": "mtp"}, "don't run an MTP head"),
        ({"device": "cuda"}, "kernels for the CPU"),
    ],
)
def test_what_cannot_be_compared_is_refused_before_any_question(files, change, words):
    with pytest.raises(BadInputError, match=words):
        EXPERIMENT.settings_for(ExperimentRequest(replace(files, **change), []))


def test_a_file_that_only_llama_cpp_runs_is_refused_and_never_offered(engine, files, tmp_path):
    other = replace(files, target=tiny_gguf.write(tiny_gguf.endless_model(), tmp_path / "a.gguf"))
    trace = raced(engine, other)
    tiny_gguf.write_bare(other.target, "mamba", {})
    with pytest.raises(BadInputError):
        results(engine, other, STEADY)
    assert offered_request(trace) is None


def test_without_llama_cpp_nothing_is_measured_first(engine, files, monkeypatch):
    monkeypatch.setattr(install, "_installed_version", lambda: None)
    with pytest.raises(BadInputError, match="llama-cpp-python"):
        next(EXPERIMENT.run(engine, ExperimentRequest(files, [STEADY]), Monitor()))


def test_the_bundled_result_is_whole_and_names_no_folder():
    result = bundled_result("kernels")
    assert (result.complete, result.question) == (True, EXPERIMENT.question)
    assert [runs.kernel for runs in result.kernels.runs] == ["llama.cpp Q4_K_M", "compiled Q4_K_M"]
    assert result.kernels.runs[1].changed == 0  # as the lesson explains
    assert "/" not in result.target + result.kernels.drafter


def test_it_is_offered_only_where_llama_cpp_on_a_cpu_may_be_the_cause(engine, files):
    def with_header(trace, **fields):
        return Trace.of([replace(trace.header, **fields), *trace.events[1:]])

    theirs, ours = raced(engine, files), raced(engine, replace(files, backend="draftscope"))
    assert "the cost of a wide pass and of the changed text." in offer_in_words(theirs)
    assert "the cost of a wide pass." in offer_in_words(raced(engine, replace(files, prompt=STEADY.text)))
    assert offer_in_words(ours) == ""
    assert offer_in_words(with_header(theirs, machine="a GPU, llama-cpp-python")) == ""
    assert offer_in_words(with_header(theirs, settings=replace(files, target="/elsewhere/a.gguf"))) == ""
    assert offer_in_words(with_header(theirs, settings=replace(files, drafter="custom", drafter_file="a.py"))) == ""
    assert "8 bits" not in advice(diagnose(last_frame(ours)))
    assert "on llama.cpp's kernels" in run_models(theirs.header)
    racers = racers_of(theirs, ours)
    assert [racer.title.partition(":")[0] for racer in racers] == ["llama.cpp", "Draftscope"]
    assert comparison(*racers).endswith("One ran on llama.cpp's kernels, and the other on Draftscope's kernels.")


def test_a_run_prints_a_command_that_works(files, tmp_path, capfd):
    models = ["--target", files.target, "--draft-model", files.draft_model, "-k", "3"]
    short = ["--max-new-tokens", "9", "--raw"]
    assert execute(["run", *models, *short, "--prompt", TIPPED.text, "--baseline"], None, None) == 0
    command = shlex.split(capfd.readouterr().out.partition("too: draftscope ")[2].splitlines()[0])
    (tmp_path / "prompts.txt").write_text(TIPPED.text)
    command += [*short, "--prompts", str(tmp_path / "prompts.txt"), "--repeats", "1"]
    assert execute(command, None, None) == 0
    assert "speculative   21 22 >>>40 41" in capfd.readouterr().out
    assert execute([*command, "--json"], None, None) == 0
    assert json.loads(capfd.readouterr().out)["kernels"]["k"] == 3


@pytest.mark.parametrize("backend", ["draftscope", "llama.cpp"])
def test_tune_hands_other_engines_no_flags_from_our_kernels(engine, files, backend, monkeypatch):
    monkeypatch.setattr(search, "_MOST_TURNS", 3)
    settings = replace(files, backend=backend, max_new_tokens=24)
    request = TuneRequest(settings, [STEADY], find_drafts=False, only_drafter="model")
    *_, result = search.tune(engine, request, Monitor())
    flags = {each.engine: each for each in result.flags}
    if backend == "llama.cpp":
        assert result.engine.startswith("llama.cpp's kernels") and "Draftscope's" not in result.verdict
        return
    assert result.pays and result.engine.startswith("Draftscope's kernels")
    assert [name for name, each in flags.items() if each.arguments] == ["Draftscope"]
    assert flags["Draftscope"].arguments[-2:] == ("--backend", "draftscope")
    for words in (result.verdict, flags["llama.cpp"].remark, flags["LM Studio"].remark):
        assert "measured on Draftscope's kernels" in words and "--backend llama.cpp or --llama-server" in words
