"""A GGUF file's tensors, as the lean pass asks for them."""

import re

import numpy as np
import torch
from torch import Tensor

from draftscope.app.errors import BadInputError
from draftscope.app.kernels.blocks import Blocks
from draftscope.app.models.gguf.header import cut_short
from draftscope.app.models.gguf.tensors import StoredTensor
from draftscope.app.models.pytorch.gguf.architecture import EMBEDDING, OUTPUT, ROPE_FACTORS, Architecture
from draftscope.app.models.pytorch.layers.block import BlockShape, rotary_frequencies

_FLOATS = {"F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}
_NAME = re.compile(r"(?:model\.layers\.(\d+)\.)?(.+)\.(weight|bias)")
_GGUF_NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "lm_head": "output",
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "self_attn.q_norm": "attn_q_norm",
    "self_attn.k_norm": "attn_k_norm",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


def _gguf_name(name: str) -> str:
    match = _NAME.fullmatch(name)
    assert match is not None
    layer, part, kind = match.groups()
    return f"blk.{layer}.{_GGUF_NAMES[part]}.{kind}" if layer else f"{_GGUF_NAMES[part]}.{kind}"


def _read(tensor: StoredTensor) -> Tensor | Blocks:
    """Reads it into memory of its own. Windows would charge a mapped file to the process, and lock it."""
    data = np.empty(tensor.bytes, np.uint8)
    try:
        with tensor.path.open("rb") as file:
            file.seek(tensor.start)
            count = file.readinto(data.data)
    except OSError as error:
        raise BadInputError(f"Can't read {tensor.path}: {error.strerror}.") from error
    if count != len(data):
        raise cut_short(str(tensor.path))
    if tensor.is_quantized:
        return Blocks(tensor.type, data.reshape(tensor.shape[1], -1))
    return torch.from_numpy(data).view(_FLOATS[tensor.type]).reshape(tensor.shape[::-1])


class GgufWeights:
    """The `LeanWeights` of a file whose tensors `read_architecture` has checked."""

    def __init__(self, model: Architecture, tensors: dict[str, StoredTensor]) -> None:
        self._model = model
        self._tensors = tensors
        self.shape = BlockShape(model.width, model.heads, model.kv_heads, model.head_size, model.epsilon)
        self.layers = model.layers
        self.tied = OUTPUT not in tensors
        self.pairs_neighbours = model.pairs_neighbours

    @property
    def memory_bytes(self) -> int:
        """A tied embedding is held twice: as rows to look up, and packed as the output layer."""
        stored = sum(tensor.bytes for tensor in self._tensors.values())
        return stored + (self._tensors[EMBEDDING].bytes if self.tied else 0)

    def frequencies(self) -> Tensor:
        model = self._model
        frequencies = rotary_frequencies(model.head_size, model.rope_base) / model.rope_stretch
        if ROPE_FACTORS not in self._tensors:
            return frequencies
        factors = _read(self._tensors[ROPE_FACTORS])
        assert isinstance(factors, Tensor)
        return frequencies / factors.float()

    def __contains__(self, name: str) -> bool:
        return _gguf_name(name) in self._tensors

    def read(self, name: str) -> Tensor | Blocks:
        return _read(self._tensors[_gguf_name(name)])

    view = read
