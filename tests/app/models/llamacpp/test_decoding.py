import pickle
from collections import Counter

import pytest
import torch
from msgspec.structs import replace

from draftscope.app.decoding.depth import FixedDepth
from draftscope.app.decoding.limits import Limits
from draftscope.app.decoding.loop import decode
from draftscope.app.decoding.nodes import TreeShape
from draftscope.app.decoding.sampling import Sampler
from draftscope.app.drafters.model.drafter import ModelDrafter
from draftscope.app.engine.branch import Branch
from draftscope.app.errors import BadInputError
from draftscope.app.experiments.chi_squared import chi_squared
from draftscope.app.experiments.registry import EXPERIMENTS
from draftscope.app.experiments.request import ExperimentRequest
from draftscope.app.progress import Monitor
from draftscope.app.rules.accept_all import ACCEPT_ALL
from draftscope.app.rules.registry import RULES
from draftscope.app.settings.prompts import Prompt
from draftscope.app.storage.paths import RESOURCES
from draftscope.app.trace.events import Drafted, Judged
from draftscope.app.trace.rounds import Round
from tests import tiny
from tests.tiny import run


@pytest.fixture(scope="module")
def exactly(engine, originals):
    """Runs on llama.cpp, and compares with transformers' own output from the original."""

    def check(settings, **request):
        trace = run(engine, settings, **request)
        assert trace.tokens == tiny.plain_generate(replace(settings, target=originals.target), trace.header.prompt_ids)
        return trace

    return check


def test_every_depth_gives_the_plain_output(exactly, files):
    rounds = []
    for prompt in ("t", "th", tiny.PROMPT):
        exactly(replace(files, drafter="none", prompt=prompt))
        rounds += [each for k in (1, 4, 8) for each in exactly(replace(files, k=k, prompt=prompt)).rounds]
    assert {len(each.path) for each in rounds} >= {0, 1, 2, 3, 4}


@pytest.mark.parametrize(("branches", "nodes", "k"), [(2, 11, 4), (3, 20, 3), (8, 64, 12)])
def test_trees_give_the_plain_output(exactly, files, branches, nodes, k):
    trace = exactly(replace(files, branches=branches, tree_nodes=nodes, k=k))
    taken = [(each.guesses, node) for each in trace.rounds for node in each.path]
    assert any(node and guesses[node - 1].parent == guesses[node].parent for guesses, node in taken)


@pytest.mark.parametrize("drafter", ["lookup", "oracle", "blind", "custom"])
def test_drafters_without_weights(exactly, files, drafter):
    trace = exactly(replace(files, drafter=drafter, drafter_file=str(RESOURCES / "example_drafter.py")))
    assert trace.totals[-1].drafted > 0


def test_the_cache_grows_while_reading_and_in_the_middle_of_a_tree(exactly, files):
    exactly(replace(files, prompt=tiny.PROMPT * 70, max_new_tokens=8))
    exactly(replace(files, prompt=tiny.PROMPT * 44, branches=3))


def test_automatic_k_races_plain_decoding_and_describes_the_model(exactly, files, llama):
    trace = exactly(replace(files, k="auto", branches=0), baseline=True)
    assert trace.baseline.token_ids == trace.tokens
    info = trace.header.target
    assert (info.kernel, info.layers, info.parameters) == ("llama.cpp F32", 2, llama.num_parameters())
    assert 0 < info.rounding_margin < 0.1


def test_a_what_if_with_a_typed_guess(engine, exactly, files):
    parent = exactly(files)
    branch = exactly(files, branch=Branch.at(parent, 2, "abc"))
    assert [guess.token for guess in branch.rounds[2].guesses] == [0, 1, 2]


@pytest.mark.parametrize("branches", [1, 3])
def test_samples_follow_the_original_s_probabilities(engine, files, llama, branches):
    """Unlike the lab's experiment, this makes every pass anew, so each sample also tries the rollback."""
    settings = replace(files, branches=branches, temperature=1.0, top_k=3)
    model, draft = tiny.load_target(engine, settings), tiny.load(engine, settings).weights
    prompt, caches = model.encode_prompt(settings).ids, [each.new_cache(2) for each in (model, draft)]
    limits = Limits(frozenset(), len(prompt) + 4, model.context)

    def after(*tokens):
        best = llama(torch.tensor([[*prompt, 0, *tokens]])).logits[0, -1].detach().topk(3)
        return zip(best.indices.tolist(), best.values.softmax(0).tolist(), strict=True)

    def sample(sampler, rule):
        assert [cache.rewind(0) for cache in caches] == [0, 0]
        drafter = ModelDrafter(draft, caches[1], model.vocabulary_size, sampler, TreeShape(branches, 11))
        judge = rule.build(settings, Monitor()).judge
        tokens = []
        for event in decode(prompt, caches[0], drafter, sampler, FixedDepth(2), limits, 0, judge):
            if isinstance(event, Drafted):
                drafted = event
            elif isinstance(event, Judged):
                tokens += Round(drafted, judged=event).emitted
                if len(tokens) >= 2:
                    return tuple(tokens[:2])
        return None

    exact = {(one, two): p * q for one, p in after() for two, q in after(one)}
    for rule, count, right in ((RULES["rejection"], 250, True), (ACCEPT_ALL, 80, False)):
        sampler = Sampler(settings)
        if right or branches > 1:  # this draft's own samples are too close to the target's to be told from them
            statistic, limit = chi_squared(Counter(sample(sampler, rule) for _ in range(count)), exact)
            assert (statistic <= limit) == right


@pytest.mark.parametrize("accept_all", [False, True])
def test_the_lab_s_sampling_test(engine, files, accept_all):
    request = ExperimentRequest(replace(files, branches=2), [Prompt(tiny.PROMPT)], samples=100, accept_all=accept_all)
    *_, result = EXPERIMENTS["lossless"].run(engine, request, Monitor())
    assert result.figures["passed"] != accept_all


def test_the_lab_times_wide_passes(engine, files):
    *_, result = EXPERIMENTS["width"].run(engine, ExperimentRequest(files, [], repeats=1), Monitor())
    assert result.complete
    assert [series.name for series in result.series] == [
        "llama.cpp F32",
        "a context of 1,024 tokens",
        "4 users at once",
    ]
    assert all(series.x[-1] == 64 and series.y[0] == 1 for series in result.series)


def test_a_copy_of_the_tokenizer_works_without_the_model(engine, files):
    tokenizer = pickle.loads(pickle.dumps(tiny.load_target(engine, files).vocabulary.tokenizer))
    assert tokenizer.encode("abc<end>") == [0, 1, 2, tiny.END]
    assert tokenizer.decode([0, 1, tiny.END]) == "ab<end>"
    assert tokenizer.decode([0, 1, tiny.END], skip_special_tokens=True) == "ab"


def test_a_run_says_why_it_is_not_on_the_chosen_back_end(engine, files, monkeypatch):
    monkeypatch.setattr("draftscope.app.models.pytorch.gguf.architecture._FAMILIES", ())
    header = run(engine, replace(files, backend="draftscope", drafter="lookup")).header
    assert header.target.kernel == "llama.cpp F32"
    assert header.notes[0].startswith("target.gguf needs the back end llama.cpp, because its family")


def test_mtp_says_what_is_missing(engine, files):
    with pytest.raises(BadInputError, match="has no MTP layers"):
        run(engine, replace(files, drafter="mtp"))


def test_the_target_as_its_own_draft_is_always_right(exactly, files):
    assert exactly(replace(files, draft_model=files.target)).totals[-1].rejected == 0


def test_the_formats_draft_for_each_other(exactly, files, originals):
    for mixed in (replace(files, draft_model=originals.draft_model), replace(files, target=originals.target)):
        assert exactly(replace(mixed, kernels="stock", branches=2)).totals[-1].accepted > 10
