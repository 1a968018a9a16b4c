import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from draftscope.app.engine.branch import Branch
from draftscope.app.engine.engine import Engine
from draftscope.app.engine.request import Request
from draftscope.app.errors import BadInputError, Cancelled
from draftscope.app.progress import Monitor
from draftscope.app.trace.cursor import Frame, last_frame
from draftscope.app.trace.events import Committed
from draftscope.app.trace.rounds import Fate
from draftscope.app.trace.trace import Trace
from tests import tiny
from tests.tiny import LETTERS, PROMPT, run, run_exactly


@pytest.mark.parametrize("kernels", ["auto", "portable", "stock"])
@pytest.mark.parametrize("k", range(1, 9))
def test_greedy_output_is_the_plain_output(engine, pair, k, kernels):
    counts = set()
    for length in (1, 2, 17):
        trace = run_exactly(engine, replace(pair, k=k, kernels=kernels, prompt=PROMPT[:length], max_new_tokens=200))
        counts |= {len(round_.path) for round_ in trace.rounds}
    assert counts == set(range(k + 1))


@pytest.fixture(scope="module")
def shared_engine():
    return Engine()


@settings(max_examples=60)
@given(
    prompt=st.text(LETTERS, min_size=1, max_size=30),
    drafter=st.sampled_from(["model", "mtp", "lookup", "oracle", "blind", "none"]),
    k=st.one_of(st.integers(0, 9), st.just("auto")),
    branches=st.integers(0, 3),
    length=st.integers(1, 30),
    penalty=st.sampled_from([1.0, 1.4]),
)
def test_any_setting_gives_the_plain_output(shared_engine, pair, head, prompt, drafter, k, branches, length, penalty):
    chosen = replace(pair, prompt=prompt, drafter=drafter, k=k, max_new_tokens=length, repetition_penalty=penalty)
    trace = run_exactly(
        shared_engine, replace(chosen, mtp_head=head, branches=branches if drafter in ("model", "mtp") else 1)
    )
    for round_, totals in zip(trace.rounds, trace.totals[1:], strict=True):
        assert round_.committed.caches.target == len(prompt) + totals.emitted


@pytest.mark.parametrize("sampling", [{}, {"temperature": 1.0}, {"repetition_penalty": 1.5}])
def test_the_target_as_its_own_draft_is_always_accepted(engine, pair, sampling):
    totals = run(engine, replace(pair, draft_model=pair.target, max_new_tokens=100, **sampling)).totals[-1]
    assert totals.accepted == totals.drafted > 70


def test_nothing_is_recomputed(engine, pair, monkeypatch):
    run(engine, pair)
    fed = []
    network = engine.models.target.network
    forward = network.forward
    monkeypatch.setattr(
        network, "forward", lambda ids, *rest, **named: fed.append(ids.shape[1]) or forward(ids, *rest, **named)
    )
    trace = run(engine, pair)
    assert fed == [len(PROMPT), *(1 + len(round_.guesses) for round_ in trace.rounds)]


def ending_at(token, pair, folder):
    model = tiny.random_model(eos_token_id=token)
    return replace(pair, target=tiny.save(model, folder), k=8)


def drafter_file(folder, body):
    path = folder / "drafter.py"
    path.write_text(f"def draft(token_ids, k):\n    return {body}\n")
    return str(path)


def test_an_end_token_inside_an_accepted_draft_stops_the_run(engine, pair, tmp_path):
    text = run(engine, pair).tokens
    place = next(index for index in range(3, 8) if text[index] not in text[:index])
    guessing = drafter_file(tmp_path, f"{text}[len(token_ids) - {len(PROMPT)}:]")
    trace = run_exactly(
        engine, replace(ending_at(text[place], pair, tmp_path / "model"), drafter="custom", drafter_file=guessing)
    )
    assert (trace.tokens, trace.end.stop, trace.totals[-1].accepted) == (text[: place + 1], "eos", place)

    typed = Branch.at(trace, 0, "".join(LETTERS[token] for token in text[1 : place + 3]))
    [round_] = run(engine, trace.header.settings, branch=typed).rounds
    assert round_.emitted == text[1 : place + 1]
    assert round_.guess_fate(place) is Fate.DISCARDED


def test_a_rejected_end_token_does_not_stop_the_run(engine, pair, tmp_path):
    unused = next(token for token in range(63) if token not in run(engine, pair).tokens)
    chosen = replace(
        ending_at(unused, pair, tmp_path / "model"), drafter="custom", drafter_file=drafter_file(tmp_path, [unused])
    )
    trace = run_exactly(engine, chosen)
    assert (len(trace.tokens), trace.end.stop, trace.totals[-1].rejected) == (40, "length", 38)


def test_the_length_limit_is_exact(engine, pair):
    trace = run_exactly(engine, replace(pair, draft_model=pair.target, k=8, max_new_tokens=5))
    assert (len(trace.tokens), trace.totals[-1].drafted) == (5, 3)


def test_the_context_ends_a_run_and_refuses_a_long_prompt(engine, pair):
    trace = run(engine, replace(pair, prompt="a" * 250))
    assert (len(trace.tokens), trace.end.stop) == (6, "context")
    with pytest.raises(BadInputError, match=r"300 tokens.*context of 256"):
        run(engine, replace(pair, prompt="a" * 300))


def test_a_run_goes_on_past_the_drafts_context_and_says_so(engine, pair, tmp_path):
    draft = tiny.save(tiny.random_model("gpt2", max_position_embeddings=24, head_dim="default"), tmp_path)
    rounds = run_exactly(engine, replace(pair, draft_model=draft)).rounds
    assert rounds[0].guesses
    assert not rounds[-3].guesses
    assert "context of 24" in rounds[-3].drafted.note


@pytest.mark.parametrize("padded", ["target", "draft_model"])
def test_vocabularies_may_be_padded_differently(engine, pair, tmp_path, padded):
    model = tiny.random_model()
    model.resize_token_embeddings(72, mean_resizing=False)
    model.lm_head.weight.data[64:] = torch.randn(8, 32) * 0.3
    chosen = replace(pair, max_new_tokens=100, **{padded: tiny.save(model, tmp_path)})
    trace = run_exactly(engine, chosen)
    assert trace.totals[-1].accepted > 10
    assert (max(trace.tokens) >= 64) == (padded == "target")
    assert len(run(engine, replace(chosen, temperature=1.0)).tokens) == 100


@pytest.mark.parametrize("k", [4, "auto"])
def test_no_state_leaks_between_runs(engine, pair, k):
    first = replace(pair, temperature=0.9, top_p=0.9, seed=7, k=k)
    a, b, again = (run(engine, each).tokens for each in (first, replace(first, seed=8), first))
    assert a == again != b


def test_one_plain_pass_follows_each_round_and_the_speed_up_rests_on_those(engine, pair):
    trace = run(engine, pair, baseline=True)
    kinds = [type(event).__name__ for event in trace.events]
    turns = [kind for kind in kinds if kind in ("Committed", "Paired")]
    assert turns == ["Committed", "Paired"] * trace.whole_rounds
    assert (trace.baseline.token_ids, kinds[-1]) == (trace.tokens, "Baseline")
    paired = trace.baseline.seconds[: trace.whole_rounds]
    assert last_frame(trace).speed_up == pytest.approx(trace.totals[-1].tokens_per_s * sum(paired) / len(paired))
    first = trace.rounds[0]
    assert Frame(trace, 4).speed_up == pytest.approx(len(first.emitted) * paired[0] / first.seconds)
    assert last_frame(run(engine, pair)).speed_up is None


def test_a_branch_that_changes_nothing_repeats_the_run(engine, pair):
    original = run(engine, pair)
    branch = run(engine, pair, branch=Branch.at(original, 3))
    assert branch.tokens == original.tokens
    assert [[guess.token for guess in each.guesses] for each in branch.rounds] == [
        [guess.token for guess in each.guesses] for each in original.rounds
    ]
    assert branch.totals[-1].timed_tokens == len(original.tokens) - 1 - original.totals[3].emitted


@pytest.mark.parametrize("drafter", ["model", "mtp", "none"])
def test_a_wrong_typed_guess_is_rejected_and_changes_no_text(engine, pair, head, drafter):
    original = run(engine, pair)
    wrong = LETTERS[(original.rounds[3].emitted[0] + 1) % 63]
    branch = run(engine, replace(pair, drafter=drafter, mtp_head=head), branch=Branch.at(original, 3, wrong * 2))
    typed = branch.rounds[3]
    assert (typed.drafted.drafter, typed.guess_fate(0), typed.guess_fate(1)) == ("typed", Fate.REJECTED, Fate.DISCARDED)
    assert branch.tokens == original.tokens


@pytest.mark.parametrize(("failure", "stop"), [(Cancelled, "cancelled"), (MemoryError, "error")])
def test_a_run_that_breaks_off_keeps_its_rounds(engine, pair, monkeypatch, failure, stop):
    monitor, events = Monitor(), []

    def exhausted(*arguments, **named):
        raise MemoryError

    with pytest.raises(failure):
        for event in engine.run(Request(pair), monitor):
            events.append(event)
            if sum(isinstance(each, Committed) for each in events) == 2 and failure is Cancelled:
                monitor.cancelled.set()
            elif sum(isinstance(each, Committed) for each in events) == 2:
                monkeypatch.setattr(engine.models.target.network, "forward", exhausted)
    trace = Trace.of(events)
    assert (len(trace.rounds), trace.end.stop, "Memory ran out" in trace.end.message) == (2, stop, stop == "error")
