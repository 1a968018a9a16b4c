"""A GPU for machines without one. Its tensors are the CPU's, but are marked, and mix with others only as a GPU's do.

It finds misplaced tensors, and types that MPS lacks. It proves nothing about a real device's kernels or speed.
"""

import threading
from contextlib import contextmanager, nullcontext
from unittest.mock import Mock

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tests.simulated_graph import SimulatedGraph

_CPU = torch.device("cpu")
_READS = (Tensor.item, Tensor.tolist, Tensor.__bool__, Tensor.__int__, Tensor.__float__, Tensor.__index__)
_TAKE_EITHER = (Tensor.copy_, torch._has_compatible_shallow_copy_type, Tensor.data.__set__, Tensor.grad.__set__)
_INDEXING = (Tensor.__getitem__, Tensor.__setitem__)


def _tensors(value):
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            if isinstance(each, Tensor | list | tuple):
                yield from _tensors(each)


def _is_marked(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


class SimulatedGpu(TorchFunctionMode):
    def __init__(self, kind):
        super().__init__()
        self.device = torch.device(kind)
        self.fault = lambda function: None  # called before each operation on the device

    def _mark(self, result):
        for tensor in _tensors(result):
            if self.device.type == "mps" and (tensor.is_complex() or tensor.dtype == torch.float64):
                raise TypeError(f"MPS doesn't support {tensor.dtype}")
            tensor.untyped_storage().on_gpu = True
        return result

    def _move(self, tensor, *arguments, copy=False, **named):
        device, dtype, *_ = torch._C._nn._parse_to(*arguments, **named)
        if arguments and isinstance(arguments[0], Tensor) and _is_marked(arguments[0]):
            device = self.device
        to_gpu = _is_marked(tensor) if device is None else device.type == self.device.type
        moved = tensor.to(dtype or tensor.dtype, copy=copy or to_gpu != _is_marked(tensor))
        return self._mark(moved) if to_gpu else moved

    def __torch_function__(self, function, types, arguments=(), named=None):
        named = named or {}
        if function is Tensor.to:
            return self._move(*arguments, **named)
        if function is Tensor.cpu:
            return self._move(arguments[0], _CPU)
        if named.get("device") is not None:
            if torch.device(named["device"]).type != self.device.type:
                return function(*arguments, **named)
            self.fault(function)
            return self._mark(function(*arguments, **named | {"device": _CPU}).clone())

        inputs = list(_tensors([*arguments, *named.values()]))
        if not any(map(_is_marked, inputs)):
            return function(*arguments, **named)
        if function == Tensor.device.__get__:
            return self.device
        if function == Tensor.is_cpu.__get__:
            return False
        if function in (Tensor.numpy, Tensor.__array__):
            raise TypeError(f"can't convert {self.device} device type tensor to numpy")
        if function in _TAKE_EITHER or function in _READS:
            return function(*arguments, **named)
        takes_host_indices = function in _INDEXING and _is_marked(arguments[0])
        if not takes_host_indices and any(each.dim() and not _is_marked(each) for each in inputs):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {function.__name__}")
        self.fault(function)
        return self._mark(function(*arguments, **named))


@contextmanager
def simulated_gpu(kind="cuda"):
    """On this thread and on those that it starts. A fused step isn't compiled."""
    from draftscope.app.models.pytorch.layers import fused

    gpu, run = SimulatedGpu(kind), threading.Thread.run

    def run_with_gpu(thread):
        with gpu:
            run(thread)

    replacements = {
        "threading.Thread.run": run_with_gpu,
        "draftscope.app.models.pytorch.devices.is_present": lambda name: name in (kind, "cpu"),
        "draftscope.app.models.pytorch.layers.cuda_graphs._FIRST_SPANS": (128,),
        "draftscope.app.models.pytorch.layers.fused.has_compiler": lambda: True,
        "draftscope.app.models.pytorch.layers.fused.compiled": lambda step: step,
        "torch.cuda.CUDAGraph": SimulatedGraph,
        "torch.cuda.Stream": Mock,
        "torch.cuda.current_stream": Mock,
        "torch.cuda.stream": nullcontext,
        "torch.cuda.get_device_name": lambda device: "a simulated GPU",
        "torch.cuda.get_device_capability": lambda device: (0, 0),
        "torch.cuda.mem_get_info": lambda device: (8 * 10**9, 8 * 10**9),
        "torch.mps.empty_cache": lambda: None,
        "torch.accelerator.synchronize": lambda: None,
    }
    with pytest.MonkeyPatch.context() as patch, gpu:
        for name, replacement in replacements.items():
            patch.setattr(name, replacement)
        fused.unsupported_reason.cache_clear()
        try:
            yield gpu
        finally:
            fused.unsupported_reason.cache_clear()
