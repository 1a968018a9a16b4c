"""A model's layers in a row."""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor

from app.models.pytorch.layers.block import Block, BlockCache, place
from app.models.pytorch.network import Cache, TreeLayout


class Stack(Protocol):
    def new_cache(self) -> Cache: ...

    def run(self, x: Tensor, cache: Cache, tree: TreeLayout | None) -> Tensor:
        """x is [batch, tokens, width], and may be overwritten."""


class TorchStack:
    def __init__(self, blocks: Sequence[Block], frequencies: Tensor) -> None:
        self._blocks, self._shape = blocks, blocks[0].shape
        self._device, self._dtype = blocks[0].mlp_norm.device, blocks[0].mlp_norm.dtype
        self._frequencies = frequencies.to(self._device)

    def new_cache(self) -> BlockCache:
        return BlockCache(len(self._blocks), self._shape, self._device, self._dtype)

    def run(self, x: Tensor, cache: Cache, tree: TreeLayout | None) -> Tensor:
        assert isinstance(cache, BlockCache)
        placement = place(self._shape, self._frequencies, cache.length, x.shape[1], tree, self._dtype)
        for block, slots in zip(self._blocks, cache.append(x.shape[1]), strict=True):
            x = block(x, slots, placement)
        return x
