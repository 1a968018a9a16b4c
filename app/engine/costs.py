"""What a guess and a wider pass cost on this machine, for automatic k."""

import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from app import VERSION
from app.decoding.depth import AUTO_MAX_K, AutoDepth, Budget, Costs, FixedDepth
from app.decoding.protocols import Drafter, Target
from app.decoding.sampling import Sampler
from app.drafters.kind import RunContext
from app.drafters.registry import DRAFTERS
from app.models.model import Model
from app.progress import Monitor
from app.settings.schema import Settings
from app.storage.measurements import Timings, remembered

_WIDTHS = (1, 2, 4, 5, 6, 7, 8, 10, 11, 12, 13, AUTO_MAX_K + 1)
_FAR_WIDTHS = (24, 32, 48, 64)  # beyond any k, to show where width stops being free
_CONTEXT = 32
_REPEATS = 5
_GUESSES = 4
_MESSAGE = "Measuring what a guess costs here (first run only)"


def filler(model: Model, count: int) -> list[int]:
    """A pass costs the same whatever its tokens, as long as they vary enough to spread over experts."""
    return [(11 + 37 * index) % min(model.vocabulary.size, model.vocabulary_size) for index in range(count)]


def pass_seconds(model: Model, cached: Target, width: int) -> float:
    start = time.perf_counter()
    logits, _ = cached.score(filler(model, width), range(-1, width - 1))
    float(logits.float().softmax(-1)[-1, 0])  # reading a value waits for the device
    seconds = time.perf_counter() - start
    cached.keep([0])
    return seconds


def _relative_widths(target: Model, widths: Sequence[int], monitor: Monitor) -> Timings:
    sweeps = []
    for repeat in range(_REPEATS):
        monitor.report(_MESSAGE, repeat / _REPEATS)
        cached = target.new_cache(max(widths))
        cached.read(filler(target, 2))
        sweeps.append([pass_seconds(target, cached, width) for width in widths])
    seconds = np.median(sweeps, axis=0)
    # Noise must not make a wider pass look cheaper: take the middle of the two rising envelopes.
    rising = (np.maximum.accumulate(seconds) + np.minimum.accumulate(seconds[::-1])[::-1]) / 2
    return {str(width): float(value / rising[0]) for width, value in zip(widths, rising, strict=True)}


def _guess_ratios(target: Model, drafter: Drafter, taps: tuple[int, ...]) -> Iterator[float]:
    cached, tokens = target.new_cache(0, taps=taps), filler(target, min(_CONTEXT, target.context // 4))
    drafter.start(tokens, cached.read(tokens[:-1])[1])
    for token in filler(target, _REPEATS):
        start = time.perf_counter()
        guesses = drafter.propose(tokens, Budget(FixedDepth(_GUESSES), _GUESSES, ()))
        drafted = time.perf_counter()
        logits, hidden = cached.read(tokens[-1:])
        float(logits[0, 0])
        yield (drafted - start) / (_GUESSES if guesses else 1) / (time.perf_counter() - drafted)
        tokens = [*tokens, token]
        drafter.commit(tokens, hidden)


def _by_guesses(measured: dict[int, float]) -> Sequence[float]:
    costs = np.interp(range(1, AUTO_MAX_K + 2), list(measured), list(measured.values()))
    # Each row also has to be judged and recorded, so no guess is ever quite free.
    return [float(cost) + 0.005 * guesses for guesses, cost in enumerate(costs)]


def _subject(target: Model) -> str:
    return f"{target.info} in {VERSION} on {target.machine}"


def measure_widths(target: Model, monitor: Monitor, far: bool = False) -> dict[int, float]:
    widths = [width for width in (*_WIDTHS, *(_FAR_WIDTHS if far else ())) if width < target.context // 2] or [1]
    costs = remembered(f"widths {widths} of {_subject(target)}", lambda: _relative_widths(target, widths, monitor))
    return {int(width): round(cost, 4) for width, cost in costs.items()}


def measure_costs(run: RunContext, monitor: Monitor) -> Costs:
    by_guesses = _by_guesses(measure_widths(run.target, monitor))
    if run.weights is None:  # without a network to run, guessing takes no time to speak of
        return Costs(0.0, by_guesses)

    def time_guesses() -> Timings:
        drafter = DRAFTERS[run.settings.drafter].new_drafter(replace(run, sampler=Sampler(Settings())))
        return {"guess": statistics.median(_guess_ratios(run.target, drafter, run.taps))}

    guess = remembered(f"{run.weights.info} x {run.settings.branches} for {_subject(run.target)}", time_guesses)
    return Costs(guess["guess"], by_guesses)


def new_policy(run: RunContext, monitor: Monitor) -> FixedDepth:
    settings = run.settings
    if not settings.speculates:
        return FixedDepth(0)
    return AutoDepth(measure_costs(run, monitor)) if settings.k == "auto" else FixedDepth(settings.k)
