"""Runs a model's layers on the compiled kernels."""

from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import silu

from draftscope.app.kernels.compiled.attention import PANEL, Attention, Pass, add_attention
from draftscope.app.kernels.compiled.elementwise import Gate, Norm, gate, normalize
from draftscope.app.kernels.compiled.matrix import PackedMatrix
from draftscope.app.kernels.compiled.memory import Array
from draftscope.app.kernels.compiled.plan import Columns, KernelPlan
from draftscope.app.kernels.linear import Linear
from draftscope.app.models.pytorch.layers.block import Block
from draftscope.app.models.pytorch.layers.panel_cache import PanelCache
from draftscope.app.models.pytorch.layers.stack import run_tapped
from draftscope.app.models.pytorch.network import KVCache, Taps, TreeLayout

_ROTATION_ROWS = 256


def _matrices(block: Block) -> list[PackedMatrix]:
    return cast(list[PackedMatrix], [block.qkv, block.out, block.gate_up, block.down])


class PlannedStack:
    def __init__(self, blocks: Sequence[Block], frequencies: Tensor) -> None:
        self._blocks = blocks
        self._frequencies = frequencies
        shape = blocks[0].shape
        assert 2 * len(frequencies) == shape.head_size, "compiled code checks no bounds"
        self._rotations = np.empty((0, shape.head_size), np.float32)
        self._plan = KernelPlan()
        self._qkv = self._plan.columns((shape.heads + 2 * shape.kv_heads) * shape.head_size)
        self._attended = self._plan.columns(shape.heads * shape.head_size)
        self._starts = [0]  # each layer's first step, and the end

    def _add_attention(self, layer: int) -> None:
        block = self._blocks[layer]
        qk_norm = (torch.empty(0, 0) if block.qk_norm is None else block.qk_norm[:, 0].contiguous()).numpy()
        group = block.shape.heads // block.shape.kv_heads
        epsilon = float(block.shape.epsilon)
        add_attention(self._plan, Attention(layer, group, qk_norm, epsilon, self._qkv, self._attended))

    def new_cache(self) -> PanelCache:
        return PanelCache(len(self._blocks), self._blocks[0].shape)

    def _rotation(self, positions: Array) -> Array:
        table = self._rotations
        while positions.max() >= len(table):
            angles = torch.arange(len(table), len(table) + _ROTATION_ROWS)[:, None].float() * self._frequencies
            table = np.concatenate([table, torch.stack((angles.cos(), angles.sin()), dim=-1).flatten(1).numpy()])
        self._rotations = table
        return table[positions]

    def _begin(self, x: Tensor, cache: KVCache, tree: TreeLayout | None) -> tuple[Array, Array, int, Array, Array]:
        """Makes room in the KV cache, and gives a `Pass` but for its workspace."""
        assert isinstance(cache, PanelCache)
        cached = cache.length
        count = x.shape[1]
        positions = np.arange(cached, cached + count) if tree is None else tree.positions.numpy()
        visible = np.empty((count, 0), np.bool_) if tree is None else np.ascontiguousarray(tree.visible.numpy())
        assert (cache.keys.shape[1], len(positions), len(visible)) == (len(x), count, count), "no bounds are checked"
        cache.grow(count)
        return cache.keys, cache.values, cached, self._rotation(positions), visible


class CompiledStack(PlannedStack):
    """All the layers in one call, so that a pass spends its time reading weights."""

    def __init__(self, blocks: Sequence[Block], frequencies: Tensor) -> None:
        super().__init__(blocks, frequencies)
        plan = self._plan
        width = blocks[0].shape.width
        epsilon = float(blocks[0].shape.epsilon)
        inner = max(_matrices(block)[3].inputs for block in blocks)
        self._x, normed, gate_up, gated = (plan.columns(count) for count in (width, width, 2 * inner, inner))
        spare = plan.columns(max(matrix.spare_columns for block in blocks for matrix in _matrices(block)))
        self._normed = normed
        self._spare = spare
        self._logits: Columns | None = None
        for layer, block in enumerate(blocks):
            qkv, out, up, down = _matrices(block)
            plan.add(normalize, Norm(block.attention_norm.numpy(), epsilon, self._x, normed))
            qkv.add_steps(plan, normed, self._qkv, spare)
            self._add_attention(layer)
            out.add_steps(plan, self._attended, self._x, spare, adds=True)
            plan.add(normalize, Norm(block.mlp_norm.numpy(), epsilon, self._x, normed))
            up.add_steps(plan, normed, gate_up, spare)
            own = Columns(gated.start, gated.start + down.inputs)
            plan.add(gate, Gate(gate_up, own))
            down.add_steps(plan, own, self._x, spare, adds=True)
            self._starts.append(len(plan))

    @staticmethod
    def suits(block: Block) -> bool:
        whole_panels = all(isinstance(matrix, PackedMatrix) and not matrix.padded for matrix in _matrices(block))
        return whole_panels and block.shape.head_size % PANEL == 0

    def add_output(self, norm: Tensor, output: Linear) -> bool:
        plan = self._plan
        shape = self._blocks[0].shape
        if not (isinstance(output, PackedMatrix) and output.inputs == shape.width and norm.shape == (shape.width,)):
            return False
        if output.spare_columns > self._spare.stop - self._spare.start:
            self._spare = plan.columns(output.spare_columns)
        plan.add(normalize, Norm(norm.numpy(), float(shape.epsilon), self._x, self._normed))
        self._starts.append(len(plan))
        start = plan.columns(output.columns).start
        self._logits = Columns(start, start + output.outputs)
        output.add_steps(plan, self._normed, self._logits, self._spare)
        self._starts.append(len(plan))
        return True

    def _run(
        self, x: Tensor, cache: KVCache, tree: TreeLayout | None, taps: Taps, last: int, results: Sequence[Columns]
    ) -> list[Tensor]:
        """Runs the plan up to the step `_starts[last]`. The tapped states go beside the first of the results."""
        rest = self._begin(x, cache, tree)
        size = x.shape[:-1]
        rows = x.numpy().reshape(-1, x.shape[-1])
        tapped = {}
        reached = 0
        with self._plan.workspace(len(rows), None if self._logits in results else self._logits) as workspace:
            self._x.of(workspace)[:] = rows
            for stop in sorted({*taps, last}):
                self._plan.run(Pass(workspace, *rest), self._starts[reached], self._starts[stop])
                reached = stop
                if stop in taps:
                    tapped[stop] = self._x.of(workspace).copy()
            outs = [columns.of(workspace).copy() for columns in results]
        if taps:
            outs[0] = np.concatenate([*(tapped[tap] for tap in taps), outs[0]], 1)
        return [torch.from_numpy(out.reshape(*size, -1)) for out in outs]

    def run(self, x: Tensor, cache: KVCache, tree: TreeLayout | None, taps: Taps = ()) -> Tensor:
        return self._run(x, cache, tree, taps, len(self._blocks), [self._x])[0]

    def run_to_output(
        self, x: Tensor, cache: KVCache, tree: TreeLayout | None, taps: Taps, logits: bool
    ) -> list[Tensor]:
        assert self._logits is not None
        results = [self._normed, self._logits] if logits else [self._normed]
        return self._run(x, cache, tree, taps, len(self._blocks) + len(results), results)


class CompiledAttentionStack(PlannedStack):
    """Compiled attention with any other kernel's products. Over a wide batch it is three times as fast as torch's."""

    def __init__(self, blocks: Sequence[Block], frequencies: Tensor) -> None:
        super().__init__(blocks, frequencies)
        for layer in range(len(blocks)):
            self._add_attention(layer)
            self._starts.append(len(self._plan))

    @staticmethod
    def suits(block: Block) -> bool:
        return block.shape.head_size % PANEL == 0

    def _run_layer(self, layer: int, x: Tensor, rest: tuple[Array, Array, int, Array, Array]) -> None:
        block = self._blocks[layer]
        width = (block.shape.width,)
        epsilon = block.shape.epsilon
        qkv = block.qkv(torch.rms_norm(x, width, block.attention_norm, epsilon))
        with self._plan.workspace(len(x)) as workspace:
            self._qkv.of(workspace)[:] = qkv.numpy()
            self._plan.run(Pass(workspace, *rest), *self._starts[layer : layer + 2])
            attended = self._attended.of(workspace).copy()
        x.add_(block.out(torch.from_numpy(attended)))
        gates, values = block.gate_up(torch.rms_norm(x, width, block.mlp_norm, epsilon)).chunk(2, -1)
        x.add_(block.down(silu(gates).mul_(values)))

    def run(self, x: Tensor, cache: KVCache, tree: TreeLayout | None, taps: Taps = ()) -> Tensor:
        rest = self._begin(x, cache, tree)
        x = x.contiguous()
        rows = x.view(-1, x.shape[-1])
        return run_tapped((partial(self._run_layer, layer, rows, rest) for layer in range(len(self._blocks))), x, taps)
