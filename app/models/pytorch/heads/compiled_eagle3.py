"""EAGLE-3's layer as one plan of compiled steps, so that a guess spends its time reading weights."""

from typing import cast

import torch
from torch import Tensor

from draftscope.app.kernels.compiled.attention import Pass
from draftscope.app.kernels.compiled.elementwise import Gate, Norm, gate, normalize
from draftscope.app.kernels.compiled.matrix import PackedMatrix
from draftscope.app.kernels.compiled.plan import Columns
from draftscope.app.models.pytorch.heads.eagle3_layer import LayerWeights
from draftscope.app.models.pytorch.layers.compiled_stack import CompiledStack, PlannedStack
from draftscope.app.models.pytorch.network import KVCache, TreeLayout


def _halves(columns: Columns) -> tuple[Columns, Columns]:
    middle = (columns.start + columns.stop) // 2
    return Columns(columns.start, middle), Columns(middle, columns.stop)


class CompiledLayer(PlannedStack):
    def __init__(self, weights: LayerWeights) -> None:
        super().__init__(weights.blocks, weights.frequencies)
        [block] = weights.blocks
        plan = self._plan
        qkv, out, up, down = cast(list[PackedMatrix], [block.qkv, block.out, block.gate_up, block.down])
        width = block.shape.width
        inner = down.inputs
        joined, self._output, gate_up, gated = (plan.columns(n) for n in (2 * width, 2 * width, 2 * inner, inner))
        spare = plan.columns(max(matrix.spare_columns for matrix in (qkv, out, up, down)))
        self._embedded, beside = _halves(joined)
        self._x, normed = _halves(self._output)

        def add_norm(weight: Tensor, source: Columns, target: Columns) -> None:
            plan.add(normalize, Norm(weight.numpy(), float(block.shape.epsilon), source, target))

        add_norm(block.attention_norm, self._embedded, self._embedded)
        add_norm(weights.hidden_norm, self._x, beside)
        if weights.norm_before_residual:
            add_norm(weights.hidden_norm, self._x, self._x)
        qkv.add_steps(plan, joined, self._qkv, spare)
        self._add_attention(0)
        out.add_steps(plan, self._attended, self._x, spare, adds=True)
        add_norm(block.mlp_norm, self._x, normed)
        up.add_steps(plan, normed, gate_up, spare)
        plan.add(gate, Gate(gate_up, gated))
        down.add_steps(plan, gated, self._x, spare, adds=True)
        add_norm(weights.final_norm, self._x, normed)

    @staticmethod
    def suits(weights: LayerWeights) -> bool:
        return len(weights.blocks) == 1 and CompiledStack.suits(weights.blocks[0])

    def run(self, embedded: Tensor, hidden: Tensor, cache: KVCache, tree: TreeLayout | None) -> Tensor:
        rest = self._begin(hidden[None], cache, tree)
        with self._plan.workspace(len(hidden)) as workspace:
            self._embedded.of(workspace)[:] = embedded.numpy()
            self._x.of(workspace)[:] = hidden.numpy()
            self._plan.run(Pass(workspace, *rest))
            return torch.from_numpy(self._output.of(workspace).copy())
