"""How far passes and rounds are from the limits that memory bandwidth and arithmetic set.

    python -m scripts.bench_limits [--preset NAME] [--target MODEL --draft-model MODEL]

A pass can take no less than reading its weights once, nor than one multiply-add for each weight and token. The
limits are measured between the passes, because a shared machine's speed drifts.
"""

import argparse
from functools import partial
from statistics import fmean, median

import torch

from draftscope.app.decoding.nodes import Node, guessed_before
from draftscope.app.engine.engine import Engine
from draftscope.app.engine.plan import resolve
from draftscope.app.engine.request import Request
from draftscope.app.experiments.request import BENCHMARK_TOKENS
from draftscope.app.kernels.limits import Rates, cpu_meter, seconds_of
from draftscope.app.kernels.linear import AMX
from draftscope.app.progress import Monitor
from draftscope.app.settings.prompts import benchmark_prompts
from draftscope.app.trace.events import Committed, ModelInfo
from draftscope.app.trace.trace import Trace
from scripts.model_options import add_model_options, chosen_settings

_WIDTHS = (1, 2, 3, 4, 5, 6, 8, 16)
_CONTEXT = 128


class HardwareLimits:
    """The machine's limits of reading and arithmetic: the medians of all samples since the last `clear`."""

    def __init__(self, kernel: str) -> None:
        self._meter = cpu_meter(with_amx=kernel == AMX.label, in_bytes=kernel.startswith("compiled Q"))
        self._samples: list[Rates] = []

    def clear(self) -> None:
        self._samples.clear()

    def sample(self) -> None:
        self._samples.append(self._meter())

    @property
    def rates(self) -> tuple[float, float]:
        """Bytes and operations a second."""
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
            own.append(seconds_of(partial(cached.forward, range(width), range(-1, width - 1))))
            cached.commit([])
    print(
        "Memory gives {:.1f} GB/s, and arithmetic {:.0f} billion operations a second.\n".format(
            *(rate / 1e9 for rate in limits.rates)
        )
    )
    print(
        "| tokens | a pass, ms | in single passes | memory's limit | arithmetic's | over the limit |\n"
        + "|---" * 6
        + "|"
    )
    for width, own in seconds.items():
        took = median(own)
        memory, arithmetic = limits.floors(target.info, width)
        print(
            f"| {width} | {1000 * took:.1f} | {took / median(seconds[1]):.2f} | {1000 * memory:.0f} "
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
    add_model_options(parser)
    parser.add_argument("--repeats", type=int, default=7, help="of each width")
    parser.add_argument("--tokens", type=int, default=BENCHMARK_TOKENS)
    options = parser.parse_args()
    settings = chosen_settings(options)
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
