"""Compiles the kernels for some types of weights before any model is loaded, by running a tiny layer of each."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from draftscope.app.kernels import compiling
from draftscope.app.kernels.blocks import Blocks
from draftscope.app.kernels.compiled.cache import call_unless_busy, cfuncs_of
from draftscope.app.kernels.linear import COMPILED, COMPILED_INT8, Linear, Packer
from draftscope.app.models.pytorch.layers.block import Block, BlockShape, rotary_frequencies
from draftscope.app.models.pytorch.layers.building import build_stack
from draftscope.app.models.pytorch.layers.stack import Stack
from draftscope.app.progress import Monitor, Stage

_WIDTH = 256  # a whole number of any type's blocks
_SHAPE = BlockShape(_WIDTH, heads=4, kv_heads=4, head_size=64, epsilon=1e-5)
_FLOATS = {"BF16": torch.bfloat16, "F16": torch.float16, "F32": torch.float32, "int8": torch.bfloat16}


def _zeros(kind: str, rows: int) -> Tensor | Blocks:
    from gguf import GGMLQuantizationType, quant_shape_to_byte_shape

    if kind in _FLOATS:
        return torch.zeros(rows, _WIDTH, dtype=_FLOATS[kind])
    return Blocks(kind, np.zeros(quant_shape_to_byte_shape((rows, _WIDTH), GGMLQuantizationType[kind]), np.uint8))


def _matrix(kind: str, rows: int) -> Linear:
    pack = Packer([COMPILED_INT8 if kind == "int8" else COMPILED], torch.device("cpu"), torch.float32)
    return pack(_zeros(kind, rows))


def _tiny_stack(kind: str) -> Stack:
    qkv, out, gate_up, down = (_matrix(kind, parts * _WIDTH) for parts in (3, 1, 2, 1))
    ones = torch.ones(_WIDTH)
    return build_stack([Block(_SHAPE, ones, qkv, out, ones, gate_up, down)], rotary_frequencies(_SHAPE.head_size))


def _multiply(kind: str) -> None:
    _matrix(kind, _WIDTH)(torch.zeros(1, _WIDTH))


def _run_layer(kind: str) -> None:
    stack = _tiny_stack(kind)
    stack.run(torch.zeros(1, 1, _WIDTH), stack.new_cache(), None)


@torch.inference_mode()
def compile_kernels(types: Sequence[str], monitor: Monitor) -> None:
    """Processes that do this at once share the work: each passes over a kernel that another has in hand."""
    report = partial(monitor.report, compiling.ACTIVITY, stage=Stage.COMPILING)
    report(0.0)
    steps = cfuncs_of(lambda: [_tiny_stack(kind) for kind in types])
    # A product brings in the threads' loop, which is slow to compile, and so mustn't be left until last.
    left: list[Callable[[], object]] = [partial(_multiply, types[0]), *steps, partial(_run_layer, types[0])]
    count = len(left)
    while left:
        report(1 - (len(left) - 0.5) / count)
        if not (done := next(filter(call_unless_busy, left), None)):
            done = left[0]
            done()
        left.remove(done)
