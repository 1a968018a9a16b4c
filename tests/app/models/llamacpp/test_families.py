from contextlib import closing

import pytest
import safetensors.torch
import torch
from msgspec.structs import replace

from draftscope.app.engine.engine import Engine
from draftscope.app.errors import BadInputError
from draftscope.app.models.llamacpp import selfcheck
from draftscope.app.models.llamacpp.cached_model import RemoteCache
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.events import Chat
from tests import tiny, tiny_gguf
from tests.extras import require_llama_cpp
from tests.tiny import run

FAMILIES = {"qwen3_5_text": tiny.QWEN3_5, "mamba": tiny_gguf.MAMBA, "gemma2": tiny_gguf.GEMMA}


@pytest.mark.parametrize("kind", FAMILIES)
def test_recurrent_and_sliding_window_models_roll_back_exactly(engine, tmp_path, kind):
    model = tiny_gguf.endless_model(kind, max_position_embeddings=2048, **FAMILIES[kind])
    settings = replace(tiny_gguf.write_pair(model, tmp_path), repetition_penalty=3.0)
    plain = run(engine, replace(settings, drafter="none"))
    assert len(set(plain.tokens)) > 10
    for options in ({"k": 1}, {"k": 4}, {"k": 20}, {"drafter": "blind"}, {"drafter": "oracle", "oracle_error": 0.3}):
        trace = run(engine, replace(settings, **options))
        assert trace.tokens == plain.tokens
        assert trace.rejections

    growing = replace(settings, prompt=tiny.PROMPT * 44)
    assert run(engine, growing).tokens == run(engine, replace(growing, drafter="none")).tokens

    if kind == "gemma2":
        assert run(engine, replace(settings, branches=3)).tokens == plain.tokens
    else:
        with pytest.raises(BadInputError, match="recurrent layers"):
            run(engine, replace(settings, branches=3))

    run(engine, settings, chat=Chat("a", 1))
    longer = replace(settings, prompt=tiny.PROMPT + plain.text + "more")
    for turn, reused in ((longer, len(tiny.PROMPT) + 39), (replace(settings, prompt=tiny.PROMPT + "edited"), None)):
        trace = run(engine, turn, chat=Chat("a", 2))
        assert trace.tokens == run(engine, replace(turn, drafter="none")).tokens
        assert reused in (None, trace.prefill.reused)


@pytest.mark.parametrize("case", tiny_gguf.FAMILIES)
def test_both_back_ends_read_a_family_alike(tmp_path, case):
    require_llama_cpp()
    import llama_cpp  # in this process, since one for each case would take seconds

    path, _ = tiny_gguf.write_family(case, tmp_path)
    ids = list(range(40))
    with closing(llama_cpp.Llama(path, n_ctx=64, n_threads=1, logits_all=True, verbose=False)) as theirs:
        theirs.eval(ids)
        expected = torch.tensor(theirs.scores[: len(ids)])
    ours = tiny.load_target(Engine(), Settings(target=path, backend="draftscope"))
    assert ours.info.kernel == "compiled F32"
    logits = ours.new_cache(0).forward(ids, range(-1, len(ids) - 1))[0]
    assert torch.allclose(logits, expected, atol=0.02)  # its KV cache has 16 bits


def test_a_model_whose_rejected_tokens_stay_is_refused_by_name(llama, files, tmp_path, monkeypatch):
    require_llama_cpp()
    keep = RemoteCache.commit
    monkeypatch.setattr(RemoteCache, "commit", lambda self, path: keep(self, range(self._pending)))
    monkeypatch.setattr(selfcheck, "_in_a_tree", selfcheck._in_one_pass)
    with pytest.raises(BadInputError, match=r"leaky.gguf \(llama\) can't roll back"):
        run(Engine(), replace(files, target=tiny_gguf.write(llama, tmp_path / "leaky.gguf")))


def test_mtp_layers_guess_as_in_the_safetensors_original(engine, tmp_path):
    model = tiny_gguf.endless_model("qwen3_5_text", **tiny.QWEN3_5)
    head = tiny_gguf.mtp_tensors(model)
    folder, weights = tiny.save(model, tmp_path / "original"), tmp_path / "original/model.safetensors"
    stored = {name: tensor.clone() for name, tensor in (safetensors.torch.load_file(weights) | head).items()}
    safetensors.torch.save_file(stored, weights, {"format": "pt"})
    file = tiny_gguf.write(model, tmp_path / "mtp.gguf", mtp=head)

    settings = Settings(drafter="mtp", k=3, prompt=tiny.PROMPT, max_new_tokens=30, device="cpu", kernels="stock")
    theirs, ours = run(Engine(), replace(settings, target=folder)), run(engine, replace(settings, target=file))
    assert ours.tokens == theirs.tokens
    pairs = [
        pair
        for one, other in zip(ours.rounds, theirs.rounds, strict=True)
        for pair in zip(one.guesses, other.guesses, strict=True)
    ]
    assert len(pairs) > 50
    assert all(one.token == other.token and one.q == pytest.approx(other.q, abs=0.01) for one, other in pairs)
    assert (ours.header.target.layers, ours.header.drafter.parameters) == (2, theirs.header.drafter.parameters)

    run(engine, replace(settings, target=file), chat=Chat("a", 1))
    turn = replace(settings, target=file, prompt=tiny.PROMPT + ours.text + "more")
    reusing, fresh = run(engine, turn, chat=Chat("a", 2)), run(engine, turn)
    assert reusing.prefill.reused == len(tiny.PROMPT) + 29
    assert [[guess.token for guess in each.guesses] for each in reusing.rounds] == [
        [guess.token for guess in each.guesses] for each in fresh.rounds
    ]
