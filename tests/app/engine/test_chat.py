import weakref

import pytest
from msgspec.structs import replace

from draftscope.app.engine.engine import Engine
from draftscope.app.engine.request import Request
from draftscope.app.errors import Cancelled
from draftscope.app.models.pytorch.cached_model import CachedModel
from draftscope.app.progress import Monitor
from draftscope.app.trace.events import Chat, Verified
from tests import tiny, tiny_gguf
from tests.extras import require_llama_cpp
from tests.tiny import run

CHAT = Chat("chat", 1)


@pytest.fixture(scope="module", params=["lean", "stock", "llama.cpp"])
def setup(request, tmp_path_factory):
    model, folder = tiny_gguf.endless_model(max_position_embeddings=1024), tmp_path_factory.mktemp("chat")
    if request.param == "llama.cpp":
        require_llama_cpp()
        settings = tiny_gguf.write_pair(model, folder)
    else:
        settings = replace(tiny.save_pair(model, folder), kernels="stock" if request.param == "stock" else "portable")
    engine = Engine()
    yield engine, replace(settings, max_new_tokens=12)
    engine.models.close()


def guesses(trace):
    return [[guess.token for guess in each.guesses] for each in trace.rounds]


def turn(engine, settings, **request):
    """A turn of the chat, which has to be what a run with empty caches is."""
    trace, fresh = run(engine, settings, chat=CHAT, **request), run(engine, settings)
    assert (trace.tokens, guesses(trace), fresh.prefill.reused) == (fresh.tokens, guesses(fresh), 0)
    assert trace.prefill.caches == fresh.prefill.caches
    return trace


def going_on(trace, text="more"):
    return replace(trace.header.settings, prompt=trace.header.settings.prompt + trace.text + text)


def test_the_third_turn_reads_only_its_new_tokens(setup, monkeypatch):
    engine, settings = setup
    second = turn(engine, going_on(turn(engine, replace(settings, branches=2), baseline=True)), baseline=True)
    cache = type(engine.models.target.new_cache(0))
    read, lengths = cache.prefill, []
    monkeypatch.setattr(cache, "prefill", lambda self, tokens: lengths.append(len(tokens)) or read(self, tokens))
    third = run(engine, going_on(second), chat=CHAT, baseline=True)
    assert third.prefill.reused == len(third.header.prompt_ids) - len("more") - 1
    assert max(lengths) <= len("more") + 3  # in the target, the draft model and the plain run
    assert third.tokens == third.baseline.token_ids == run(engine, going_on(second)).tokens


def test_an_edit_a_regeneration_and_other_settings(setup):
    engine, settings = setup
    first = turn(engine, replace(settings, drafter="none", prompt="Z" + tiny.PROMPT))
    assert first.prefill.reused == 0
    assert turn(engine, replace(going_on(first), k=7)).prefill.reused == len(tiny.PROMPT) + 12
    edited = replace(settings, prompt="Zthequickred")
    assert turn(engine, edited).prefill.reused == len("Zthequick")
    assert turn(engine, replace(edited, temperature=1.0, seed=1)).prefill.reused == len(edited.prompt) - 1
    assert turn(engine, replace(edited, drafter="oracle"), baseline=True).prefill.reused == len(edited.prompt) - 1


@pytest.mark.parametrize("stop_at", ["Decoding", "Prefilling the prompt"])
def test_a_stop(setup, stop_at):
    engine, settings = setup
    turn(engine, settings)
    monitor = Monitor(lambda progress: monitor.cancelled.set() if progress.message == stop_at else None)
    long = replace(settings, prompt=tiny.PROMPT + "X" + tiny.PROMPT * 40)
    with pytest.raises(Cancelled):
        engine.trace(Request(long, chat=CHAT), monitor)
    assert turn(engine, long).prefill.reused >= len(tiny.PROMPT)


def test_a_run_that_is_left_in_the_middle_of_a_round(setup):
    engine, settings = setup
    stream = engine.run(Request(replace(settings, branches=3), chat=CHAT), Monitor())
    next(event for event in stream if isinstance(event, Verified))
    stream.close()
    assert turn(engine, replace(settings, prompt=tiny.PROMPT + "X")).prefill.reused == len(tiny.PROMPT)


def test_a_head_starts_from_the_hidden_states_of_earlier_turns(engine, pair, head):
    first = turn(engine, replace(pair, drafter="lookup", max_new_tokens=12))
    second = turn(engine, replace(going_on(first), drafter="mtp", mtp_head=head))
    assert second.prefill.reused == len(tiny.PROMPT) + 11


@pytest.mark.parametrize(("kind", "options"), [("qwen3_5_text", tiny.QWEN3_5), ("mistral", {"sliding_window": 8})])
def test_a_cache_that_cannot_go_back_reads_it_all_again(engine, tmp_path, kind, options):
    settings = replace(tiny.save_pair(tiny_gguf.endless_model(kind, **options), tmp_path), max_new_tokens=10)
    second = turn(engine, going_on(turn(engine, settings, baseline=True)), baseline=True)
    assert (second.prefill.reused, second.baseline.token_ids) == (len(tiny.PROMPT) + 9, second.tokens)
    assert turn(engine, replace(settings, prompt=tiny.PROMPT + "edited")).prefill.reused == 0


def test_a_cache_that_failed_in_a_pass_is_not_used_again(engine, pair, monkeypatch):
    turn(engine, pair)
    with monkeypatch.context() as patch:
        patch.setattr(CachedModel, "forward", lambda *arguments: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(engine, replace(pair, drafter="none"), chat=CHAT)
    assert turn(engine, pair).prefill.reused == 0


def test_the_caches_do_not_keep_a_replaced_model_in_memory(engine, pair):
    run(engine, pair, chat=CHAT, baseline=True)
    network = weakref.ref(engine.models.target.network)
    assert run(engine, replace(pair, target=pair.draft_model), chat=CHAT).prefill.reused == 0
    assert network() is None
