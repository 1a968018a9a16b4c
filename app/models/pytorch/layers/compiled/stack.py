"""Runs a model's layers on the compiled kernels, with a cache laid out for them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import silu

from app.models.pytorch.kernels.compiled.matrix import Array, Matrix
from app.models.pytorch.kernels.compiled.threads import LAUNCH
from app.models.pytorch.layers.block import Block, Shape
from app.models.pytorch.layers.compiled.layer import PANEL, attention, run_layer
from app.models.pytorch.layers.stack import run_tapped
from app.models.pytorch.network import Cache, Taps, TreeLayout


class PanelCache:
    def __init__(self, layers: int, shape: Shape) -> None:
        self.length = 0
        self._size = shape.head_size
        self._allocate((layers, 1, shape.kv_heads), 0)

    def _allocate(self, heads: tuple[int, ...], capacity: int) -> None:
        # Zeros, because unused slots are multiplied by a zero weight and must not be NaN.
        self.keys = np.zeros((*heads, capacity // PANEL, self._size, PANEL), np.float32)
        self.values = np.zeros((*heads, self._size // PANEL, capacity, PANEL), np.float32)

    def grow(self, count: int) -> None:
        self.length += count
        keys, values = self.keys, self.values
        if self.length > values.shape[4]:
            spare = max(256 // keys.shape[1], PANEL, self.length // 4)
            self._allocate(keys.shape[:3], (self.length + spare) // PANEL * PANEL)
            self.keys[:, :, :, : keys.shape[3]] = keys
            self.values[..., : values.shape[4], :] = values

    def drop(self, count: int) -> None:
        self.length -= count

    def move(self, sources: Sequence[int], start: int) -> None:
        for slot, source in enumerate(sources, start):  # a path only ever moves down, so in order is safe
            if slot != source:
                self.keys[..., slot // PANEL, :, slot % PANEL] = self.keys[..., source // PANEL, :, source % PANEL]
                self.values[..., slot, :] = self.values[..., source, :]

    def select_rows(self, rows: Tensor) -> None:
        self.keys, self.values = self.keys.take(rows.numpy(), axis=1), self.values.take(rows.numpy(), axis=1)


def _matrices(block: Block) -> list[Matrix]:
    return cast(list[Matrix], [block.qkv, block.out, block.gate_up, block.down])


def _qk_norm(block: Block) -> Array:
    return (torch.empty(0, 0) if block.qk_norm is None else block.qk_norm[:, 0].contiguous()).numpy()


class CompiledStack:
    def __init__(self, blocks: Sequence[Block], frequencies: Tensor) -> None:
        self._shape, self._frequencies = blocks[0].shape, frequencies
        self._layers = [self._layer(block) for block in blocks]

    @staticmethod
    def _layer(block: Block) -> Callable[..., None]:
        norms = (block.attention_norm.numpy(), block.mlp_norm.numpy(), _qk_norm(block))
        matrices = tuple(matrix.packed for matrix in _matrices(block))
        return lambda rows, *context: run_layer(rows, norms, matrices, *context)

    @staticmethod
    def suits(block: Block) -> bool:
        whole_panels = all(isinstance(matrix, Matrix) and not matrix.padded for matrix in _matrices(block))
        return whole_panels and block.shape.head_size % PANEL == 0

    def new_cache(self) -> PanelCache:
        return PanelCache(len(self._layers), self._shape)

    def run(self, x: Tensor, cache: Cache, tree: TreeLayout | None, taps: Taps = ()) -> Tensor:
        assert isinstance(cache, PanelCache)
        assert cache.keys.shape[1] == len(x), "compiled code checks no bounds"
        cached, count = cache.length, x.shape[1]
        positions = torch.arange(cached, cached + count) if tree is None else tree.positions
        angles = positions[:, None].float() * self._frequencies
        rotation = torch.stack((angles.cos(), angles.sin()), dim=-1).flatten(1).numpy()
        visible = np.empty((count, 0), np.bool_) if tree is None else tree.visible.contiguous().numpy()
        cache.grow(count)
        x = x.contiguous()
        rows, epsilon = x.numpy().reshape(-1, x.shape[-1]), self._shape.epsilon
        layers = (
            partial(layer, rows, keys, values, cached, rotation, visible, epsilon)
            for layer, keys, values in zip(self._layers, cache.keys, cache.values, strict=True)
        )
        with LAUNCH:
            return run_tapped(layers, x, taps)


class CompiledAttentionStack(CompiledStack):
    """With any other kernel's products. Over a wide batch, this attention is three times as fast as torch's."""

    @staticmethod
    def _layer(block: Block) -> Callable[..., None]:
        qk_norm, width, epsilon = _qk_norm(block), (block.shape.width,), block.shape.epsilon

        def run(rows: Array, *context: Any) -> None:
            x = torch.from_numpy(rows)
            qkv = block.qkv(torch.rms_norm(x, width, block.attention_norm, epsilon))
            x.add_(block.out(torch.from_numpy(attention(qkv.numpy(), qk_norm, *context))))
            gate, up = block.gate_up(torch.rms_norm(x, width, block.mlp_norm, epsilon)).chunk(2, -1)
            x.add_(block.down(silu(gate).mul_(up)))

        return run

    @staticmethod
    def suits(block: Block) -> bool:
        return block.shape.head_size % PANEL == 0
