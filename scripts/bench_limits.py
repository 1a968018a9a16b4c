"""How far passes and rounds are from the limits that memory bandwidth and arithmetic set.

    python -m scripts.bench_limits [--preset NAME]

A pass can take no less than reading its weights once, nor than one multiply-add for each weight and token. The
limits are measured between the passes, because a shared machine's speed drifts.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from statistics import fmean, median
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from msgspec.structs import replace
from numba import njit, prange, types
from numba.core import cgutils
from numba.extending import intrinsic

from draftscope.app.decoding.nodes import Node, guessed_before
from draftscope.app.engine.engine import Engine
from draftscope.app.engine.plan import resolve
from draftscope.app.engine.request import Request
from draftscope.app.experiments.request import BENCHMARK_TOKENS
from draftscope.app.kernels.compiled import amx
from draftscope.app.kernels.compiled.instructions import INT, LINE_BYTES, call, prefetch
from draftscope.app.kernels.compiled.memory import Array, allocate
from draftscope.app.kernels.compiled.threads import LAUNCH, thread_count
from draftscope.app.kernels.compiled.tile import WIDEST
from draftscope.app.kernels.linear import AMX
from draftscope.app.progress import Monitor
from draftscope.app.settings.presets import preset_named
from draftscope.app.settings.prompts import benchmark_prompts
from draftscope.app.trace.events import Committed, ModelInfo
from draftscope.app.trace.trace import Trace

_WIDTHS = (1, 4, 6, 8, 10, 16)
_CONTEXT = 128
_SWEPT_BYTES = 512 << 20
_PREFETCH_BYTES = 8192
_SUMS = 12  # enough independent ones to hide the latency
_STEPS = 2_000_000
_LANES = WIDEST.lanes


@intrinsic
def _multiply_adds(typing: Any, factor: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = ir.VectorType(ir.FloatType(), _LANES)
        each = builder.insert_element(floats([0.5] * _LANES), values[0], INT(0))
        sums = [cgutils.alloca_once_value(builder, floats([index + 2.0] * _LANES)) for index in range(_SUMS)]
        with cgutils.for_range(builder, INT(_STEPS)):
            for total in sums:
                builder.store(
                    call(builder, f"llvm.fmuladd.v{_LANES}f32", floats, builder.load(total), each, each), total
                )
        result = values[0]
        for total in sums:
            result = call(builder, f"llvm.vector.reduce.fadd.v{_LANES}f32", result.type, result, builder.load(total))
        return result

    return types.float32(types.float32), generate


@njit(parallel=True)
def _calculate(factors: Array) -> int:
    """Does nothing but multiply-adds, and gives their number."""
    for thread in prange(len(factors)):
        factors[thread] = _multiply_adds(factors[thread])
    return _LANES * _SUMS * _STEPS * len(factors)


@njit(parallel=True)
def _calculate_with_amx(factors: Array) -> int:
    done = 0
    for _ in prange(len(factors)):
        done += amx.run_at_peak(_STEPS // 10)
    return done


@njit(parallel=True)
def _sweep(lines: Array, address: int) -> int:
    total = 0
    for line in prange(len(lines)):
        prefetch(address + np.int64(line) * LINE_BYTES + _PREFETCH_BYTES)
        total += lines[line, 0]
    return total


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


class HardwareLimits:
    """The machine's limits of reading and arithmetic: the medians of all samples since the last `clear`."""

    def __init__(self, kernel: str) -> None:
        self._calculate = _calculate_with_amx if kernel == AMX.label else _calculate
        self._lines = allocate(_SWEPT_BYTES).view(np.int64).reshape(-1, LINE_BYTES // 8)
        self._lines.fill(1)
        self._samples: list[tuple[float, float]] = []
        self.sample()
        self.clear()

    def clear(self) -> None:
        self._samples.clear()

    def sample(self) -> None:
        with LAUNCH:
            reading = _seconds(partial(_sweep, self._lines, self._lines.ctypes.data))
            start = time.perf_counter()
            multiply_adds = self._calculate(np.full(thread_count(), 0.5, np.float32))
        self._samples.append((_SWEPT_BYTES / reading, 2 * multiply_adds / (time.perf_counter() - start)))

    @property
    def rates(self) -> tuple[float, float]:
        """Bytes and floating-point operations a second."""
        return median(each[0] for each in self._samples), median(each[1] for each in self._samples)

    def floors(self, model: ModelInfo, width: int) -> tuple[float, float]:
        bandwidth, arithmetic = self.rates
        return model.memory_bytes / bandwidth, 2 * model.parameters * width / arithmetic


@torch.inference_mode()
def time_passes(engine: Engine, limits: HardwareLimits, repeats: int) -> None:
    target = engine.models.target
    cached = target.new_cache(max(_WIDTHS))
    seconds = {width: list[float]() for width in _WIDTHS}
    cached.prefill(range(_CONTEXT))
    for _ in range(repeats):
        for width, own in seconds.items():
            limits.sample()
            own.append(_seconds(partial(cached.forward, range(width), range(-1, width - 1))))
            cached.commit([])
    print("Memory gives {:.1f} GB/s, and arithmetic {:.0f} GFLOPS.\n".format(*(rate / 1e9 for rate in limits.rates)))
    print(
        "| tokens | a pass, ms | in single passes | memory's limit | arithmetic's | over the limit |\n"
        + "|---" * 6
        + "|"
    )
    for width, own in seconds.items():
        took = median(own)
        memory, arithmetic = limits.floors(target.info, width)
        print(
            f"| {width} | {1000 * took:.0f} | {took / median(seconds[1]):.2f} | {1000 * memory:.0f} "
            f"| {1000 * arithmetic:.0f} | {took / max(memory, arithmetic):.2f} |"
        )


def time_rounds(engine: Engine, limits: HardwareLimits, request: Request, name: str) -> None:
    """Times a run's rounds against the limits. Drafting's is one reading of the drafter for each level of guesses."""
    limits.clear()
    stream = engine.run(request, Monitor())
    trace = Trace.of([next(stream)])
    for event in stream:
        trace.append(event)
        if isinstance(event, Committed):
            limits.sample()
    header = trace.header
    totals = trace.totals[-1]
    guesses = [[Node(guess.token, guess.parent, 0) for guess in each.drafted.guesses] for each in trace.rounds]
    checking = fmean(max(limits.floors(header.target, 1 + len(each))) for each in guesses)
    drafting = fmean(max(map(len, guessed_before(each))) for each in guesses) * limits.floors(header.drafter, 1)[0]
    verify, draft, other = (each / totals.rounds for each in (totals.verify_s, totals.draft_s, totals.other_s))
    milliseconds = " | ".join(f"{1000 * each:.1f}" for each in (verify, checking, draft, drafting, other))
    over = (verify + draft + other) / (checking + drafting)
    print(f"| {name} | {1 + fmean(map(len, guesses)):.1f} | {milliseconds} | {over:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="showcase")
    parser.add_argument("--repeats", type=int, default=7, help="of each width")
    parser.add_argument("--tokens", type=int, default=BENCHMARK_TOKENS)
    options = parser.parse_args()
    settings = replace(preset_named(options.preset).settings, max_new_tokens=options.tokens, device="cpu")
    engine = Engine()
    engine.load_target(resolve(settings, Monitor()), Monitor())
    limits = HardwareLimits(engine.models.target.info.kernel)
    time_passes(engine, limits, options.repeats)
    print("\n| mean round | tokens checked | pass, ms | its limit | drafting | its limit | rest | over the limit |")
    print("|---" * 8 + "|")
    for kind, prompt in {prompt.kind: prompt for prompt in benchmark_prompts()}.items():
        time_rounds(engine, limits, Request(prompt.applied_to(settings)), kind)


if __name__ == "__main__":
    main()
