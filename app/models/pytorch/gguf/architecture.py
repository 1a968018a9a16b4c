"""Reads a GGUF header as a model of the lean pass, or says why it is none. Needs no torch.

A key or a tensor is unsupported unless it is listed here, so that nothing which changes the arithmetic is passed over.
"""

import math
from dataclasses import dataclass
from itertools import groupby

from draftscope.app.errors import BadInputError
from draftscope.app.models.gguf.files import ModelFiles
from draftscope.app.models.gguf.header import GgufHeader, UnsupportedError
from draftscope.app.models.gguf.opening import GgufModel
from draftscope.app.models.gguf.tensors import BLOCK_SIZES, StoredTensor

EMBEDDING = "token_embd.weight"
OUTPUT = "output.weight"
ROPE_FACTORS = "rope_freqs.weight"

_LLAMAS = ("llama", "mistral3")
_FAMILIES = (*_LLAMAS, "qwen2", "qwen3")
_APPLIED_KEYS = {
    "block_count",
    "context_length",
    "embedding_length",
    "feed_forward_length",
    "attention.head_count",
    "attention.head_count_kv",
    "attention.key_length",
    "attention.value_length",
    "attention.layer_norm_rms_epsilon",
    "rope.dimension_count",
    "rope.freq_base",
    "rope.scale_linear",
    "rope.scaling.factor",
    "rope.scaling.type",
}
_IDLE_KEYS = {  # llama.cpp computes nothing from these in such a model
    "vocab_size",
    "attention.causal",
    "attention.layer_norm_epsilon",
    "rope.scaling.finetuned",
    "rope.scaling.original_context_length",
}
_OFF_AT_ZERO = {
    "expert_count": "it is a mixture of experts",
    "expert_used_count": "it is a mixture of experts",
    "attention.sliding_window": "it has a sliding window",
    "attention.temperature_scale": "it scales its attention by position",
    "nextn_predict_layers": "it has MTP layers",
    "pooling_type": "it pools its states",
}
_FOREIGN_KEYS = "prism."  # rotations of the weights, which llama.cpp applies in every family
_FUSED = (("attn_q", "attn_k", "attn_v"), ("attn_output",), ("ffn_gate", "ffn_up"), ("ffn_down",))
# What `CompiledStack` takes, on any processor. No other stack gives a wide pass the bits of single ones.
_HEAD_MULTIPLE = 16
_OUTPUT_MULTIPLE = 32

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Architecture:
    family: str
    layers: int
    width: int
    inner: int
    heads: int
    kv_heads: int
    head_size: int
    epsilon: float
    rope_base: float
    rope_stretch: float  # positions are divided by it

    @property
    def pairs_neighbours(self) -> bool:
        """Whether the converter has put a head's rotary partners side by side."""
        return self.family in _LLAMAS


def _damaged(header: GgufHeader, fault: str) -> BadInputError:
    return BadInputError(f"{header.path} is damaged: {fault}. Download or convert it again.")


def _not_applied(what: str) -> UnsupportedError:
    return UnsupportedError(f"{what}, which Draftscope's kernels don't apply")


def _check_keys(header: GgufHeader) -> None:
    prefix = f"{header.architecture}."
    scaling = header.fields.get(f"{prefix}rope.scaling.type", "linear")
    if scaling not in ("none", "linear"):
        raise _not_applied(f"it has the RoPE scaling `{str(scaling)[:40]}`")
    for key, value in header.fields.items():
        own = key.removeprefix(prefix)
        if not key.startswith((prefix, _FOREIGN_KEYS)) or own in _IDLE_KEYS:
            continue
        if own in _OFF_AT_ZERO:
            if value != 0:
                raise UnsupportedError(_OFF_AT_ZERO[own])
        elif own not in _APPLIED_KEYS:
            raise _not_applied(f"it has the key `{key[:60]}`")
        elif header.length(key):
            raise UnsupportedError(f"its layers each have their own `{own}`")


def _read_keys(header: GgufHeader) -> Architecture:
    def count(key: str, default: int | None = None) -> int:
        value = header.fields.get(f"{header.architecture}.{key}", default)
        if not isinstance(value, int) or value < 1:
            raise _damaged(header, f"its `{key}` is missing or out of range")
        return value

    def amount(key: str, default: float | None = None, may_be_zero: bool = True) -> float:
        value = header.fields.get(f"{header.architecture}.{key}", default)
        if not isinstance(value, float) or not 0 <= value < math.inf or not (value or may_be_zero):
            raise _damaged(header, f"its `{key}` is missing or out of range")
        return value

    width = count("embedding_length")
    heads = count("attention.head_count")
    head_size = count("attention.key_length", width // heads)
    if count("attention.value_length", width // heads) != head_size:
        raise UnsupportedError("its keys and values differ in size")
    if count("rope.dimension_count", head_size) != head_size:
        raise UnsupportedError("it rotates only a part of each head")
    stretch = amount("rope.scaling.factor", amount("rope.scale_linear", 0.0))
    is_stretched = stretch and header.text(f"{header.architecture}.rope.scaling.type") != "none"
    return Architecture(
        family=header.architecture,
        layers=count("block_count"),
        width=width,
        inner=count("feed_forward_length"),
        heads=heads,
        kv_heads=count("attention.head_count_kv", heads),
        head_size=head_size,
        epsilon=amount("attention.layer_norm_rms_epsilon"),
        rope_base=amount("rope.freq_base", 10_000.0, may_be_zero=False),
        rope_stretch=stretch if is_stretched else 1.0,
    )


def _expected_shapes(model: Architecture, tokens: int) -> tuple[Shapes, Shapes]:
    """Of the tensors that the model needs, and of those that it may have. The length of a row comes first."""
    width = model.width
    queries = model.heads * model.head_size
    keys = model.kv_heads * model.head_size
    matrices = {
        "attn_q": (width, queries),
        "attn_k": (width, keys),
        "attn_v": (width, keys),
        "attn_output": (queries, width),
        "ffn_gate": (width, model.inner),
        "ffn_up": (width, model.inner),
        "ffn_down": (model.inner, width),
    }
    norms = {"attn_norm": (width,), "ffn_norm": (width,)}
    if model.family == "qwen3":
        norms |= {"attn_q_norm": (model.head_size,), "attn_k_norm": (model.head_size,)}
    needed: Shapes = {EMBEDDING: (width, tokens), "output_norm.weight": (width,)}
    optional: Shapes = {OUTPUT: (width, tokens)}
    if model.family in _LLAMAS:
        optional[ROPE_FACTORS] = (model.head_size // 2,)
    for layer in range(model.layers):
        needed |= {f"blk.{layer}.{name}.weight": shape for name, shape in (*matrices.items(), *norms.items())}
        optional |= {f"blk.{layer}.{name}.bias": shape[1:] for name, shape in matrices.items()}
    return needed, optional


def _check_types(tensors: dict[str, StoredTensor]) -> None:
    for name, tensor in tensors.items():
        if tensor.type not in BLOCK_SIZES:
            raise UnsupportedError(f"it has weights of the type {tensor.type}, which Draftscope's kernels don't take")
        if len(tensor.shape) == 1 and tensor.is_quantized:
            raise UnsupportedError(f"its vector `{name[:60]}` is quantized")


def _check_tensors(model: Architecture, files: ModelFiles) -> None:
    """Compiled code takes every size on trust."""
    header = files.header
    tensors = files.tensors
    if model.layers > len(tensors) or model.heads % model.kv_heads:
        raise _damaged(header, "its numbers of layers and heads don't go with its tensors")
    needed, optional = _expected_shapes(model, header.length("tokenizer.ggml.tokens"))
    expected = needed | optional
    if unknown := [name for name in tensors if name not in expected]:
        raise _not_applied(f"it has the tensor `{unknown[0][:60]}`")
    if missing := [name for name in needed if name not in tensors]:
        raise _damaged(header, f"it lacks the tensor `{missing[0]}`")
    for name, tensor in tensors.items():
        if tensor.shape != expected[name]:
            raise _damaged(header, f"`{name}` has the size {list(tensor.shape)} in place of {list(expected[name])}")
    if len(tensors) != sum(len(part.tensors) for part in files.parts):
        raise _damaged(header, "two of its parts hold the same tensor")
    for part in files.parts:
        part.check_whole()


def _check_panels(model: Architecture, tensors: dict[str, StoredTensor]) -> None:
    if model.head_size % _HEAD_MULTIPLE:
        raise UnsupportedError(f"its head size, {model.head_size}, is no multiple of {_HEAD_MULTIPLE}")
    for layer in range(model.layers):
        for names in _FUSED:
            parts = (tensors[f"blk.{layer}.{name}.weight"] for name in names)
            for _, alike in groupby(parts, lambda part: part.type):
                outputs = sum(part.shape[1] for part in alike)
                if outputs % _OUTPUT_MULTIPLE:
                    raise UnsupportedError(f"it has a matrix of {outputs:,} rows, no multiple of {_OUTPUT_MULTIPLE}")


def read_architecture(model: GgufModel) -> Architecture:
    """Raises `UnsupportedError` for a model that needs llama.cpp, and `BadInputError` for a damaged one."""
    files = model.files
    header = files.header
    if header.architecture not in _FAMILIES:
        raise UnsupportedError(f"its family, `{header.architecture[:40]}`, isn't one of Draftscope's own forward pass")
    if model.adapters:
        raise _not_applied("it has a LoRA adapter")
    _check_keys(header)
    _check_types(files.tensors)
    architecture = _read_keys(header)
    _check_tensors(architecture, files)
    _check_panels(architecture, files.tensors)
    return architecture
