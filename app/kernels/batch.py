"""A matrix product for running the target over wide batches, where arithmetic is the limit and not memory.

Training text need not be exact. Integers are nearly four times as fast as float32 on a processor with VNNI.
"""

from functools import cache
from math import gcd

import torch
from torch import Tensor

from draftscope.app.kernels.linear import Kernel

_BLOCK = 64
_ZERO_POINT = 128


@cache
def _hadamard(size: int) -> Tensor:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5, _hadamard(size // 2))


def _quantized(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Rows of at most 127, and their scales. A rotation first spreads each outlier over its block."""
    block = gcd(rows.shape[-1], _BLOCK)
    rotated = (rows.reshape(-1, block) @ _hadamard(block)).view(-1, rows.shape[-1])
    scales = rotated.abs().amax(-1, keepdim=True).clamp_min_(1e-12).div_(127)
    return rotated.div_(scales), scales


class BatchMatrix:
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        integers, scales = _quantized(weight.float())
        self._weight = torch.ops.onednn.qlinear_prepack(integers.round_().to(torch.int8), None)
        self._scales = scales.flatten()
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._bias = bias

    def __call__(self, x: Tensor) -> Tensor:
        rows, row_scales = _quantized(x)
        unsigned = rows.add_(_ZERO_POINT + 0.5).int().to(torch.uint8)
        weight = (self._weight, self._scales, self._zeros, None)
        out: Tensor = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, _ZERO_POINT, *weight, 1.0, 0, torch.float32, "none", [], ""
        )
        out = out.mul_(row_scales).view(*x.shape[:-1], -1)
        return out if self._bias is None else out.add_(self._bias)


BATCH_INT8 = Kernel("oneDNN int8", BatchMatrix, 1)
