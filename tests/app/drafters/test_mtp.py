import json
import re
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch
from msgspec.structs import replace
from torch.nn.functional import silu
from transformers import AutoConfig, Qwen3_5ForConditionalGeneration
from transformers.generation.candidate_generator import MTPCandidateGenerator
from transformers.modeling_layers import MtpModel

from draftscope.app.errors import BadInputError
from draftscope.app.models.learned.card import read_card
from draftscope.app.training import answers
from draftscope.app.training.examples import Text
from draftscope.app.training.mtp_module import MtpModule, mtp_shape
from draftscope.app.training.trainer import make_batch
from tests import tiny
from tests.tiny import run, run_exactly


@pytest.mark.parametrize("k", range(1, 7))
def test_greedy_output_is_the_plain_output(engine, pair, head, k):
    totals = run_exactly(engine, replace(pair, drafter="mtp", mtp_head=head, k=k, max_new_tokens=150)).totals[-1]
    assert totals.accepted > 10
    assert totals.rejected > 10


@pytest.fixture
def narrow_head(head, tmp_path):
    """Random, so that every wire matters, and narrower than its target."""
    shutil.copytree(head, tmp_path / "head")
    card = json.loads((tmp_path / "head/head.json").read_text("utf-8"))
    card["shape"] |= {"width": 16, "heads": 1, "kv_heads": 1, "mlp": 32}
    (tmp_path / "head/head.json").write_text(json.dumps(card))
    weights = tiny.randomize(MtpModule(mtp_shape(32, 16))).state_dict() | {"frequent_tokens": torch.arange(64)}
    safetensors.torch.save_file(weights, tmp_path / "head/head.safetensors")
    return str(tmp_path / "head")


@pytest.mark.parametrize("kernels", ["auto", "stock"])
@pytest.mark.parametrize("which", ["head", "narrow_head"])
def test_the_head_computes_the_same_while_decoding_as_in_training(engine, pair, request, which, kernels):
    folder = Path(request.getfixturevalue(which))
    trace = run(engine, replace(pair, drafter="mtp", mtp_head=str(folder), k=3, kernels=kernels, max_new_tokens=60))
    target, module = engine.models.target, MtpModule(read_card(folder).shape).to(tiny.DEVICE)
    module.load_state_dict(safetensors.torch.load_file(folder / "head.safetensors"), strict=False)
    text, rows = [*trace.header.prompt_ids, *trace.tokens], target.network.output_rows(torch.arange(64))
    assert len(trace.rejections) > 5
    for round_, totals in zip(trace.rounds, trace.totals, strict=False):
        known = len(trace.header.prompt_ids) + totals.emitted + 1
        # Training unrolls along its text, so it is given this round's guesses as the text.
        decoy, example = text[3:12], [*text[:known], *(guess.token for guess in round_.guesses), 0]
        batch, *_ = make_batch(answers.read(target, [Text(decoy, 1), Text(example, 1)]), target)
        origins = [torch.tensor([2, batch.lengths[0] + known - 2], device=tiny.DEVICE)] * len(round_.guesses)
        with torch.no_grad():
            for guess, states in zip(round_.guesses, module.unroll(batch, origins), strict=True):
                q = (states[1] @ rows.T).softmax(-1)
                assert q[guess.odds.tokens].tolist() == pytest.approx(guess.odds.probabilities, rel=5e-3)


def test_a_head_for_another_target_is_refused_with_both_names(engine, pair, head):
    message = f"trained for {pair.target}, and {pair.draft_model} has other weights"
    with pytest.raises(BadInputError, match=re.escape(message)):
        run(engine, replace(pair, target=pair.draft_model, drafter="mtp", mtp_head=head))


def test_a_model_without_a_head_is_told_how_to_train_one(engine, pair):
    with pytest.raises(BadInputError, match=r"has no MTP head.*draftscope train --kind mtp --target"):
        run(engine, replace(pair, drafter="mtp"))


def add_tensors(folder, tensors):
    path = Path(folder) / "model.safetensors"
    stored = safetensors.torch.load(path.read_bytes())
    path.rename(path.with_suffix(".old"))  # Windows won't replace a file that a model has mapped
    safetensors.torch.save_file(
        stored | {name: tensor.clone() for name, tensor in tensors.items()}, path, {"format": "pt"}
    )


@pytest.mark.parametrize(
    ("kind", "layers", "options"), [("deepseek_v3", 61, tiny.DEEPSEEK), ("glm4_moe", 46, tiny.GLM)]
)
def test_a_native_head_guesses_as_transformers_own_code_does(
    engine, pair, tmp_path, monkeypatch, kind, layers, options
):
    folder = tiny.save(tiny.random_model(kind, num_hidden_layers=layers, **options), tmp_path)
    last, extra = f"model.layers.{layers - 1}.", f"model.layers.{layers}."
    stored = safetensors.torch.load_file(tmp_path / "model.safetensors")
    tensors = {
        extra + name.removeprefix(last): tensor.flip(-1) for name, tensor in stored.items() if name.startswith(last)
    }
    tensors |= {f"{extra}{name}.weight": 1 + torch.randn(32) / 4 for name in ("enorm", "hnorm", "shared_head.norm")}
    add_tensors(folder, tensors | {f"{extra}eh_proj.weight": torch.randn(32, 64) / 6})
    settings = replace(pair, target=folder, drafter="mtp", k=1, max_new_tokens=10)
    trace = run_exactly(engine, settings)

    theirs, get_candidates = {}, MTPCandidateGenerator.get_candidates

    def spy(self, input_ids, *rest, **named):
        ids, logits = get_candidates(self, input_ids, *rest, **named)
        if logits is not None:
            theirs[input_ids.shape[1]] = (int(ids[0, -1]), float(logits[0, -1].softmax(-1).max()))
        return ids, logits

    monkeypatch.setattr(MTPCandidateGenerator, "get_candidates", spy)
    assert MtpModel.get_mtp_weights_regex(tiny.reference_model(folder)).search(extra)
    tiny.reference_model(folder).generate(
        torch.tensor([trace.header.prompt_ids]), max_new_tokens=10, do_sample=False, use_mtp=True
    )
    guessed = [
        (totals, round_.guesses[0])
        for totals, round_ in zip(trace.totals, trace.rounds, strict=False)
        if round_.guesses
    ]
    assert len(guessed) >= 4
    for totals, guess in guessed:
        assert (guess.token, guess.q) == pytest.approx(theirs[len(tiny.PROMPT) + totals.emitted + 1], abs=1e-3)
    run_exactly(engine, replace(settings, k=4, max_new_tokens=6))


def qwen_head_directly(w, embedded, hidden):
    """The head from its tensors alone: norms that scale by 1 + weight, gated attention, half of each head rotated."""

    def norm(x, name):
        return x / (x.square().mean(-1, keepdim=True) + 1e-6).sqrt() * (1 + w[f"mtp.{name}.weight"])

    def project(x, name):
        return x @ w[f"mtp.{name}.weight"].T

    def rotate(x):
        angles = (torch.arange(len(x))[:, None] * 1e4 ** (-torch.arange(8) / 8))[:, None]
        one, two, rest = x.split([8, 8, 16], -1)
        return torch.cat([one * angles.cos() - two * angles.sin(), two * angles.cos() + one * angles.sin(), rest], -1)

    x = project(torch.cat([norm(embedded, "pre_fc_norm_embedding"), norm(hidden, "pre_fc_norm_hidden")], -1), "fc")
    normed, attention = norm(x, "layers.0.input_layernorm"), "layers.0.self_attn"
    queries, gates = project(normed, f"{attention}.q_proj").view(len(x), 2, 64).chunk(2, -1)
    queries = rotate(norm(queries, f"{attention}.q_norm"))
    keys = rotate(norm(project(normed, f"{attention}.k_proj")[:, None], f"{attention}.k_norm"))[:, 0]
    scores = torch.einsum("qhd,kd->hqk", queries, keys) / 32**0.5 + torch.full((len(x), len(x)), -torch.inf).triu(1)
    attended = torch.einsum("hqk,kd->qhd", scores.softmax(-1), project(normed, f"{attention}.v_proj"))
    x = x + project((attended * gates.sigmoid()).flatten(1), f"{attention}.o_proj")
    normed = norm(x, "layers.0.post_attention_layernorm")
    x = x + project(
        silu(project(normed, "layers.0.mlp.gate_proj")) * project(normed, "layers.0.mlp.up_proj"),
        "layers.0.mlp.down_proj",
    )
    return norm(x, "norm")


@torch.no_grad()
def test_qwen3_5s_head_matches_a_direct_computation(engine, pair, tmp_path):
    torch.manual_seed(0)
    vision = {
        "depth": 1,
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_heads": 2,
        "out_hidden_size": 32,
        "num_position_embeddings": 16,
    }
    config = AutoConfig.for_model("qwen3_5", text_config=tiny.SIZES | tiny.QWEN3_5, vision_config=vision)
    model = tiny.randomize(Qwen3_5ForConditionalGeneration(config)).eval()
    folder, decoder = tiny.save(model, tmp_path), model.model.language_model
    w = {f"mtp.layers.0.{name}": tensor.flip(-1) for name, tensor in decoder.layers[1].state_dict().items()}
    w |= {f"mtp.{name}.weight": torch.randn(32) / 4 for name in ("pre_fc_norm_embedding", "pre_fc_norm_hidden", "norm")}
    w["mtp.fc.weight"] = torch.randn(32, 64) / 6
    assert len(w) == 15
    add_tensors(folder, w)

    trace = run_exactly(engine, replace(pair, target=folder, drafter="mtp", k=3, max_new_tokens=16))
    text = [*trace.header.prompt_ids, *trace.tokens]
    assert len(trace.rejections) > 5
    for round_, totals in zip(trace.rounds, trace.totals, strict=False):
        ids = text[: len(tiny.PROMPT) + totals.emitted + 1]
        hidden = decoder(torch.tensor([ids[:-1]])).last_hidden_state[0]
        for guess in round_.guesses:
            state = qwen_head_directly(w, decoder.embed_tokens(torch.tensor(ids[1:])), hidden)[-1:]
            q = model.lm_head(state)[0].softmax(-1)
            assert q[guess.odds.tokens].tolist() == pytest.approx(guess.odds.probabilities, rel=2e-3)
            ids, hidden = [*ids, guess.token], torch.cat([hidden, state])
