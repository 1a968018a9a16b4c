"""What a checkpoint says about its output is honoured, or named as ignored."""

import io
import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import sentencepiece
import torch
import transformers
from msgspec.structs import replace
from transformers import AutoConfig

from draftscope.app.decoding.model import ModelSpec
from draftscope.app.kernels.linear import Packer, stock_kernel
from draftscope.app.models.pytorch import loading
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings
from tests import tiny


def load(folder, kernels="portable"):
    return loading.load_model(ModelSpec(str(folder), "cpu", kernels), Monitor())


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | changes))


@pytest.fixture
def folder(pair, tmp_path):
    return Path(shutil.copytree(pair.target, tmp_path / "model"))


@pytest.fixture
def settings(pair, folder):
    return replace(pair, target=str(folder), kernels="portable", max_new_tokens=20)


@pytest.mark.parametrize(
    ("key", "kernels"),
    [
        ("suppress_tokens", "portable"),
        ("suppress_tokens", "stock"),
        ("bad_words_ids", "portable"),
        ("sequence_bias", "portable"),
    ],
)
def test_banned_tokens_never_come_out(engine, pair, folder, settings, key, kernels):
    banned = sorted(
        set(tiny.plain_generate(replace(pair, max_new_tokens=4), list(map(tiny.LETTERS.index, pair.prompt)))) - {0}
    )
    lists = {"bad_words_ids": [[each] for each in banned], "sequence_bias": [[[each], -50.0] for each in banned]}
    edit(folder / "generation_config.json", **{key: lists.get(key, banned)})
    trace = tiny.run_exactly(engine, replace(settings, kernels=kernels))
    sampled = tiny.run(engine, replace(settings, kernels=kernels, temperature=2.0))
    assert not set(banned) & {*trace.tokens, *sampled.tokens}
    assert trace.header.target.notes == ()


def test_older_checkpoints_ban_tokens_in_config_json(folder):
    (folder / "generation_config.json").unlink()
    edit(folder / "config.json", suppress_tokens=[3, 9999])
    assert load(folder).new_cache(0).prefill([1])[0][0].isinf().nonzero().tolist() == [[3]]


def test_what_is_not_applied_is_named(folder):
    neutral = {"num_beams": 1, "min_length": 0, "begin_suppress_tokens": [], "top_p": 0.9}
    edit(folder / "generation_config.json", **neutral)
    assert load(folder).info.notes == ()
    edit(folder / "generation_config.json", no_repeat_ngram_size=2, bad_words_ids=[[1, 2]], do_sample=True)
    assert load(folder).info.notes == (
        "Ignored in generation_config.json: no_repeat_ngram_size, bad_words_ids of several tokens.",
        "Only the run's own sampling settings apply, not those in generation_config.json "
        "(do_sample = true, top_p = 0.9).",
    )


@pytest.mark.parametrize("text", ["{", "[]", '{"suppress_tokens": "a"}'])
def test_a_damaged_generation_config_is_named(folder, text):
    (folder / "generation_config.json").write_text(text)
    assert "generation_config.json is damaged" in load(folder, "stock").info.notes[0]


def test_the_tokenizers_end_token_ends_a_run_too(folder):
    edit(folder / "config.json", eos_token_id=0)
    edit(folder / "tokenizer_config.json", eos_token="<end>")
    assert load(folder).end_tokens == {0, tiny.END}
    edit(folder / "generation_config.json", eos_token_id=[1, 2])
    assert load(folder).end_tokens == {1, 2, tiny.END}


@pytest.mark.parametrize(
    ("scaling", "context"),
    [
        ({"rope_type": "yarn", "factor": 4.0}, 256),
        ({"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32}, 128),
        ({"type": "linear", "factor": 2.0}, 128),
    ],
)
def test_rope_scaling_added_by_hand_lengthens_the_context(engine, folder, settings, scaling, context):
    edit(folder / "config.json", max_position_embeddings=64, rope_scaling=scaling)
    trace = tiny.run_exactly(engine, replace(settings, prompt="abcde" * 20, max_new_tokens=6))
    assert (engine.models.target.context, len(trace.tokens)) == (context, 6)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_by_a_windows_editor_loads(folder, encoding):
    for name in ("config.json", "generation_config.json"):
        (folder / name).write_text((folder / name).read_text("utf-8"), encoding)
    assert (load(folder, "stock").context, load(folder).info.notes) == (256, ())


@pytest.mark.parametrize(
    "fields",
    [
        {"attn_implementation": "someone/kernel"},
        {"attn_implementation": {"": "flash_attention_2"}},
        {"experts_implementation": "sonicmoe"},
    ],
)
def test_a_config_cannot_ask_for_a_kernel_from_the_hub(folder, monkeypatch, fields):
    for name in ("get_kernel", "get_kernel_hub"):
        monkeypatch.setattr(f"transformers.integrations.hub_kernels.{name}", lambda *_, **__: pytest.fail("fetched"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    edit(folder / "config.json", **fields)
    model = load(folder, "stock")
    assert model.network.model.config._attn_implementation == "sdpa"
    assert next(iter(fields)) in model.info.notes[0]


def test_built_in_attention_is_honoured(folder):
    edit(folder / "config.json", attn_implementation="eager")
    assert load(folder, "stock").network.model.config._attn_implementation == "eager"


@pytest.fixture(scope="module")
def mistral3(tmp_path_factory):
    torch.manual_seed(0)
    vision = {"model_type": "pixtral", "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    config = AutoConfig.for_model(
        "mistral3",
        text_config=tiny.SIZES | {"model_type": "mistral", "sliding_window": None},
        vision_config=vision | {"num_attention_heads": 1, "image_size": 28, "patch_size": 14},
        tie_word_embeddings=False,
    )
    model = tiny.randomize(transformers.Mistral3ForConditionalGeneration(config)).eval()
    return model, Path(tiny.save(model, tmp_path_factory.mktemp("mistral3")))


def test_the_text_model_of_mistral3_runs(engine, settings, mistral3):
    model, folder = mistral3
    trace = tiny.run(engine, replace(settings, target=str(folder), draft_model=str(folder), branches=2))
    prompt = torch.tensor([trace.header.prompt_ids])
    assert trace.tokens == model.generate(prompt, max_new_tokens=20, do_sample=False)[0, -20:].tolist()


def test_a_nested_config_takes_its_dtype_end_tokens_and_template_from_the_top(mistral3, tmp_path, monkeypatch):
    folder = Path(shutil.copytree(mistral3[1], tmp_path / "model"))
    text = json.loads((folder / "config.json").read_text("utf-8"))["text_config"] | {"dtype": None, "eos_token_id": 1}
    edit(folder / "config.json", dtype="bfloat16", eos_token_id=[1, 2], text_config=text)
    (folder / "generation_config.json").unlink()
    (folder / "chat_template.jinja").unlink()
    (folder / "chat_template.json").write_text(json.dumps({"chat_template": "c{{ messages[0].content }}"}))
    choose_dtype = loading.choose_dtype
    monkeypatch.setattr(loading, "choose_dtype", lambda device, config: choose_dtype(torch.device("cuda"), config))
    monkeypatch.setattr(loading, "choose_kernels", lambda _, device, dtype, *rest: stock_packer(device, dtype))
    model = load(folder, "stock")
    assert (model.dtype, model.end_tokens) == (torch.bfloat16, {1, 2})
    assert model.vocabulary.encode_prompt(Settings(prompt="a")).ids == [2, 0]


def stock_packer(device, dtype):
    return Packer([stock_kernel(device, dtype)], device, dtype)


def test_a_sentencepiece_model_alone_is_a_tokenizer(folder):
    trained = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the quick brown fox"]),
        model_writer=trained,
        model_type="bpe",
        vocab_size=30,
        normalization_rule_name="identity",  # on Windows it finds its other rules only under an ASCII path
        minloglevel=2,
    )
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer.model").write_bytes(trained.getvalue())
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "LlamaTokenizer"}')
    expected = sentencepiece.SentencePieceProcessor(model_proto=trained.getvalue()).encode("the brown fox")
    assert load(folder).vocabulary.encode("the brown fox") == expected


def test_an_mtp_head_may_store_one_tensor_an_expert(engine, settings, tmp_path):
    experts = tiny.EXPERTS | {"num_experts": 12, "shared_expert_intermediate_size": 32}
    model = tiny.random_model("qwen3_5_moe_text", **tiny.QWEN3_5, **experts)
    head = {f"mtp.layers.0.{name}": tensor.flip(-1) for name, tensor in model.model.layers[1].state_dict().items()}
    head |= {f"mtp.{name}.weight": torch.zeros(32) for name in ("pre_fc_norm_embedding", "pre_fc_norm_hidden", "norm")}
    head["mtp.fc.weight"] = torch.randn(32, 64) / 6
    separate, prefix = dict(head), "mtp.layers.0.mlp.experts"
    gates, ups = separate.pop(f"{prefix}.gate_up_proj").chunk(2, dim=1)
    for name, matrices in {"gate": gates, "up": ups, "down": separate.pop(f"{prefix}.down_proj")}.items():
        separate |= {f"{prefix}.{index}.{name}_proj.weight": matrix for index, matrix in enumerate(matrices)}

    def guesses(name, tensors):
        path = Path(tiny.save(model, tmp_path / name), "model.safetensors")
        stored = {name: tensor.clone() for name, tensor in (safetensors.torch.load_file(path) | tensors).items()}
        safetensors.torch.save_file(stored, path, {"format": "pt"})
        trace = tiny.run(engine, replace(settings, target=str(path.parent), drafter="mtp", k=2, max_new_tokens=6))
        return [(guess.token, guess.q) for round_ in trace.rounds for guess in round_.guesses]

    assert guesses("separate", separate) == guesses("stacked", head) != []
