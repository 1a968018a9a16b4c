"""Each family against transformers' plain generate. docs/models.md lists the same."""

import pytest
from msgspec.structs import replace

from draftscope.app.errors import BadInputError
from tests import tiny
from tests.tiny import run, run_exactly

WINDOW = {"sliding_window": 8}
ALTERNATING = WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}
OWN_HEADS = {"head_dim": "default", "num_key_value_heads": "default"}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 1e4,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 8, "mamba_chunk_size": 8}

# (model type, options, whether it takes a tree)
EXACT = [
    ("llama", {"tie_word_embeddings": True, "attention_bias": True, "mlp_bias": True}, True),
    ("llama", {"rope_parameters": LLAMA3_ROPE}, True),
    ("llama", {"head_dim": 8, "hidden_size": 38, "intermediate_size": 50}, True),
    ("qwen2", {}, True),
    ("qwen2", ALTERNATING | {"use_sliding_window": True}, False),
    ("qwen3", {"num_attention_heads": 4, "num_key_value_heads": 2}, True),
    ("qwen3_moe", tiny.EXPERTS | {"num_experts": 4}, True),
    ("qwen3_5_text", tiny.QWEN3_5, False),
    (
        "qwen3_next",
        tiny.QWEN3_5
        | tiny.EXPERTS
        | {"num_experts": 4, "rope_parameters": "default", "shared_expert_intermediate_size": 32},
        False,
    ),
    ("gemma", {}, True),
    ("gemma2", ALTERNATING, False),
    ("gemma3_text", ALTERNATING, False),
    ("mistral", {"sliding_window": None}, True),
    ("mistral", WINDOW, False),
    ("mixtral", {"num_local_experts": 4}, True),
    ("phi", {}, True),
    ("phi3", {}, True),
    ("phi3", WINDOW, False),
    ("gpt2", OWN_HEADS, True),
    ("gpt_neox", OWN_HEADS, True),
    ("gptj", OWN_HEADS | {"rotary_dim": 8}, True),
    ("gpt_oss", ALTERNATING | {"num_local_experts": 4, "num_experts_per_tok": 2}, False),
    ("opt", OWN_HEADS | {"ffn_dim": 64, "word_embed_proj_dim": 32}, True),
    ("bloom", OWN_HEADS, False),
    ("falcon", OWN_HEADS, True),
    ("olmo2", {}, True),
    ("granite", {"logits_scaling": 0.5}, True),
    ("cohere", {"logit_scale": 1.5}, True),
    ("starcoder2", {}, True),
    ("stablelm", {}, True),
    ("smollm3", {"no_rope_layer_interval": 2}, True),
    ("glm4_moe", tiny.GLM, True),
    ("deepseek_v3", tiny.DEEPSEEK, True),
    ("lfm2", {"layer_types": ["conv", "full_attention"]}, False),
    ("bamba", MAMBA | {"attn_layer_indices": [1]}, False),
    ("mamba2", {"state_size": 8, "num_heads": 4, "n_groups": 1, "chunk_size": 8}, False),
]
REFUSED = [("mamba", {"state_size": 8}), ("rwkv", {"attention_hidden_size": 32}), ("openai-gpt", OWN_HEADS)]


@pytest.mark.parametrize(("kind", "options", "takes_trees"), EXACT, ids=[case[0] for case in EXACT])
def test_family_is_exact(engine, tmp_path, kind, options, takes_trees):
    settings = tiny.save_pair(tiny.random_model(kind, **{"tie_word_embeddings": False} | options), tmp_path)
    short = replace(settings, max_new_tokens=16)  # twice the sliding windows
    totals = [run_exactly(engine, replace(short, prompt=prompt)).totals[-1] for prompt in ("a", tiny.PROMPT)]
    assert sum(each.accepted for each in totals) > 0
    assert run_exactly(engine, replace(settings, drafter="oracle", oracle_error=0.4)).totals[-1].rejected > 5
    own_draft = run(engine, replace(short, draft_model=settings.target)).totals[-1]
    assert own_draft.accepted == own_draft.drafted
    if takes_trees:
        run_exactly(engine, replace(short, branches=2))
    else:
        with pytest.raises(BadInputError, match="can't take a tree mask: it"):
            run(engine, replace(settings, branches=2))


@pytest.mark.parametrize(("kind", "options"), REFUSED)
def test_what_cannot_roll_back_is_refused_by_name(engine, tmp_path, kind, options):
    with pytest.raises(BadInputError, match=rf"\({kind}\).*roll"):
        run(engine, tiny.save_pair(tiny.random_model(kind, **options), tmp_path))


def test_a_cache_that_keeps_rejected_state_is_caught_on_loading(engine, tmp_path, monkeypatch):
    from transformers.cache_utils import LinearAttentionLayer

    crop = LinearAttentionLayer.crop

    def keep_recurrent_state(self, count):
        states = dict(self.recurrent_states)
        crop(self, count)
        self.recurrent_states = states

    monkeypatch.setattr(LinearAttentionLayer, "crop", keep_recurrent_state)
    with pytest.raises(BadInputError, match="can't roll back its state"):
        run(engine, tiny.save_pair(tiny.random_model("qwen3_5_text", **tiny.QWEN3_5), tmp_path))
