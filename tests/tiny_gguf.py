"""The models of `tiny`, written as GGUF files in the layouts that llama.cpp's converter gives their families."""

import copy
import hashlib
import json
from pathlib import Path

import gguf
import numpy as np
import torch

from draftscope.app.settings.schema import Settings
from tests import tiny

TEMPLATE = (
    "{% for message in messages %}{{ message.role[0] | upper }}{{ message.content }}{% endfor %}A"
    "{% if enable_thinking is defined %}{{ 1 if enable_thinking else 0 }}{% endif %}"
)
MAMBA = {"state_size": 8, "time_step_rank": 4, "intermediate_size": "default", "tie_word_embeddings": False}
GEMMA = {"sliding_window": 8, "query_pre_attn_scalar": 16, "tie_word_embeddings": True}

WIDE = {"hidden_size": 256, "intermediate_size": 256, "head_dim": 64, "num_attention_heads": 4}  # for K types
_LLAMA3_ROPE = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 32}
_LINEAR_ROPE = {"rope_parameters": {"rope_type": "linear", "rope_theta": 500.0, "factor": 4.0}}
# Those of the back end `draftscope`, each with its model type, its config and how it is written.
FAMILIES = {
    "biases, tied": ("llama", {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True}, {}),
    "llama 3": ("llama", {"rope_parameters": {"rope_type": "llama3", "rope_theta": 1e4, **_LLAMA3_ROPE}}, {}),
    "linear scaling": ("llama", _LINEAR_ROPE, {"fields": {"llama.rope.scaling.factor": 4.0}}),
    "no scaling": ("llama", {}, {"fields": {"llama.rope.scaling.factor": 4.0, "llama.rope.scaling.type": "none"}}),
    "mistral3, split": ("mistral", {"sliding_window": None}, {"architecture": "mistral3", "split_max_tensors": 8}),
    "qwen2": ("qwen2", {}, {}),
    "qwen3": ("qwen3", {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 32}, {}),
}

_ARCHITECTURES = {"mistral": "llama", "qwen3_5_text": "qwen35"}  # the others keep their names
# Where a block's 16-bit scales are, and what they must be for random bytes to give weights around 0 with a spread of 1.
_K_SCALES = {"Q4_K": (0, [1 / 250, 7.5 / 250]), "Q6_K": (208, [1 / 1370])}
_MTP_NAMES = {
    "mtp.fc.weight": "eh_proj",
    "mtp.pre_fc_norm_embedding.weight": "enorm",
    "mtp.pre_fc_norm_hidden.weight": "hnorm",
    "mtp.norm.weight": "shared_head_norm",
}


def _describe(writer, config, architecture, mtp):
    writer.add_block_count(config.num_hidden_layers + mtp)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_layer_norm_rms_eps(getattr(config, "rms_norm_eps", 1e-5))
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    if architecture == "mamba":
        writer.add_feed_forward_length(0)
        writer.add_head_count(0)
        ssm = (config.conv_kernel, 2 * config.hidden_size, config.state_size, config.time_step_rank)
    else:
        writer.add_feed_forward_length(config.intermediate_size)
        writer.add_head_count(config.num_attention_heads)
        writer.add_head_count_kv(config.num_key_value_heads)
        writer.add_key_length(config.head_dim)
        writer.add_value_length(config.head_dim)
        writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
        writer.add_rope_dimension_count(16 if architecture == "qwen35" else config.head_dim)
    if architecture == "gemma2":
        writer.add_sliding_window(config.sliding_window)
    if architecture == "qwen35":
        heads = config.linear_num_value_heads
        ssm = (config.linear_conv_kernel_dim, heads * config.linear_value_head_dim, config.linear_key_head_dim, heads)
        writer.add_ssm_group_count(config.linear_num_key_heads)
        writer.add_full_attention_interval(2)
        writer.add_rope_dimension_sections([3, 3, 2, 0])
        writer.add_nextn_predict_layers(int(mtp))
    if architecture in ("mamba", "qwen35"):
        for key, value in zip(("conv_kernel", "inner_size", "state_size", "time_step_rank"), ssm, strict=True):
            writer.add_uint32(f"{architecture}.ssm.{key}", value)


def _add_tokenizer(writer, letters, template):
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list([*letters, "<end>"])
    kinds = [gguf.TokenType.CONTROL if each.startswith("<|") else gguf.TokenType.NORMAL for each in letters]
    writer.add_token_types([*kinds, gguf.TokenType.CONTROL])
    writer.add_token_merges(["~ ~"])  # llama.cpp wants at least one
    writer.add_bos_token_id(len(letters))
    writer.add_eos_token_id(len(letters))
    writer.add_add_bos_token(False)
    if template:
        writer.add_chat_template(template)


def _converted(name, tensor, config, architecture):
    if architecture == "llama" and name.split(".")[-2] in ("q_proj", "k_proj"):  # it rotates neighbours
        return tensor.view(-1, 2, config.head_dim // 2, *tensor.shape[1:]).transpose(1, 2).reshape(tensor.shape)
    if name.endswith("A_log"):
        return -tensor.exp()
    if "conv1d.weight" in name:
        return tensor.squeeze()
    offset_norms = architecture in ("qwen35", "gemma2") and "linear_attn" not in name
    return tensor + 1 if offset_norms and "norm" in name else tensor


def _finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _stored(values, kind, random):
    """The `gguf` package can't quantize to a K type, so those get random weights with the same spread."""
    if kind not in _K_SCALES:
        return gguf.quantize(values, gguf.GGMLQuantizationType[kind])
    size = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[kind]][1]
    blocks = random.integers(0, 256, (len(values), values.shape[1] // 256, size), np.uint8)
    start, scales = _K_SCALES[kind]
    blocks[..., start : start + 2 * len(scales)] = (values.std() * np.array(scales)).astype(np.float16).view(np.uint8)
    blocks[~values.any(1)] = 0
    return blocks.reshape(len(values), -1)


def write(
    model,
    path,
    mtp=None,
    letters=tiny.LETTERS,
    template=None,
    architecture=None,
    trunk=True,
    types=lambda name: "F32",
    fields=None,
    extras=None,
    **writer_options,
):
    """`mtp` holds a head's tensors by Qwen3.5's names. `architecture` is what the file then claims to be.

    Without its `trunk`, it is a separate MTP head. `types` gives each matrix's type by its name in the file.
    `fields` are further keys, and `extras` further tensors or other ones in their place.
    """
    config, family = model.config, _ARCHITECTURES.get(model.config.model_type, model.config.model_type)
    writer = gguf.GGUFWriter(path, architecture or family, **writer_options)
    _describe(writer, config, family, bool(mtp))
    _add_tokenizer(writer, letters, template)
    for key, value in (fields or {}).items():
        writer.kv_data[0].pop(key, None)
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    tensors = {name: tensor.detach() for name, tensor in model.named_parameters()}
    tensors = {name: tensor for name, tensor in tensors.items() if trunk or ".layers." not in name}
    extra = config.num_hidden_layers
    tensors |= {name.replace("mtp.layers.0.", f"model.layers.{extra}."): each for name, each in (mtp or {}).items()}
    kind = next(kind for kind, name in gguf.MODEL_ARCH_NAMES.items() if name == family)
    names = gguf.get_tensor_name_map(kind, config.num_hidden_layers + 1)
    converted = {}
    for name, tensor in tensors.items():
        theirs = names.get_name(name.replace("dt_bias", "dt_proj.bias"), try_suffixes=(".weight", ".bias"))
        theirs = theirs or f"blk.{extra}.nextn.{_MTP_NAMES[name]}.weight"
        converted[theirs] = _converted(name, tensor, config, family)
    random = np.random.default_rng(0)
    for name, tensor in (converted | (extras or {})).items():
        stored_as = types(name) if tensor.dim() == 2 else "F32"
        data = _stored(tensor.contiguous().numpy(), stored_as, random)
        writer.add_tensor(name, data, raw_dtype=gguf.GGMLQuantizationType[stored_as])
    _finish(writer)
    return str(path)


@torch.no_grad()
def read_into(model, path):
    """Gives the model the file's weights, as the `gguf` package dequantizes them."""
    config, family = model.config, _ARCHITECTURES.get(model.config.model_type, model.config.model_type)
    stored = {each.name: gguf.dequantize(each.data, each.tensor_type) for each in gguf.GGUFReader(path).tensors}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        places = _converted(name, torch.arange(parameter.numel()).view(parameter.shape), config, family)
        parameter.view(-1)[places] = torch.tensor(stored[names.get_name(name, try_suffixes=(".weight", ".bias"))])
    return model


def in_four_bits(name):
    """Types as in a Q4_K_M file, where the parts of one product differ."""
    return "Q6_K" if name.startswith(("token_embd", "blk.0.attn_v", "blk.1.ffn_down")) else "Q4_K"


def write_family(case, folder):
    """The file and the original for one of `FAMILIES`."""
    kind, options, written = FAMILIES[case]
    model = endless_model(kind, **options)
    if model.config.rope_parameters["rope_type"] == "llama3":
        plain = 1e4 ** -(torch.arange(0, 16, 2) / 16)
        written = written | {"extras": {"rope_freqs.weight": plain / model.model.rotary_emb.inv_freq}}
    write(model, folder / "model.gguf", **written)
    return str(min(folder.glob("model*.gguf"))), model


@torch.no_grad()
def endless_model(kind="llama", **options):
    """It all but never writes the end token, which a GGUF file can't do without."""
    model = tiny.random_model(kind, **options)
    model.get_output_embeddings().weight[tiny.END] = 0
    return model


def write_pair(model, folder, **options):
    target = write(model, folder / "target.gguf", **options)
    draft = write(tiny.perturbed(model), folder / "draft.gguf")
    return Settings(target=target, draft_model=draft, prompt=tiny.PROMPT, max_new_tokens=40, device="cpu")


def write_bare(path, architecture, fields, shapes=None, dtype=torch.float32):
    """A header with these fields, and tensors of zeros."""
    writer = gguf.GGUFWriter(path, architecture)
    for key, value in fields.items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for name, shape in (shapes or {"weight": (4, 8)}).items():
        writer.add_tensor(name, torch.zeros(shape, dtype=dtype).numpy())
    _finish(writer)
    return str(path)


def write_header(path, architecture, fields=None, **tensors):
    """A file whose header is that of a language model with `tiny`'s tokens."""
    tokens = {"tokenizer.ggml.tokens": [*tiny.LETTERS, "<end>"]}
    return write_bare(path, architecture, tokens | (fields or {}), **tensors)


def write_ollama(store, name, config=None, **layers):
    """A model in Ollama's store. Each layer is a file's Path, a text, or a value to store as JSON."""

    def blob(content):
        text = content if isinstance(content, str | Path) else json.dumps(content)
        data = text.read_bytes() if isinstance(text, Path) else text.encode()
        digest = hashlib.sha256(data).hexdigest()
        (store / "blobs").mkdir(parents=True, exist_ok=True)
        (store / "blobs" / f"sha256-{digest}").write_bytes(data)
        return {"digest": f"sha256:{digest}"}

    parts = ["registry.ollama.ai", "library", *name.replace(":", "/").split("/")]
    manifest = store.joinpath("manifests", *parts[: 6 - len(parts)], *parts[2:])
    manifest.parent.mkdir(parents=True, exist_ok=True)
    listed = [{"mediaType": f"application/vnd.ollama.image.{kind}"} | blob(each) for kind, each in layers.items()]
    manifest.write_text(json.dumps({"config": blob(config or {}), "layers": listed}))
    return name


def mtp_tensors(model):
    """An MTP head for a tiny Qwen3.5."""
    head = {f"mtp.layers.0.{name}": tensor.flip(-1) for name, tensor in model.model.layers[1].state_dict().items()}
    norms = ("pre_fc_norm_embedding", "pre_fc_norm_hidden", "norm")
    return (
        head
        | {f"mtp.{name}.weight": torch.randn(32) / 4 for name in norms}
        | {"mtp.fc.weight": torch.randn(32, 64) / 6}
    )


@torch.no_grad()
def write_lora(model, path):
    """A LoRA for a Llama's first feed-forward layer. Gives the model with the LoRA merged into it."""
    merged = copy.deepcopy(model)
    weight = merged.model.layers[0].mlp.down_proj.weight
    seeded = torch.Generator().manual_seed(0)
    down = torch.randn(2, weight.shape[1], generator=seeded)
    up = torch.randn(weight.shape[0], 2, generator=seeded) * weight.std()
    weight += up @ down
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_type("adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_float32("adapter.lora.alpha", 2)
    writer.add_tensor("blk.0.ffn_down.weight.lora_a", down.numpy())
    writer.add_tensor("blk.0.ffn_down.weight.lora_b", up.numpy())
    _finish(writer)
    return merged
