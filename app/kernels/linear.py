"""Matrix products whose cost stays flat over a few rows, which is what makes a check nearly free."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from draftscope.app.kernels.blocks import Blocks
from draftscope.app.kernels.rows import Rows

Linear = Callable[[Tensor], Tensor]

_FLOAT16_TOLERANCE = 2.0**-24
_AMX_INPUTS = 32


@dataclass(frozen=True)
class Kernel:
    """One way to pack a matrix and multiply by it."""

    label: str
    pack: Callable[[Tensor, Tensor | None], Linear]
    bytes_per_weight: int | None = 4  # None if weights stay as they are stored
    pack_parts: Callable[[Sequence[Rows[Tensor]], Tensor | None], Linear] | None = None  # without joining them first
    takes: Callable[[Tensor], bool] = lambda weight: True


def _compiled_kernel(label: str, int8: bool) -> Kernel:
    def pack_parts(parts: Sequence[Rows[Tensor]], bias: Tensor | None) -> Linear:
        from draftscope.app.kernels.compiled.matrix import Matrix

        return Matrix(parts, bias, int8)

    return Kernel(label, lambda weight, bias: pack_parts([Rows(weight)], bias), 1 if int8 else None, pack_parts)


def _pack_amx(parts: Sequence[Rows[Tensor]], bias: Tensor | None) -> Linear:
    from draftscope.app.kernels.compiled.matrix import AmxMatrix

    return AmxMatrix(parts, bias)


def _suits_amx(weight: Tensor) -> bool:
    return weight.dtype == torch.bfloat16 and weight.shape[1] % _AMX_INPUTS == 0


def fits_float16(weight: Tensor) -> bool:
    return bool((weight.half().float() - weight.float()).abs().max() <= _FLOAT16_TOLERANCE)


def _pack_float16(weight: Tensor, bias: Tensor | None) -> Linear:
    packed = torch.ops.quantized.linear_prepack_fp16(weight.float(), bias)
    product = torch.ops.quantized.linear_dynamic_fp16.default
    return lambda x: product(x, packed)


def _pack_onednn(weight: Tensor, bias: Tensor | None) -> Linear:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.float().contiguous(), 4)
    product = torch.ops.mkldnn._linear_pointwise.default
    return lambda x: product(x, packed, bias, "none", [], "")


def _pack_transposed(stored: Tensor, bias: Tensor | None) -> Linear:
    weight = stored.float().contiguous()

    def product(x: Tensor) -> Tensor:
        rows = x.reshape(-1, x.shape[-1])
        count = len(rows)
        if count % 4 == 3:  # BLAS works in fours, and three rows cost more than four
            rows = functional.pad(rows, (0, 0, 0, 1))
        out = (weight @ rows.T).T[:count].clone(memory_format=torch.contiguous_format).view(*x.shape[:-1], -1)
        return out if bias is None else out.add_(bias)

    return product


def stock_kernel(device: torch.device, dtype: torch.dtype) -> Kernel:
    def pack(weight: Tensor, bias: Tensor | None) -> Linear:
        return partial(functional.linear, weight=weight.to(device, dtype), bias=bias)

    where = "stock" if device.type == "cpu" else device.type
    return Kernel(f"{where} {str(dtype).removeprefix('torch.')}", pack, dtype.itemsize)


COMPILED = _compiled_kernel("compiled", int8=False)
COMPILED_INT8 = _compiled_kernel("compiled int8", int8=True)
AMX = Kernel("compiled AMX", lambda weight, bias: _pack_amx([Rows(weight)], bias), None, _pack_amx, _suits_amx)
FBGEMM = Kernel("fbgemm float16", _pack_float16, 2, takes=fits_float16)
ONEDNN = Kernel("oneDNN float32", _pack_onednn)
PORTABLE = Kernel("portable float32", _pack_transposed)
STOCK = stock_kernel(torch.device("cpu"), torch.float32)


class Packer:
    """Turns a model's matrices into products, each with the first kernel that leaves it unchanged."""

    def __init__(
        self, kernels: Sequence[Kernel], device: torch.device, dtype: torch.dtype, graphs: bool = False
    ) -> None:
        self.kernels = kernels
        self.device = device
        self.dtype = dtype
        self.graphs = graphs  # whether the lean pass should run as CUDA graphs
        self._packed: list[tuple[Kernel, int]] = []

    def __call__(self, weight: Tensor | Blocks, bias: Tensor | None = None) -> Linear:
        if isinstance(weight, Blocks):
            return self.fused([Rows(weight)], bias)
        kernel = next(each for each in self.kernels if each.takes(weight))
        self._packed.append((kernel, weight.numel() * (kernel.bytes_per_weight or weight.itemsize)))
        return kernel.pack(weight.detach(), None if bias is None else self.place(bias))

    def fused(self, parts: Sequence[Rows[Any]], bias: Tensor | None = None) -> Linear:
        """One product for several matrices that share their input. Only the compiled kernels take `Blocks`."""
        if any(isinstance(part.weight, Blocks) for part in parts):
            from draftscope.app.kernels.compiled.block_matrix import pack_as_stored

            self._packed.append((COMPILED, sum(part.weight.nbytes for part in parts)))
            return pack_as_stored(parts, bias)
        kernel = next(
            each for each in self.kernels if each.pack_parts is None or all(each.takes(part.weight) for part in parts)
        )
        if kernel.pack_parts is None:
            return self(torch.cat([weight if order is None else weight[order] for weight, order in parts]), bias)
        size = sum(weight.numel() * (kernel.bytes_per_weight or weight.itemsize) for weight, _ in parts)
        self._packed.append((kernel, size))
        return kernel.pack_parts(parts, None if bias is None else self.place(bias))

    def fall_back_to_stock(self) -> None:
        self.kernels, self._packed = [stock_kernel(self.device, self.dtype)], []

    def place(self, tensor: Tensor) -> Tensor:
        return tensor.detach().to(self.device, self.dtype).contiguous()

    @property
    def label(self) -> str:
        used = Counter(kernel.label for kernel, _ in self._packed)
        return " + ".join(label for label, _ in used.most_common()) or self.kernels[0].label

    @property
    def used(self) -> set[Kernel]:
        return {kernel for kernel, _ in self._packed}

    @property
    def packed_bytes(self) -> int:
        return sum(size for _, size in self._packed)
