"""Chooses how a model's layers run: as CUDA graphs, compiled where they were packed for that, or on torch."""

from collections.abc import Sequence

from torch import Tensor

from draftscope.app.kernels.batch import BatchMatrix
from draftscope.app.models.pytorch.layers.block import Block
from draftscope.app.models.pytorch.layers.cuda_graphs import GraphedStack
from draftscope.app.models.pytorch.layers.stack import Stack, TorchStack


def build_stack(blocks: Sequence[Block], frequencies: Tensor, graphs: bool = False) -> Stack:
    if graphs:
        return GraphedStack(blocks, frequencies)
    if hasattr(blocks[0].qkv, "add_steps"):  # so that other kernels never import the compiler
        from draftscope.app.models.pytorch.layers.compiled_stack import CompiledStack

        if all(map(CompiledStack.suits, blocks)):
            return CompiledStack(blocks, frequencies)
    if isinstance(blocks[0].qkv, BatchMatrix):
        from draftscope.app.models.pytorch.layers.compiled_stack import CompiledAttentionStack

        if CompiledAttentionStack.suits(blocks[0]):
            return CompiledAttentionStack(blocks, frequencies)
    return TorchStack(blocks, frequencies)
