"""GGUF files on the compiled kernels. Nothing here needs llama.cpp or a child process."""

import pickle
from pathlib import Path
from types import SimpleNamespace

import gguf
import psutil
import pytest
import torch
from huggingface_hub import HfApi
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from draftscope.app.engine.branch import as_made, branch_settings
from draftscope.app.engine.engine import Engine
from draftscope.app.engine.plan import resolve
from draftscope.app.engine.prerequisites import missing_software
from draftscope.app.errors import BadInputError, Cancelled, DraftscopeError
from draftscope.app.experiments.registry import EXPERIMENTS
from draftscope.app.experiments.request import ExperimentRequest
from draftscope.app.models.gguf import header
from draftscope.app.models.gguf.header import UnsupportedError
from draftscope.app.models.gguf.opening import open_local
from draftscope.app.models.gguf.tensors import BLOCK_SIZES, TYPE_NAMES
from draftscope.app.models.llamacpp import install
from draftscope.app.models.pytorch.gguf.architecture import read_architecture
from draftscope.app.models.pytorch.layers.compiled_stack import CompiledStack
from draftscope.app.models.registry import BACKENDS
from draftscope.app.progress import Downloads, Monitor
from draftscope.app.settings.presets import preset_fitting, preset_named
from draftscope.app.settings.prompts import Prompt
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.events import Chat
from tests import tiny, tiny_gguf
from tests.hub import local_hub
from tests.tiny import run

IDS = list(range(40))


@pytest.fixture(autouse=True)
def no_llama_cpp(monkeypatch):
    monkeypatch.setattr(install, "_installed_version", lambda: None)
    monkeypatch.setattr(install, "_has_compiler", lambda: False)


@pytest.fixture(scope="module")
def engine():
    return Engine()


@pytest.fixture(scope="module")
def llama():
    return tiny_gguf.endless_model()


@pytest.fixture(scope="module")
def small(llama, tmp_path_factory):
    return tiny_gguf.write_pair(llama, tmp_path_factory.mktemp("small"))


@pytest.fixture(scope="module")
def four_bits(tmp_path_factory):
    """Settings for a target in Q4_K_M with a draft in Q8_0, and the target in float32."""
    folder = tmp_path_factory.mktemp("four-bits")
    model = tiny_gguf.endless_model(**tiny_gguf.WIDE, num_key_value_heads=2)
    file_type = {"general.file_type": int(gguf.LlamaFileType.MOSTLY_Q4_K_M)}
    target = tiny_gguf.write(model, folder / "target.gguf", types=tiny_gguf.in_four_bits, fields=file_type)
    tiny_gguf.read_into(model, target)
    file_type = {"general.file_type": int(gguf.LlamaFileType.MOSTLY_Q8_0)}
    draft = tiny_gguf.write(
        tiny.perturbed(model, 0.04), folder / "draft.gguf", types=lambda name: "Q8_0", fields=file_type
    )
    return Settings(target=target, draft_model=draft, prompt=tiny.PROMPT, max_new_tokens=40, device="cpu"), model


def load(name):
    return tiny.load_target(Engine(), Settings(target=str(name), device="cpu"))


def logits_of(model):
    return model.new_cache(0).forward(IDS, range(-1, len(IDS) - 1))[0]


@torch.no_grad()
def reference(model):
    return model(torch.tensor([IDS])).logits[0]


@pytest.mark.parametrize("case", tiny_gguf.FAMILIES)
def test_each_family_gives_the_logits_of_its_original(tmp_path, case):
    path, original = tiny_gguf.write_family(case, tmp_path)
    model = load(path)
    assert isinstance(model.network._stack, CompiledStack)
    assert torch.allclose(logits_of(model), reference(original), atol=1e-4)
    assert (model.info.kernel, model.info.layers) == ("compiled F32", 2)
    assert not model.has_cheap_rows


def test_16_bit_weights_keep_their_values_and_a_bias_may_stand_alone(tmp_path):
    model = tiny.random_model("qwen2")
    for layer in model.model.layers:
        layer.self_attn.q_proj.bias = None
    path = tiny_gguf.write(model, tmp_path / "half.gguf", types=lambda name: "BF16" if "ffn" in name else "F16")
    assert torch.allclose(logits_of(load(path)), reference(tiny_gguf.read_into(model, path)), atol=1e-4)


def test_quantized_weights_give_their_logits_within_the_rounding_of_the_inputs(engine, four_bits, tmp_path):
    qwen = tiny.random_model("qwen3", **tiny_gguf.WIDE, tie_word_embeddings=True)  # whose rows are reordered
    path = tiny_gguf.write(qwen, tmp_path / "qwen.gguf", types=tiny_gguf.in_four_bits)
    for name, original in ((four_bits[0].target, four_bits[1]), (path, tiny_gguf.read_into(qwen, path))):
        model = load(name)
        expected = reference(original)
        assert isinstance(model.network._stack, CompiledStack)
        assert (logits_of(model) - expected).std() < 0.05 * expected.std()


def test_a_wide_pass_and_a_batch_have_the_bits_of_single_passes(engine, four_bits):
    model = tiny.load_target(engine, four_bits[0])
    cache = model.new_cache(0)
    single = torch.cat([cache.prefill([token])[0] for token in IDS])
    assert torch.equal(logits_of(model), single)
    batch = model.new_batch(3, rollback=4)
    batch.prefill(IDS[:-4])
    assert torch.equal(batch.forward(IDS[-4:], range(-1, 3))[0], single[-4:])


def test_speculation_on_a_quantized_file_gives_the_plain_output(engine, four_bits):
    chosen = replace(four_bits[0], repetition_penalty=1.5)
    plain = run(engine, replace(chosen, drafter="none"))
    assert len(set(plain.tokens)) > 10
    rounds = []
    for options in ({"k": 1}, {"k": 4}, {"k": 12}, {"branches": 3}, {"drafter": "blind"}):
        trace = run(engine, replace(chosen, **options))
        assert trace.tokens == plain.tokens
        rounds += trace.rounds
    assert {len(each.path) for each in rounds} >= {0, 1, 2, 3, 4}
    assert tiny.load(engine, chosen).weights.has_cheap_rows

    first = run(engine, replace(chosen, kernels="stock", draft_int8=True), chat=Chat("a", 1))
    assert (first.header.target.kernel, first.header.drafter.kernel) == ("compiled Q4_K_M", "compiled Q8_0")
    assert {"The kernels `stock` don't apply to a GGUF file.", "A GGUF draft model isn't quantized further."} <= {
        *first.header.notes
    }
    reply = replace(first.header.settings, prompt=tiny.PROMPT + first.text + "more")
    second = run(engine, reply, chat=Chat("a", 2))
    assert second.prefill.reused >= len(tiny.PROMPT)
    assert second.tokens == run(engine, replace(reply, drafter="none")).tokens


@pytest.mark.parametrize("accept_all", [False, True])
def test_the_lab_s_sampling_test(engine, four_bits, accept_all):
    chosen = replace(four_bits[0], branches=2)
    request = ExperimentRequest(chosen, [Prompt(tiny.PROMPT)], samples=100, accept_all=accept_all)
    *_, result = EXPERIMENTS["lossless"].run(engine, request, Monitor())
    assert result.figures["passed"] != accept_all


def test_a_gguf_file_drafts_for_a_safetensors_target(small, llama, tmp_path):
    trace = tiny.run_exactly(Engine(), replace(small, target=tiny.save(llama, tmp_path), kernels="portable"))
    assert trace.header.drafter.kernel == "compiled F32"
    assert trace.totals[-1].accepted > 10


def test_an_ollama_model_has_its_template_and_its_stops(llama, tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path))
    weights = Path(tiny_gguf.write(llama, tmp_path / "weights.gguf", letters=[*tiny.LETTERS[:-1], "<|stop|>"]))
    layers = {"model": weights, "template": "A{{ .Prompt }}B", "params": {"stop": ["<|stop|>"]}}
    model = load(tiny_gguf.write_ollama(tmp_path, "tiny:1b", **layers))
    assert (model.encode_prompt(Settings(prompt="a")).ids, model.end_tokens) == ([26, 0, 27], {62, tiny.END})
    assert pickle.loads(pickle.dumps(model.vocabulary.tokenizer)).encode("abc") == [0, 1, 2]  # for a custom drafter

    tiny_gguf.write_lora(llama, tmp_path / "lora.gguf")
    adapted = tiny_gguf.write_ollama(tmp_path, "tiny:adapted", model=weights, adapter=tmp_path / "lora.gguf")
    assert "LoRA" in BACKENDS["draftscope"].unsupported_reason(adapted)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"drafter": "mtp"}, "has no MTP layers"),
        ({"drafter": "mtp", "mtp_head": "folder"}, "needs its safetensors target"),
        ({"drafter": "eagle3", "draft_model": ""}, "can't give an EAGLE-3 .* safetensors release"),
    ],
)
def test_heads_are_refused(engine, small, values, message):
    with pytest.raises(BadInputError, match=message):
        run(engine, replace(small, **values))


def test_stop_and_too_little_memory_end_a_load(small, monkeypatch):
    monitor = Monitor(
        lambda progress: progress.fraction == 0 and "Loading" in progress.activity and monitor.cancelled.set()
    )
    with pytest.raises(Cancelled):
        tiny.load_target(Engine(), small, monitor)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1000, total=10**10))
    with pytest.raises(DraftscopeError, match="smaller quantization"):
        load(small.target)


def test_a_loaded_model_has_no_hold_on_its_file(llama, tmp_path):
    path = Path(tiny_gguf.write(llama, tmp_path / "model.gguf"))
    model = load(path)
    path.write_bytes(b"")
    assert torch.allclose(logits_of(model), reference(llama), atol=1e-4)


# Damage


def test_the_types_are_those_of_the_library():
    assert {(each.value, each.name) for each in gguf.GGMLQuantizationType} <= set(TYPE_NAMES.items())
    assert {name: gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[name]] for name in BLOCK_SIZES} == BLOCK_SIZES


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"extras": {"blk.1.ffn_down.weight": torch.zeros(32, 32)}}, r"ffn_down.weight` has the size \[32, 32\]"),
        ({"extras": {"blk.0.attn_q.bias": torch.zeros(16)}}, "attn_q.bias` has the size"),
        ({"extras": {"token_embd.weight": torch.zeros(32, 32)}}, "token_embd.weight` has the size"),
        ({"fields": {"llama.block_count": 3}}, "lacks the tensor `blk.2"),
        ({"fields": {"llama.block_count": 2**30}}, "numbers of layers"),
        ({"fields": {"llama.attention.head_count": 0}}, "head_count` is missing or out of range"),
        ({"fields": {"llama.rope.freq_base": float("nan")}}, "freq_base` is missing or out of range"),
    ],
)
def test_a_file_that_contradicts_itself_is_refused(llama, tmp_path, written, message):
    with pytest.raises(BadInputError, match=f"bad.gguf is damaged: .*{message}"):
        load(tiny_gguf.write(llama, tmp_path / "bad.gguf", **written))


def test_a_cut_file_and_weights_that_are_no_numbers_are_refused(small, llama, tmp_path):
    (tmp_path / "cut.gguf").write_bytes(Path(small.target).read_bytes()[:-1])
    with pytest.raises(BadInputError, match="cut short"):
        load(tmp_path / "cut.gguf")
    broken = {"blk.0.ffn_norm.weight": torch.full((32,), torch.nan)}
    path = tiny_gguf.write(llama, tmp_path / "nan.gguf", extras=broken, types=lambda name: "Q8_0")
    with pytest.raises(DraftscopeError, match="aren't numbers"):
        run(Engine(), replace(small, target=path, drafter="none"))


@settings(max_examples=80)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 255)), min_size=1, max_size=2), st.sampled_from([0, 0, 7]))
def test_a_damaged_file_is_refused_or_has_every_tensor_whole(small, tmp_path_factory, changes, cut):
    whole = open_local(small.target).files
    data = bytearray(Path(small.target).read_bytes())
    for place, byte in changes:
        data[int(place * whole.header.data.start)] = byte
    path = tmp_path_factory.getbasetemp() / "damaged.gguf"
    path.write_bytes(data[: len(data) - cut])
    header._read.cache_clear()
    try:
        model = open_local(str(path))
        read_architecture(model)
    except (BadInputError, UnsupportedError):
        return
    assert not cut
    assert model.files.shapes == whole.shapes
    assert all(tensor.start + tensor.bytes <= len(data) for tensor in model.files.tensors.values())


# The choice of back end


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ({"architecture": "granite"}, "its family, `granite`"),
        ({"types": lambda name: "Q4_1"}, "the type Q4_1"),
        ({"fields": {"llama.expert_count": 8}}, "mixture of experts"),
        ({"fields": {"llama.attention.sliding_window": 8}}, "sliding window"),
        ({"fields": {"llama.nextn_predict_layers": 1}}, "MTP layers"),
        ({"fields": {"llama.rope.scaling.type": "yarn"}}, "RoPE scaling `yarn`"),
        ({"fields": {"llama.rope.scaling.attn_factor": 1.2}}, "the key `llama.rope.scaling.attn_factor`"),
        ({"fields": {"llama.attention.clamp_kqv": 8.0}}, "the key `llama.attention.clamp_kqv`"),
        ({"fields": {"prism.hadamard.version": 1}}, "the key `prism.hadamard.version`"),
        ({"fields": {"llama.rope.dimension_count": 8}}, "only a part of each head"),
        ({"fields": {"llama.attention.value_length": 32}}, "keys and values differ"),
        ({"fields": {"llama.feed_forward_length": [64, 64]}}, "each have their own"),
        ({"fields": {"tokenizer.ggml.model": "rwkv"}}, "its tokenizer"),
        ({"extras": {"blk.0.attn_q.scale": torch.ones(1)}}, "the tensor `blk.0.attn_q.scale`"),
        ({"types": lambda name: "Q8_0" if "attn_v" in name else "F32"}, "48 rows"),
        ({"model": {"head_dim": 8}}, "head size, 8"),
        ({"model": {"hidden_size": 48}}, "48 rows"),
    ],
)
def test_what_the_kernels_can_t_match_goes_to_llama_cpp_with_the_reason(llama, small, tmp_path, written, reason):
    written = dict(written)
    model = tiny.random_model(**written.pop("model")) if "model" in written else llama
    path = tiny_gguf.write(model, tmp_path / "other.gguf", **written)
    assert reason in BACKENDS["draftscope"].unsupported_reason(path)
    for choice in ("auto", "draftscope"):
        plan = resolve(replace(small, target=path, backend=choice), Monitor())
        assert [each.backend for each in plan.models] == ["llama.cpp", "draftscope"]
        assert reason in missing_software(plan).problem()
    with pytest.raises(BadInputError, match=rf"^other.gguf needs the back end llama.cpp, because .*{reason}.*\[gguf\]"):
        run(Engine(), replace(small, draft_model=path))


def test_auto_goes_by_what_is_installed_and_a_gpu_means_llama_cpp(small, monkeypatch):
    def backends(**values):
        return {model.backend for model in resolve(replace(small, **values), Monitor()).models}

    assert (backends(), backends(backend="llama.cpp")) == ({"draftscope"}, {"llama.cpp"})
    assert backends(backend="draftscope", device="cuda") == backends(device="mps") == {"llama.cpp"}
    assert resolve(small, Monitor()).backend.kernels == ()
    monkeypatch.setattr(install, "_installed_version", lambda: install.VERSION)
    assert (backends(), backends(backend="draftscope")) == ({"llama.cpp"}, {"draftscope"})


def test_a_branch_stays_on_the_back_end_that_its_run_was_made_on(engine, small):
    ours = run(engine, replace(small, max_new_tokens=2)).header
    theirs = replace(ours, target=replace(ours.target, kernel="llama.cpp F32"))
    assert branch_settings(as_made(ours), replace(small, backend="llama.cpp")).backend == "draftscope"
    assert branch_settings(as_made(theirs), replace(small, backend="draftscope")).backend == "llama.cpp"
    assert as_made(replace(ours, settings=replace(small, target="owner/model"))).backend == "auto"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    served = tmp_path / "served"
    served.mkdir()
    monkeypatch.setattr(HfApi, "list_repo_files", lambda self, repo: [each.name for each in served.iterdir()])
    with local_hub(served, tmp_path / "cache", monkeypatch) as running:
        yield running


def test_the_four_bit_preset_downloads_and_runs(hub, four_bits):
    file = hub.folder / "smollm2-q4_k_m.gguf"  # in both repositories
    file.write_bytes(Path(four_bits[0].target).read_bytes())
    chosen = replace(preset_named("four-bit").settings, prompt=tiny.PROMPT, max_new_tokens=8, k=3, branches=1)
    assert resolve(chosen, Monitor(downloads=Downloads.NONE)).backend.name == "draftscope"
    assert not hub.requests
    assert sum(tiny.missing_downloads(chosen).values()) == 2 * file.stat().st_size
    made = run(Engine(), chosen).header
    assert (made.target.kernel, made.drafter.kernel) == ("compiled Q4_K_M", "compiled Q4_K_M")
    assert "four-bit" not in {preset_fitting(gigabytes * 10**9).name for gigabytes in (2, 3, 5, 64)}


def test_a_file_on_the_hub_is_judged_by_its_header_before_it_is_downloaded(hub, llama, small, tmp_path):
    tiny_gguf.write(llama, hub.folder / "tiny-Q4_1.gguf", types=lambda name: "Q4_1")
    tiny_gguf.write(llama, hub.folder / "tiny-F32.gguf", fields={"llama.block_count": 3})
    for quantization, message in (("Q4_1", "the type Q4_1"), ("F32", "is damaged")):
        with pytest.raises(BadInputError, match=message):
            run(Engine(), replace(small, target=f"owner/tiny:{quantization}"))
    assert not list((tmp_path / "cache").rglob("blobs/*"))
