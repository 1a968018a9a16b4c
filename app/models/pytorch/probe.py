"""Finds which kernels work on this machine, and which is fastest."""

import math
import time

import torch
from torch import Tensor

from draftscope.app.kernels.linear import (
    AMX,
    COMPILED,
    COMPILED_INT8,
    FBGEMM,
    ONEDNN,
    PORTABLE,
    STOCK,
    Kernel,
    Packer,
    stock_kernel,
)
from draftscope.app.models.pytorch.layers.block import Block, BlockShape, rotary_frequencies
from draftscope.app.models.pytorch.layers.building import build_stack
from draftscope.app.models.pytorch.layers.stack import Stack
from draftscope.app.progress import Monitor, Stage
from draftscope.app.storage.measurements import PROBED, Timings, remember_when_quiet, remembered, taken

_CANDIDATES = (STOCK, AMX, COMPILED, FBGEMM, ONEDNN, PORTABLE)
_SHAPE = BlockShape(width=1024, heads=16, kv_heads=8, head_size=64, epsilon=1e-5)
_LAYERS = 2  # together, more weights than most processors' caches hold
_WIDTHS = (1, 5)
_ROUNDS = 3
_REPEATS = 2
_HOPELESS = 3  # times the fastest kernel's time
_TRUSTED_DAYS = 30  # so that a disturbance which nothing detected doesn't decide for good
_MESSAGE = "Finding this machine's fastest kernel"


def _random_stack(kernel: Kernel, weights: list[Tensor]) -> Stack:
    ones = torch.ones(_SHAPE.width)
    blocks = []
    for _ in range(_LAYERS):
        qkv, out, gate_up, down = (kernel.pack(weight.clone(), None) for weight in weights)
        blocks.append(Block(_SHAPE, ones, qkv, out, ones, gate_up, down))
    return build_stack(blocks, rotary_frequencies(_SHAPE.head_size))


def _time_stack(stack: Stack, x: Tensor) -> float:
    repeats = []
    for _ in range(_REPEATS):
        cache = stack.new_cache()
        start = time.perf_counter()
        for width in _WIDTHS:
            stack.run(x[:, :width].clone(), cache, None)
        repeats.append(time.perf_counter() - start)
    return min(repeats)


@torch.inference_mode()
def _time_kernels(monitor: Monitor) -> Timings:
    """Times each kernel that matches stock torch. Some are private operators or need a compiler, and so may not."""

    def report(done: int) -> None:
        monitor.report(_MESSAGE, done / (len(_CANDIDATES) + _ROUNDS), stage=Stage.PROBING)

    generator = torch.Generator().manual_seed(0)
    sizes = ((2048, 1024), (1024, 1024), (6144, 1024), (1024, 3072))
    weights = [(torch.randn(size, generator=generator) / 50).bfloat16() for size in sizes]
    x = torch.randn(1, max(_WIDTHS), _SHAPE.width, generator=generator)
    outputs = {}
    stacks = {}
    for index, kernel in enumerate(_CANDIDATES):
        report(index)
        try:
            stack = _random_stack(kernel, weights)
            outputs[kernel] = stack.run(x.clone(), stack.new_cache(), None)
        except Exception:
            continue
        if torch.allclose(outputs[kernel], outputs[STOCK], atol=1e-3):
            stacks[kernel.label] = stack
    # The kernels take turns, so that another program's burst of work can't fall on one of them alone.
    timings = dict.fromkeys(stacks, math.inf)
    for index in range(len(_CANDIDATES), len(_CANDIDATES) + _ROUNDS):
        report(index)
        for label, stack in stacks.items():
            timings[label] = min(timings[label], _time_stack(stack, x))
        limit = _HOPELESS * min(timings.values())
        stacks = {label: stack for label, stack in stacks.items() if timings[label] <= limit}
    return timings


def _subject() -> str:
    return f"kernel probe on torch {torch.__version__} with {torch.get_num_threads()} threads"


def kernel_timings(monitor: Monitor) -> Timings:
    timings = remembered(_subject(), lambda: _time_kernels(monitor), _TRUSTED_DAYS)
    taken(PROBED).write(True)
    return timings


def probe_when_quiet(monitor: Monitor) -> None:
    """The probe for a process of low priority, which may have to do without."""
    if remember_when_quiet(_subject(), lambda: _time_kernels(monitor)):
        taken(PROBED).write(True)


def ranked_kernels(monitor: Monitor) -> list[Kernel]:
    timings = kernel_timings(monitor)
    seconds = {kernel: timings[kernel.label] for kernel in _CANDIDATES if kernel.label in timings}
    if AMX in seconds and COMPILED in seconds:  # they tie on the probe's narrow passes, and AMX wins the wider ones
        seconds[AMX] = min(seconds[AMX], seconds[COMPILED])
    return [*sorted(seconds, key=seconds.__getitem__), PORTABLE]


def choose_kernels(choice: str, device: torch.device, dtype: torch.dtype, int8: bool, monitor: Monitor) -> Packer:
    if device.type != "cpu" or choice == "stock":
        kernels = [stock_kernel(device, dtype)]
    elif choice == "portable":
        kernels = [PORTABLE]
    else:
        kernels = ranked_kernels(monitor)
        if int8 and COMPILED in kernels:
            kernels = [COMPILED_INT8]
    return Packer(kernels, device, dtype, graphs=device.type == "cuda" and choice == "graphs")
