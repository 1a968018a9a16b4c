"""A model's layers in a row."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor

from draftscope.app.kernels.linear import Linear
from draftscope.app.models.pytorch.layers.block import Block, BlockCache, place
from draftscope.app.models.pytorch.network import KVCache, Taps, TreeLayout


class Stack(Protocol):
    """All of a model's layers, run as one."""

    def new_cache(self) -> KVCache: ...

    def run(self, x: Tensor, cache: KVCache, tree: TreeLayout | None, taps: Taps = ()) -> Tensor:
        """Gives the tapped states and the output, side by side. x is [batch, tokens, width], and may be overwritten."""


@runtime_checkable
class OutputStack(Protocol):
    """A stack that can go on to the logits in the same call, which saves the overhead of one with cold CPU caches."""

    def add_output(self, norm: Tensor, output: Linear) -> bool:
        """Whether it can take this final norm and output layer."""

    def run_to_output(
        self, x: Tensor, cache: KVCache, tree: TreeLayout | None, taps: Taps, logits: bool
    ) -> list[Tensor]:
        """Gives what `run` does but with the output normed, and then every token's logits if they are wanted."""


def run_tapped(layers: Iterable[Callable[[], object]], x: Tensor, taps: Taps) -> Tensor:
    """Runs layers that each update x in place."""
    inputs = {}
    for number, layer in enumerate(layers):
        if number in taps:
            inputs[number] = x.clone()
        layer()
    return torch.cat([*(inputs.get(tap, x) for tap in taps), x], -1) if taps else x


class TorchStack:
    def __init__(self, blocks: Sequence[Block], frequencies: Tensor) -> None:
        self._blocks = blocks
        self._shape = blocks[0].shape
        self._device = blocks[0].mlp_norm.device
        self._dtype = blocks[0].mlp_norm.dtype
        self._frequencies = frequencies.to(self._device)

    def new_cache(self) -> BlockCache:
        return BlockCache(len(self._blocks), self._shape, self._device, self._dtype)

    def run(self, x: Tensor, cache: KVCache, tree: TreeLayout | None, taps: Taps = ()) -> Tensor:
        assert isinstance(cache, BlockCache)
        placement = place(self._shape, self._frequencies, cache.length, x.shape[1], tree, self._dtype)
        layers = zip(self._blocks, cache.append(x.shape[1]), strict=True)
        return run_tapped((partial(block, x, slots, placement) for block, slots in layers), x, taps)
