"""Weights rearranged into panels, and their product with float32 rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from draftscope.app.kernels.compiled import amx
from draftscope.app.kernels.compiled.memory import Array, allocate
from draftscope.app.kernels.compiled.packing import fill_panels
from draftscope.app.kernels.compiled.plan import Columns, KernelPlan, PassContext
from draftscope.app.kernels.compiled.product import PANEL, Product, Quantization, multiply, quantize
from draftscope.app.kernels.compiled.tile import UNROLL
from draftscope.app.kernels.rows import Rows

_TILE_TYPES = {torch.float32: np.float32, torch.bfloat16: np.uint16, torch.float16: np.int16, torch.int8: np.int8}
_QUANTIZED_AT_ONCE = 1 << 17  # weights, so that they stay in cache


def _quantized(weight: Tensor) -> tuple[Tensor, Tensor]:
    integers, scales = torch.empty(weight.shape, dtype=torch.int8), torch.empty(len(weight), 1)
    count = max(1, _QUANTIZED_AT_ONCE // weight.shape[1])
    for rows, out, scale in zip(weight.split(count), integers.split(count), scales.split(count), strict=True):
        floats = rows.float()
        scale.copy_(floats.abs().amax(1, keepdim=True).clamp_min(1e-12) / 127)
        out.copy_((floats / scale).round_())
    return integers, scales[:, 0]


def _panels(parts: Sequence[Rows[Tensor]], extra_rows: int, in_pairs: bool) -> Array:
    """The rows, packed into panels. `in_pairs` keeps the weights for two neighbouring inputs together, as one word."""
    dtype, row_bytes = parts[0].weight.dtype, parts[0].weight[0].nbytes
    zeros = np.zeros(row_bytes, np.uint8)
    places = [part.weight.data_ptr() + part.indices.numpy() * row_bytes for part in parts]
    addresses = np.concatenate([*places, np.full(extra_rows, zeros.ctypes.data)]).reshape(-1, PANEL)
    if dtype == torch.bfloat16 and not in_pairs:  # the tile wants a panel's two halves interleaved
        addresses = addresses.reshape(-1, 2, PANEL // 2).swapaxes(1, 2).reshape(-1, PANEL)
    words = allocate(addresses.size * row_bytes).view(np.int32 if in_pairs or dtype == torch.float32 else np.int16)
    panels = words.reshape(len(addresses), -1, PANEL)
    fill_panels(panels, np.ascontiguousarray(addresses))
    return panels if in_pairs else panels.view(_TILE_TYPES[dtype])


def padded_biases(bias: Tensor | None, outputs: int, columns: int) -> Array:
    biases = torch.zeros(outputs) if bias is None else bias.detach().float().reshape(outputs)
    return pad(biases, (0, columns - outputs)).numpy()


class PackedMatrix(ABC):
    """A matrix whose product is made of compiled steps."""

    _extra_inputs = 0

    def __init__(self, parts: Sequence[Rows[Any]], panel: int) -> None:
        self.outputs = sum(len(part.weight) for part in parts)
        self.inputs: int = parts[0].weight.shape[1]
        if any(part.weight.shape[1:] != (self.inputs,) for part in parts):  # the compiled loops check no bounds
            raise RuntimeError("The parts of a matrix differ in their number of inputs.")
        self.columns = self.outputs + -self.outputs % panel  # that its product writes

    @property
    def padded(self) -> bool:
        return bool(self.columns > self.outputs or self._extra_inputs)

    @property
    @abstractmethod
    def spare_columns(self) -> int:
        """The workspace columns needed for the inputs in the form that the product reads."""

    @abstractmethod
    def add_steps(
        self, plan: KernelPlan, source: Columns, target: Columns, spare: Columns, adds: bool = False
    ) -> None: ...

    @cached_property
    def _alone(self) -> tuple[KernelPlan, Columns, Columns]:
        plan, inputs = KernelPlan(), self.inputs + self._extra_inputs
        source, spare, target = (plan.columns(count) for count in (inputs, self.spare_columns, self.columns))
        self.add_steps(plan, source, target, spare)
        return plan, source, Columns(target.start, target.start + self.outputs)

    def __call__(self, x: Tensor) -> Tensor:
        if x.shape[-1] != self.inputs or x.dtype != torch.float32:
            raise RuntimeError(f"A matrix with {self.inputs} float32 inputs was given {x.shape[-1]} of {x.dtype}.")
        plan, source, target = self._alone
        rows = (pad(x, (0, self._extra_inputs)) if self._extra_inputs else x).detach().numpy()
        rows = rows.reshape(-1, rows.shape[-1])
        with plan.workspace(len(rows)) as workspace:
            source.of(workspace)[:] = rows
            plan.run(PassContext(workspace))
            out = target.of(workspace).copy()
        return torch.from_numpy(out.reshape(*x.shape[:-1], self.outputs))


class Matrix(PackedMatrix):
    """A matrix packed into panels. Its weights keep their value, unless they are quantized to int8."""

    _in_pairs = False

    def __init__(self, parts: Sequence[Rows[Tensor]], bias: Tensor | None, int8: bool = False) -> None:
        super().__init__(parts, PANEL)
        extra_outputs = self.columns - self.outputs
        self._extra_inputs = -self.inputs % (2 * UNROLL if int8 else UNROLL)
        self._int8 = int8
        dtype = parts[0].weight.dtype
        if not dtype.is_floating_point or dtype not in _TILE_TYPES or any(p.weight.dtype != dtype for p in parts):
            dtype = torch.float32
        ready, scales = [], []
        for part in parts:
            weight = part.weight.detach().to("cpu", dtype)
            weight = pad(weight, (0, self._extra_inputs)) if self._extra_inputs else weight.contiguous()
            weight, scale = _quantized(weight) if int8 else (weight, torch.ones(len(weight)))
            ready.append(part._replace(weight=weight.contiguous()))
            scales.append(scale[part.indices])
        self._scales = pad(torch.cat(scales), (0, extra_outputs)).numpy()
        self._biases = padded_biases(bias, self.outputs, self.columns)
        self._panels = _panels(ready, extra_outputs, self._in_pairs)

    @property
    def spare_columns(self) -> int:
        return self.inputs + self._extra_inputs

    def add_steps(self, plan: KernelPlan, source: Columns, target: Columns, spare: Columns, adds: bool = False) -> None:
        row_scale = -1
        if self._int8:
            integers = Columns(spare.start, spare.start + self._panels.shape[1] + 1)
            plan.add(quantize, Quantization(source, integers))
            source, row_scale = integers, integers.stop - 1
        product = Product(self._panels, self._scales, self._biases, source.start, row_scale, target.start, int(adds))
        plan.add(multiply, product, panels=self._panels)


class AmxMatrix(Matrix):
    _in_pairs = True

    def __init__(self, parts: Sequence[Rows[Tensor]], bias: Tensor | None) -> None:
        if not amx.usable():
            raise RuntimeError("This machine has no AMX.")
        if any(weight.dtype != torch.bfloat16 or weight.shape[1] % amx.STEP_INPUTS for weight, _ in parts):
            raise RuntimeError(f"AMX takes bfloat16 weights for a multiple of {amx.STEP_INPUTS} inputs.")
        super().__init__(parts, bias)

    @property
    def spare_columns(self) -> int:
        return amx.TERMS * self.inputs // 2

    def add_steps(self, plan: KernelPlan, source: Columns, target: Columns, spare: Columns, adds: bool = False) -> None:
        plan.add(amx.split, amx.Split(source, spare))
        product = Product(self._panels, self._scales, self._biases, spare.start, -1, target.start, int(adds))
        plan.add(amx.multiply_terms, product, panels=self._panels)
