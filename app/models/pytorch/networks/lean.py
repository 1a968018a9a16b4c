"""A lean forward pass for the Llama and Qwen families, loaded one tensor at a time."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from draftscope.app.errors import BadInputError
from draftscope.app.kernels.linear import Linear, Packer
from draftscope.app.kernels.rows import Rows
from draftscope.app.models.pytorch.checkpoint import Checkpoint
from draftscope.app.models.pytorch.layers.block import Block, BlockShape, pair_halves, rotary_frequencies
from draftscope.app.models.pytorch.layers.building import build_stack
from draftscope.app.models.pytorch.layers.stack import OutputStack
from draftscope.app.models.pytorch.network import KVCache, Taps, TreeLayout
from draftscope.app.progress import Monitor

_EMBEDDING = "model.embed_tokens.weight"
_MAX_LOADING_THREADS = 4  # each may hold a spare copy of a matrix while it packs


def supports(config: Any, checkpoint: Checkpoint) -> bool:
    return (
        config.model_type in ("llama", "mistral", "qwen2", "qwen3")
        and config.hidden_act == "silu"
        and not getattr(config, "sliding_window", None)
        and config.rope_parameters["rope_type"] in ("default", "linear", "llama3")
        and config.rope_parameters.get("partial_rotary_factor", 1) == 1
        and _EMBEDDING in checkpoint
    )


def _configured_frequencies(config: Any, head_size: int) -> Tensor:
    rope = config.rope_parameters
    if rope["rope_type"] == "default":
        return rotary_frequencies(head_size, rope["rope_theta"])
    from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS  # seconds of imports

    frequencies: Tensor = ROPE_INIT_FUNCTIONS[rope["rope_type"]](config)[0]
    return frequencies


def _check_sizes(checkpoint: Checkpoint, prefix: str, shape: BlockShape) -> None:
    """Refuses a layer whose tensors have the wrong sizes, since compiled code takes them on trust."""
    width = shape.width
    queries = shape.heads * shape.head_size
    keys = shape.kv_heads * shape.head_size
    inner = checkpoint.shapes.get(f"{prefix}mlp.up_proj.weight", [0])[0]
    expected = {
        "input_layernorm": [width],
        "post_attention_layernorm": [width],
        "self_attn.q_proj": [queries, width],
        "self_attn.k_proj": [keys, width],
        "self_attn.v_proj": [keys, width],
        "self_attn.o_proj": [width, queries],
        "mlp.gate_proj": [inner, width],
        "mlp.down_proj": [width, inner],
    }
    wrong = [name for name, size in expected.items() if checkpoint.shapes.get(f"{prefix}{name}.weight", size) != size]
    if wrong or shape.heads % shape.kv_heads or checkpoint.shapes[_EMBEDDING][1] != width:
        raise BadInputError(f"The weights in {checkpoint.folder} don't match its config.json.")


def _load_block(checkpoint: Checkpoint, layer: int, shape: BlockShape, pack: Packer) -> Block:
    prefix = f"model.layers.{layer}."

    def rows(name: str) -> Rows:
        tensor = checkpoint.mapped(prefix + name)
        rotated = name.startswith(("self_attn.q", "self_attn.k"))
        return Rows(tensor, pair_halves(torch.arange(len(tensor)), shape.head_size) if rotated else None)

    def read(name: str) -> Tensor:
        vector = rows(name)
        return vector.weight[vector.indices]

    def fused(*names: str) -> Linear:
        has_bias = f"{prefix}{names[0]}.bias" in checkpoint
        bias = torch.cat([read(f"{name}.bias") for name in names]) if has_bias else None
        return pack.fused([rows(f"{name}.weight") for name in names], bias)

    _check_sizes(checkpoint, prefix, shape)
    qk_norm = None
    if f"{prefix}self_attn.q_norm.weight" in checkpoint:
        scales = [read("self_attn.q_norm.weight")] * shape.heads + [read("self_attn.k_norm.weight")] * shape.kv_heads
        qk_norm = pack.place(torch.stack(scales)[:, None])
    return Block(
        shape,
        attention_norm=pack.place(checkpoint[f"{prefix}input_layernorm.weight"]),
        qkv=fused("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
        out=fused("self_attn.o_proj"),
        mlp_norm=pack.place(checkpoint[f"{prefix}post_attention_layernorm.weight"]),
        gate_up=fused("mlp.gate_proj", "mlp.up_proj"),
        down=fused("mlp.down_proj"),
        qk_norm=qk_norm,
    )


class LeanNetwork:
    tree_unsupported_reason: str | None = None
    logit_bias: Tensor | None = None

    def __init__(self, name: str, config: Any, checkpoint: Checkpoint, pack: Packer, monitor: Monitor) -> None:
        heads = config.num_attention_heads
        head_size = getattr(config, "head_dim", None) or config.hidden_size // heads
        self._shape = BlockShape(config.hidden_size, heads, config.num_key_value_heads, head_size, config.rms_norm_eps)
        self._device = pack.device
        self._dtype = pack.dtype
        self._norm = pack.place(checkpoint["model.norm.weight"])
        self._embedding = checkpoint[_EMBEDDING].to(pack.device)  # looked up, so it keeps its stored type
        self._checkpoint = checkpoint
        self._tied = config.tie_word_embeddings and "lm_head.weight" not in checkpoint
        self.vocabulary_size, self.hidden_size = self._embedding.shape

        # Packing is single-threaded but releases the interpreter lock.
        pool = ThreadPoolExecutor(min(_MAX_LOADING_THREADS, os.cpu_count() or 1))
        try:
            output = pool.submit(pack, self._read_output_matrix())
            layers = range(config.num_hidden_layers)
            blocks = [pool.submit(_load_block, checkpoint, layer, self._shape, pack) for layer in layers]
            loaded = []
            for layer, block in enumerate(blocks):
                monitor.report(f"Loading {name}", layer / len(blocks))
                loaded.append(block.result())
            self._output = output.result()
        finally:
            pool.shutdown(cancel_futures=True)
        self._stack = build_stack(loaded, _configured_frequencies(config, head_size), pack.graphs)
        self._output_stack: OutputStack | None = None
        if isinstance(self._stack, OutputStack) and self._stack.add_output(self._norm, self._output):
            self._output_stack = self._stack

    def _read_output_matrix(self) -> Tensor:
        return self._embedding if self._tied else self._checkpoint["lm_head.weight"]

    @cached_property
    def _output_matrix(self) -> Tensor:
        """The output layer's matrix, which is held unpacked only once an MTP head has asked for it."""
        return self._read_output_matrix()

    def new_cache(self, rollback: int) -> KVCache:
        return self._stack.new_cache()

    def _run(self, x: Tensor, cache: KVCache, tree: TreeLayout | None, taps: Taps, all_logits: bool) -> list[Tensor]:
        if self._output_stack:
            return self._output_stack.run_to_output(x, cache, tree, taps, all_logits)
        x = self._stack.run(x, cache, tree, taps)
        final = torch.rms_norm(x[..., -self.hidden_size :], (self.hidden_size,), self._norm, self._shape.epsilon)
        return [torch.cat([x[..., : -self.hidden_size], final], -1) if taps else final]

    def forward(
        self, ids: Tensor, cache: KVCache, logit_rows: int, tree: TreeLayout | None = None, taps: Taps = ()
    ) -> tuple[Tensor, Tensor]:
        hidden, *all_logits = self._run(self.embed(ids), cache, tree, taps, logit_rows == ids.shape[1])
        if logit_rows == 0:
            return hidden.new_empty(len(ids), 0, self.vocabulary_size), hidden
        logits = all_logits[0] if all_logits else self._output(hidden[:, -logit_rows:, -self.hidden_size :])
        return logits if self.logit_bias is None else logits + self.logit_bias, hidden

    def embed(self, ids: Tensor) -> Tensor:
        return self._embedding[ids.to(self._device)].to(self._dtype)

    def output(self, states: Tensor) -> Tensor:
        return self._output(states)

    def output_rows(self, ids: Tensor) -> Tensor:
        return self._output_matrix[ids.to(self._output_matrix.device)]
