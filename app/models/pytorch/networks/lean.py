"""A lean forward pass for the Llama and Qwen families, loaded one tensor at a time."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor

from draftscope.app.kernels.blocks import Blocks
from draftscope.app.kernels.linear import Linear, Packer
from draftscope.app.kernels.rows import Rows
from draftscope.app.models.pytorch.layers.block import Block, BlockShape, pair_halves
from draftscope.app.models.pytorch.layers.building import build_stack
from draftscope.app.models.pytorch.layers.stack import OutputStack
from draftscope.app.models.pytorch.network import KVCache, Taps, TreeLayout
from draftscope.app.progress import Monitor

EMBEDDING = "model.embed_tokens.weight"
OUTPUT = "lm_head.weight"

_MAX_LOADING_THREADS = 4  # each may hold a spare copy of a matrix while it packs


class LeanWeights(Protocol):
    """A model's shape, and its tensors by transformers' names. Their sizes have been checked against the shape."""

    shape: BlockShape
    layers: int
    tied: bool  # the embedding is also the output layer
    pairs_neighbours: bool  # a head's rotary partners are stored side by side, and not in its two halves

    def frequencies(self) -> Tensor:
        """The angle by which each pair turns from one position to the next."""

    def __contains__(self, name: str) -> bool: ...

    def read(self, name: str) -> Tensor | Blocks:
        """A tensor to keep. Only a matrix can be quantized."""

    def view(self, name: str) -> Tensor | Blocks:
        """A tensor to copy at once, which may be a view of its file."""


def _vector(weights: LeanWeights, name: str) -> Tensor:
    vector = weights.read(name)
    assert isinstance(vector, Tensor)
    return vector


def _load_block(weights: LeanWeights, layer: int, pack: Packer) -> Block:
    prefix = f"model.layers.{layer}."
    shape = weights.shape

    def order(name: str, count: int) -> Tensor | None:
        in_halves = name.startswith(("self_attn.q", "self_attn.k")) and not weights.pairs_neighbours
        return pair_halves(torch.arange(count), shape.head_size) if in_halves else None

    def rows(name: str) -> Rows[Tensor | Blocks]:
        matrix = weights.view(prefix + name)
        return Rows(matrix, order(name, len(matrix)))

    def read(name: str) -> Tensor:
        vector = _vector(weights, prefix + name)
        return vector[Rows(vector, order(name, len(vector))).indices]

    def fused(*names: str) -> Linear:
        parts = [rows(f"{name}.weight") for name in names]
        if not any(f"{prefix}{name}.bias" in weights for name in names):
            return pack.fused(parts)
        biases = [
            read(f"{name}.bias") if f"{prefix}{name}.bias" in weights else torch.zeros(len(part.weight))
            for name, part in zip(names, parts, strict=True)
        ]
        return pack.fused(parts, pack.place(torch.cat(biases)))

    qk_norm = None
    if f"{prefix}self_attn.q_norm.weight" in weights:
        scales = [read("self_attn.q_norm.weight")] * shape.heads + [read("self_attn.k_norm.weight")] * shape.kv_heads
        qk_norm = pack.place(torch.stack(scales)[:, None])
    return Block(
        shape,
        attention_norm=pack.place(read("input_layernorm.weight")),
        qkv=fused("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
        out=fused("self_attn.o_proj"),
        mlp_norm=pack.place(read("post_attention_layernorm.weight")),
        gate_up=fused("mlp.gate_proj", "mlp.up_proj"),
        down=fused("mlp.down_proj"),
        qk_norm=qk_norm,
    )


class LeanNetwork:
    tree_unsupported_reason: str | None = None
    logit_bias: Tensor | None = None

    def __init__(self, name: str, weights: LeanWeights, pack: Packer, monitor: Monitor) -> None:
        self._weights = weights
        self._shape = weights.shape
        self._device = pack.device
        self._dtype = pack.dtype
        self._norm = pack.place(_vector(weights, "model.norm.weight"))
        embedding = weights.read(EMBEDDING)  # looked up, so it keeps its stored type
        self._embedding = embedding.to(pack.device) if isinstance(embedding, Tensor) else embedding
        self.vocabulary_size, self.hidden_size = self._embedding.shape

        # Packing is single-threaded but releases the interpreter lock.
        pool = ThreadPoolExecutor(min(_MAX_LOADING_THREADS, os.cpu_count() or 1))
        try:
            output = pool.submit(pack, self._read_output_matrix())
            blocks = [pool.submit(_load_block, weights, layer, pack) for layer in range(weights.layers)]
            loaded = []
            for layer, block in enumerate(blocks):
                monitor.report(f"Loading {name}", layer / len(blocks))
                loaded.append(block.result())
            self._output = output.result()
        finally:
            pool.shutdown(cancel_futures=True)
        self._stack = build_stack(loaded, weights.frequencies(), pack.graphs)
        self._output_stack: OutputStack | None = None
        if isinstance(self._stack, OutputStack) and self._stack.add_output(self._norm, self._output):
            self._output_stack = self._stack

    def _read_output_matrix(self) -> Tensor | Blocks:
        return self._embedding if self._weights.tied else self._weights.read(OUTPUT)

    @cached_property
    def _output_matrix(self) -> Tensor | Blocks:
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
        matrix = self._output_matrix
        return matrix[ids.to(matrix.device) if isinstance(matrix, Tensor) else ids]
