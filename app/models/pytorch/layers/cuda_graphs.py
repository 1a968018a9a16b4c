"""Runs a model's layers as CUDA graphs, so that a pass is one launch instead of hundreds.

A graph has fixed shapes and addresses. So tokens are padded to one of a few widths, attention spans
a power of two under a mask, and the cache that is in use lives in one store that all graphs share.
"""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import pad

from draftscope.app.models.pytorch.layers import fused
from draftscope.app.models.pytorch.layers.block import Block, BlockCache, Placement, masked_placement
from draftscope.app.models.pytorch.layers.stack import TorchStack, run_tapped
from draftscope.app.models.pytorch.network import KVCache, Taps, TreeLayout

WIDTHS = (1, 8, 16, 80)
_WIDEST_FUSED = 16  # each width is compiled by itself, and wider passes are rare
_FIRST_SPANS = (256, 512, 1024)  # recorded on loading, so that a usual run's timing never includes that


@dataclass
class _Graph:
    """A recorded pass. Its inputs stay on the device, so a chain needs nothing from the host but where it starts."""

    x: Tensor  # [1, width, model width]
    start: Tensor  # the first token's slot in the KV cache
    lags: Tensor  # [width]: how far a token's position is behind its slot
    hidden: Tensor  # [width, span]: the earlier slots that a token may not see
    replay: Callable[[], Tensor]
    holds_tree: bool = False

    def arrange(self, start: int, tree: TreeLayout | None) -> None:
        self.start.fill_(start)
        if self.holds_tree:
            self.lags.zero_()
            self.hidden.zero_()
        self.holds_tree = tree is not None
        if tree is not None:
            count, end = tree.visible.shape
            self.lags[:count].copy_(torch.arange(start, end) - tree.positions)
            self.hidden[:count, :end].copy_(~tree.visible)


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    out: Tensor
    # Never called again. A graph holds only the addresses of what it reads, and this keeps those tensors alive.
    compute: Callable[[], Tensor]

    def replay(self) -> Tensor:
        self.graph.replay()
        return self.out


def record(compute: Callable[[], Tensor]) -> Callable[[], Tensor]:
    # Not torch.cuda.graph, which may run Python's collector on this thread.
    graph = torch.cuda.CUDAGraph()
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        compute()  # libraries set themselves up on first use, which can't be recorded
        stream.synchronize()
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            out = compute()
        finally:
            graph.capture_end()
    return _Recording(graph, out, compute).replay


def _run_layers(blocks: Sequence[Block], x: Tensor, store: Tensor, placement: Placement, taps: Taps) -> Tensor:
    out = x.clone()
    layers = (
        partial(block, out, (entries, *entries.chunk(2, dim=1)), placement)
        for block, entries in zip(blocks, store, strict=True)
    )
    return run_tapped(layers, out, taps)


class GraphedStack(TorchStack):
    def __init__(self, blocks: Sequence[Block], frequencies: Tensor) -> None:
        super().__init__(blocks, frequencies)
        self._graphs: dict[tuple[int, int, Taps], _Graph] = {}
        self._active_cache: Callable[[], BlockCache | None] = lambda: None
        self._fuses = all(type(block) is Block for block in blocks) and fused.unsupported_reason(self._device) is None
        self._allocate(max(_FIRST_SPANS))
        self._prepared: set[Taps] = set()
        self._prepare(())

    @torch.inference_mode(False)
    def _allocate(self, capacity: int) -> None:
        self._graphs.clear()
        self._store = pad(self.new_cache().store, (0, 0, 0, capacity))

    def _prepare(self, taps: Taps) -> None:
        self._swap_out()
        for span in _FIRST_SPANS:
            for width in WIDTHS:
                self._graphs[width, span, taps] = self._record(width, span, taps)
        self._prepared.add(taps)

    @torch.inference_mode(False)
    def _record(self, width: int, span: int, taps: Taps) -> _Graph:
        """Records a pass as a graph, which overwrites the last `width` slots of the span."""
        x = self._store.new_zeros(1, width, self._shape.width)
        start = torch.full((1,), span - width, device=self._device)
        offsets = torch.arange(width, device=self._device)
        all_slots = torch.arange(span, device=self._device)
        lags = torch.zeros_like(offsets)
        hidden = torch.zeros(width, span, dtype=torch.bool, device=self._device)
        blocks = self._blocks
        shape = self._shape
        frequencies = self._frequencies
        store = self._store[:, :, :, :span]
        run_layers = fused.run_layers if self._fuses and width <= _WIDEST_FUSED else _run_layers

        def compute() -> Tensor:
            slots = start + offsets
            visible = (all_slots <= slots[:, None]) & ~hidden
            placement = masked_placement(shape, frequencies, slots - lags, visible, x.dtype)._replace(slots=slots)
            return run_layers(blocks, x, store, placement, taps)

        return _Graph(x, start, lags, hidden, record(compute))

    def _swap_out(self) -> None:
        active = self._active_cache()
        if active is not None and active.store is self._store:
            active.store = self._store[:, :, :, : active.length].clone()

    def _swap_in(self, cache: BlockCache, span: int) -> None:
        if span > self._store.shape[3]:
            self._swap_out()
            self._allocate(span)
        if cache.store is not self._store:
            self._swap_out()
            self._store[:, :, :, : cache.length] = cache.store[:, :, :, : cache.length]
            self._store[:, :, :, cache.length :] = 0  # a mask can't hide another run's NaN
            cache.store = self._store
            self._active_cache = weakref.ref(cache)

    def run(self, x: Tensor, cache: KVCache, tree: TreeLayout | None, taps: Taps = ()) -> Tensor:
        assert isinstance(cache, BlockCache)
        batch, count, _ = x.shape
        if batch > 1 or count > max(WIDTHS):
            return super().run(x, cache, tree, taps)
        width = next(width for width in WIDTHS if width >= count)
        start = cache.length
        span = max(min(_FIRST_SPANS), 1 << (start + width - 1).bit_length())
        if taps not in self._prepared:
            self._prepare(taps)
        self._swap_in(cache, span)
        if (width, span, taps) not in self._graphs:
            self._graphs[width, span, taps] = self._record(width, span, taps)
        graph = self._graphs[width, span, taps]
        graph.arrange(start, tree)
        graph.x[:, :count] = x
        cache.length += count
        return graph.replay()[:, :count].clone()
