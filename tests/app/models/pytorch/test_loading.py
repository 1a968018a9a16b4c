import json
import shutil
import time
from pathlib import Path

import pytest
import torch
from msgspec.structs import replace
from tokenizers import Tokenizer, decoders, models, normalizers
from transformers import AutoConfig, PreTrainedTokenizerFast

from draftscope.app.decoding.model import ModelSpec
from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.models.hub.finding import cached_models
from draftscope.app.models.hub.tokenizer import HubVocabulary
from draftscope.app.models.pytorch import loading
from draftscope.app.models.pytorch.loading import load_model
from draftscope.app.models.pytorch.networks.lean import LeanNetwork
from draftscope.app.progress import Monitor
from tests import tiny
from tests.hub import local_hub


def load(name, monitor=None):
    return load_model(ModelSpec(str(name), "cpu"), monitor or Monitor())


@pytest.fixture
def hub(pair, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)  # the client waits between its retries
    with local_hub(pair.target, tmp_path / "hub", monkeypatch) as server:
        yield server


def test_a_download_reports_progress_and_is_then_used_without_the_network(hub):
    seen = []
    load("someone/tiny", Monitor(seen.append))
    assert any("Downloading someone/tiny: " in each.message and each.fraction == 1 for each in seen)
    hub.requests.clear()
    assert load("someone/tiny").network.vocabulary_size == 64
    assert hub.requests == []
    assert [model.name for model in cached_models()] == ["someone/tiny"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nobody/mistyped", "neither a folder nor a public model.*spelling"),
        ("nobody/Model-GGUF", "GGUF"),
        ("gated/model", "is gated.*hf auth login"),
        ("broken/model", "broke off at model.safetensors"),
        ("no such/thing here", "neither a folder nor a hub name"),
    ],
)
def test_each_fault_of_the_hub_has_its_own_message(hub, name, message):
    with pytest.raises(DraftscopeError, match=message):
        load(name)


def test_no_network_is_named(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(DraftscopeError, match="hub can't be reached"):
        load("someone/tiny")


def test_an_unreachable_hub_comes_with_its_cause(hub, monkeypatch):
    def refuse(*arguments, **named):
        raise OSError("certificate verify failed")

    monkeypatch.setattr("draftscope.app.models.hub.download.get_hf_file_metadata", refuse)
    with pytest.raises(DraftscopeError, match=r"can't be reached \(certificate verify failed\)"):
        load("someone/tiny")


def rewrite_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text("utf-8")) | changes))


def swap_weights_for(name):
    return lambda folder: (folder / "model.safetensors").rename(folder / name)


def as_adapter(weights):
    def change(folder):
        swap_weights_for(weights)(folder)
        (folder / "adapter_config.json").write_text('{"base_model_name_or_path": "someone/base"}')

    return change


def with_remote_code(folder):
    (folder / "evil.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    rewrite_config(
        folder, model_type="evil", auto_map={"AutoConfig": "evil.Config", "AutoModelForCausalLM": "evil.Model"}
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (swap_weights_for("notes.txt"), "has no weights"),
        (swap_weights_for("pytorch_model.bin"), "only pickled weights"),
        (swap_weights_for("model.gguf"), "GGUF"),
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: (folder / "config.json").write_text("{"), "Can't read the config.json"),
        (lambda folder: [path.unlink() for path in folder.glob("tokenizer*")], "no tokenizer files"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "no tokenizer files"),
        (lambda folder: (folder / "tokenizer.json").rename(folder / "tokenizer.model"), "SentencePiece model"),
        (as_adapter("adapter_model.safetensors"), "is an adapter.*Merge it into someone/base"),
        (as_adapter("adapter_model.bin"), "is an adapter"),
        (swap_weights_for("consolidated.safetensors"), "has consolidated.safetensors, but neither"),
        (lambda folder: (folder / "model.safetensors").write_text("version https://git-lfs.github.com"), "git lfs"),
        (lambda folder: rewrite_config(folder, model_type="gemma4_assistant"), "is an assistant"),
        (lambda folder: rewrite_config(folder, architectures=["LlamaForCausalLMEagle3"]), "is an EAGLE-3 head"),
        (lambda folder: rewrite_config(folder, architectures=["MedusaModel"]), r"drafter head \(Medusa"),
        (lambda folder: rewrite_config(folder, is_causal=False), "is_causal: false"),
        (lambda folder: rewrite_config(folder, use_bidirectional_attention=True), "attends to later tokens"),
        (lambda folder: rewrite_config(folder, transformers_weights="adapter_model.bin"), "transformers_weights"),
        (lambda folder: rewrite_config(folder, sliding_window=8, num_key_value_heads=2), "don't match its config"),
        (
            lambda folder: (folder / "model.safetensors").write_bytes(
                (folder / "model.safetensors").read_bytes()[:-99]
            ),
            "cut short",
        ),
        (lambda folder: AutoConfig.for_model("bert").save_pretrained(folder), r"an encoder \(bert\)"),
        (lambda folder: AutoConfig.for_model("t5").save_pretrained(folder), "an encoder-decoder"),
        (lambda folder: rewrite_config(folder, num_hidden_layers=3), "lack the tensor"),
        (lambda folder: rewrite_config(folder, num_key_value_heads=2), "don't match its config.json"),
        (lambda folder: rewrite_config(folder, quantization_config={"quant_method": "awq"}), "quantized"),
        (with_remote_code, "never runs"),
    ],
)
def test_each_fault_of_a_folder_has_its_own_message(pair, tmp_path, damage, message):
    folder = Path(shutil.copytree(pair.target, tmp_path / "model"))
    damage(folder)
    with pytest.raises(BadInputError, match=message):
        load(folder)
    assert not (folder / "ran").exists()


def test_a_model_too_large_is_refused_with_the_numbers_and_a_preset(pair, monkeypatch):
    monkeypatch.setattr("draftscope.app.models.pytorch.loading.free_memory", lambda device: 2.5e9)
    monkeypatch.setattr("draftscope.app.models.pytorch.checkpoint.Checkpoint.parameters", 2e9)
    with pytest.raises(
        DraftscopeError, match=r"needs about 8\.0 GB of memory, and 2\.5 GB is free. The preset `light` fits"
    ):
        load_model(ModelSpec(pair.target, "cpu", "portable"), Monitor())


def test_sharded_weights_load(engine, pair, tmp_path):
    tiny.random_model().save_pretrained(tmp_path, max_shard_size="20KB")
    tiny.letter_tokenizer().save_pretrained(tmp_path)
    assert len(list(tmp_path.glob("*.safetensors"))) > 2
    tiny.run_exactly(engine, replace(pair, target=str(tmp_path)))


def test_broken_weights_give_an_error_and_no_tokens(engine, pair, tmp_path):
    model = tiny.random_model()
    model.model.layers[0].self_attn.k_proj.weight.data[0, 0] = torch.nan
    with pytest.raises(DraftscopeError, match="NaN"):
        tiny.run(engine, replace(pair, target=tiny.save(model, tmp_path)))


def test_sentencepiece_tokens_join_to_the_whole_text(tmp_path):
    words = [*(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "b", "▁a", "▁b"]
    tokenizer = Tokenizer(
        models.BPE({word: index for index, word in enumerate(words)}, [("▁", "a"), ("▁", "b")], byte_fallback=True)
    )
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    )
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(tmp_path)
    vocabulary, text = HubVocabulary("pieces", tmp_path), "a b  a\n😀 b"
    assert b"".join(map(vocabulary.piece, vocabulary.encode(text))).decode() == text


def test_a_probes_countdown_does_not_outlast_it(pair, monkeypatch):
    messages, choose, build = [], loading.choose_kernels, LeanNetwork.__init__

    def probe(*arguments):
        messages.append("about 1 s left")
        return choose(*arguments)

    def start_building(*arguments):
        assert messages[-1] == f"Loading {pair.target}"
        build(*arguments)

    monkeypatch.setattr(loading, "choose_kernels", probe)
    monkeypatch.setattr(LeanNetwork, "__init__", start_building)
    load(pair.target, Monitor(lambda progress: messages.append(progress.message)))
    assert "about 1 s left" in messages
