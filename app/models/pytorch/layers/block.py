"""One Llama-style transformer layer in few calls: fused projections and a preallocated KV cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention, silu

from draftscope.app.kernels.linear import Linear
from draftscope.app.models.pytorch.network import TreeLayout


@dataclass(frozen=True)
class BlockShape:
    width: int
    heads: int
    kv_heads: int
    head_size: int
    epsilon: float


class BlockCache:
    """Keys and values in one tensor. Rolling back only moves the length."""

    def __init__(self, layers: int, shape: BlockShape, device: torch.device, dtype: torch.dtype) -> None:
        self.length = 0
        # [layers, batch, key heads then value heads, capacity, head size]
        self.store = torch.empty(layers, 1, 2 * shape.kv_heads, 0, shape.head_size, device=device, dtype=dtype)

    def append(self, count: int) -> list[tuple[Tensor, Tensor, Tensor]]:
        """Makes room, and gives each layer its new slots, all its keys and all its values."""
        start, end = self.length, self.length + count
        layers, batch, heads, capacity, size = self.store.shape
        if end > capacity:
            grown = self.store.new_empty(layers, batch, heads, end + max(64, end // 4), size)
            grown[:, :, :, :start] = self.store[:, :, :, :start]
            self.store = grown
        self.length = end
        keys, values = self.store[:, :, :, :end].chunk(2, dim=2)
        return list(zip(self.store[:, :, :, start:end].unbind(), keys.unbind(), values.unbind(), strict=True))

    def drop(self, count: int) -> None:
        self.length -= count

    def move(self, sources: Sequence[int], start: int) -> None:
        self.store[:, :, :, start : start + len(sources)] = self.store[:, :, :, list(sources)]

    def select_rows(self, rows: Tensor) -> None:
        self.store = self.store.index_select(1, rows.to(self.store.device))


class Placement(NamedTuple):
    """What every layer of one pass shares."""

    # Complex [query, key and value heads, tokens, head size / 2]; 1 for values. On MPS, pairs of real numbers.
    rotation: Tensor
    mask: Tensor | None  # [query heads that share a key * tokens, keys]; None for one token, or the very first ones
    slots: Tensor | None = None  # where new entries go, if a layer is given the whole KV cache


def _rotation(shape: BlockShape, frequencies: Tensor, positions: Tensor) -> Tensor:
    turning = shape.heads + shape.kv_heads
    angles = torch.zeros(turning + shape.kv_heads, len(positions), len(frequencies), device=frequencies.device)
    angles[:turning] = positions[:, None].float() * frequencies
    if angles.device.type == "mps":  # it supports complex numbers only in part
        return torch.stack((angles.cos(), angles.sin()), -1)
    return torch.complex(angles.cos(), angles.sin())


def rotated(x: Tensor, rotation: Tensor) -> Tensor:
    """The complex product, on pairs of real numbers."""
    real, imaginary = x.float().unflatten(-1, (-1, 2)).unbind(-1)
    cos, sin = rotation.unbind(-1)
    return torch.stack((real * cos - imaginary * sin, real * sin + imaginary * cos), -1).flatten(-2).to(x.dtype)


def rotate_in_place(x: Tensor, rotation: Tensor) -> None:
    if not rotation.is_complex():
        x.copy_(rotated(x, rotation))
    elif x.dtype == torch.float32:
        x.view(torch.complex64).mul_(rotation)
    else:
        x.copy_((x.float().view(torch.complex64) * rotation).view(torch.float32))


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
    """Attention, with the mask of a `Placement`.

    [batch, heads, tokens, head size] -> [batch, tokens, heads * head size].
    """
    batch, _, count, size = queries.shape
    if count > 1 and mask is None:
        attended = scaled_dot_product_attention(queries, keys, values, is_causal=True, enable_gqa=True)
    else:
        # Heads that share keys go in as one longer query, so that the keys are read once.
        attended = scaled_dot_product_attention(queries.reshape(batch, keys.shape[1], -1, size), keys, values, mask)
    by_token: Tensor = attended.unflatten(2, (-1, count)).permute(0, 3, 1, 2, 4)
    return by_token.reshape(batch, count, -1)


def masked_placement(
    shape: BlockShape, frequencies: Tensor, positions: Tensor, visible: Tensor, dtype: torch.dtype
) -> Placement:
    mask = torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, -torch.inf)
    return Placement(_rotation(shape, frequencies, positions), mask.repeat(shape.heads // shape.kv_heads, 1))


def place(
    shape: BlockShape, frequencies: Tensor, cached: int, count: int, tree: TreeLayout | None, dtype: torch.dtype
) -> Placement:
    device = frequencies.device
    if tree is not None:
        return masked_placement(shape, frequencies, tree.positions.to(device), tree.visible.to(device), dtype)
    positions = torch.arange(cached, cached + count, device=device)
    if count == 1 or cached == 0:
        return Placement(_rotation(shape, frequencies, positions), None)
    visible = torch.arange(cached + count, device=device) <= positions[:, None]
    return masked_placement(shape, frequencies, positions, visible, dtype)


def rotary_frequencies(head_size: int, base: float = 10_000.0) -> Tensor:
    frequencies: Tensor = 1.0 / (base ** (torch.arange(0, head_size, 2, dtype=torch.float) / head_size))
    return frequencies


def pair_halves(rows: Tensor, head_size: int) -> Tensor:
    """Reorders each head's rows so that rotary partners are neighbours, as a complex number's parts are."""
    return rows.reshape(-1, 2, head_size // 2, *rows.shape[1:]).transpose(1, 2).flatten(0, 2)


@dataclass(frozen=True)
class Block:
    """One layer's packed weights, and its pass."""

    shape: BlockShape
    attention_norm: Tensor
    qkv: Linear
    out: Linear
    mlp_norm: Tensor
    gate_up: Linear
    down: Linear
    qk_norm: Tensor | None = None  # [query and key heads, 1, head size]

    def __call__(self, x: Tensor, slots: tuple[Tensor, Tensor, Tensor], placement: Placement) -> Tensor:
        """Updates x [batch, tokens, width] in place."""
        shape = self.shape
        batch, count, width = x.shape
        new_entries, keys, values = slots

        qkv = self.qkv(torch.rms_norm(x, (width,), self.attention_norm, shape.epsilon))
        qkv = qkv.view(batch, count, -1, shape.head_size).transpose(1, 2)  # [batch, heads, tokens, head size]
        if self.qk_norm is not None:
            qk = qkv[:, : len(self.qk_norm)]
            qk.copy_(torch.rms_norm(qk, (shape.head_size,), None, shape.epsilon) * self.qk_norm)
        rotate_in_place(qkv, placement.rotation)
        queries, entries = qkv.split_with_sizes((shape.heads, 2 * shape.kv_heads), 1)
        if placement.slots is None:
            new_entries.copy_(entries)
        else:
            new_entries.index_copy_(2, placement.slots, entries)
        x.add_(self.out(attend(queries, keys, values, placement.mask)))

        gate, up = self.gate_up(torch.rms_norm(x, (width,), self.mlp_norm, shape.epsilon)).chunk(2, -1)
        return x.add_(self.down(silu(gate).mul_(up)))
