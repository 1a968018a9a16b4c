"""EAGLE-3's layer. Unlike a Llama's, its attention reads a token's embedding beside the hidden state."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import torch
from torch import Tensor

from draftscope.app.models.pytorch.layers.block import Block
from draftscope.app.models.pytorch.layers.stack import TorchStack
from draftscope.app.models.pytorch.network import KVCache, TreeLayout


@dataclass(frozen=True)
class LayerWeights:
    blocks: Sequence[Block]  # nearly always one. The first one's attention norm is for the embedding
    frequencies: Tensor
    hidden_norm: Tensor
    final_norm: Tensor
    norm_before_residual: bool


class Layer(Protocol):
    def new_cache(self) -> KVCache: ...

    def run(self, embedded: Tensor, hidden: Tensor, cache: KVCache, tree: TreeLayout | None) -> Tensor:
        """Runs the layer on two inputs [tokens, width]. Gives the output, and beside it that after the final norm."""


class TorchLayer:
    def __init__(self, weights: LayerWeights) -> None:
        self._weights = weights

    def _normalized(self, x: Tensor, weight: Tensor) -> Tensor:
        return torch.rms_norm(x, weight.shape, weight, self._weights.blocks[0].shape.epsilon)

    def new_cache(self) -> KVCache:
        return TorchStack(self._weights.blocks, self._weights.frequencies).new_cache()

    def run(self, embedded: Tensor, hidden: Tensor, cache: KVCache, tree: TreeLayout | None) -> Tensor:
        weights = self._weights
        first, *others = weights.blocks
        normed = self._normalized(hidden, weights.hidden_norm)
        qkv = first.qkv(torch.cat([self._normalized(embedded, first.attention_norm), normed], -1)[None])
        stack = TorchStack([replace(first, qkv=lambda its_own_input: qkv), *others], weights.frequencies)
        states = stack.run((normed if weights.norm_before_residual else hidden.clone())[None], cache, tree)[0]
        return torch.cat([states, self._normalized(states, weights.final_norm)], -1)
