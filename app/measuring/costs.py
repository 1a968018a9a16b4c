"""What a guess and a wider pass cost on this machine, for automatic k."""

import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from draftscope.app.decoding.depth import AUTO_MAX_K, Budget, Costs, FixedDepth
from draftscope.app.decoding.model import Model
from draftscope.app.decoding.nodes import guessed_before
from draftscope.app.decoding.protocols import Target
from draftscope.app.decoding.sampling import Sampler
from draftscope.app.drafters.kind import RunContext
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings
from draftscope.app.storage.measurements import Timings, remembered

_WIDTHS = (*range(1, 14), AUTO_MAX_K + 1)  # kernels work in tiles, so a width's neighbours say little about it
_FAR_WIDTHS = (24, 32, 48, 64)  # beyond any k, to show where width stops being free
_NARROW = 8  # wider passes take long and are seldom made, so they are timed in every other sweep
_NARROWEST = 4  # up to here they are quick and decide whether to guess at all, so they are timed twice in a sweep
_SINGLE_EVERY = 3
_CONTEXT = 32
_REPEATS = 5
_STEPS, _ROWS = 4, 3  # of the drafter, when it is timed
_LEAST_ROW_COST = 0.03  # in guesses
_MESSAGE = "Measuring what a guess costs here (first run only)"


def filler(model: Model, count: int) -> list[int]:
    """A pass costs the same whatever its tokens, as long as they vary enough to spread over experts."""
    return [(11 + 37 * index) % min(model.vocabulary.size, model.vocabulary_size) for index in range(count)]


def pass_seconds(model: Model, cached: Target, width: int) -> float:
    start = time.perf_counter()
    logits, _ = cached.forward(filler(model, width), range(-1, width - 1))
    float(logits.float().softmax(-1)[-1, 0])  # reading a value waits for the device
    seconds = time.perf_counter() - start
    cached.commit([0])
    return seconds


def _typical(seconds: Sequence[float]) -> float:
    """The mean without the fastest and the slowest quarter, which is steadier than the median of so few."""
    cut = (len(seconds) + 1) // 4
    return statistics.fmean(sorted(seconds)[cut : len(seconds) - cut])


def _rising(samples: Sequence[list[float]]) -> list[float]:
    """Isotonic regression: neighbours that are out of order pool their times, so that most of them outvote a stall."""
    pools: list[tuple[list[float], int]] = []
    for seconds in samples:
        count = 1
        while pools and _typical(pools[-1][0]) > _typical(seconds):
            earlier, more = pools.pop()
            seconds = earlier + seconds
            count = count + more
        pools.append((seconds, count))
    return [_typical(seconds) for seconds, count in pools for _ in range(count)]


def _relative_widths(target: Model, widths: Sequence[int], monitor: Monitor) -> Timings:
    """Every cost is divided by the single pass, so that is timed most often, and never as a new cache's first."""
    samples = defaultdict[int, list[float]](list)
    for repeat in range(_REPEATS):
        monitor.report(_MESSAGE, repeat / _REPEATS)
        cached = target.new_cache(max(widths))
        cached.prefill(filler(target, 1))
        pass_seconds(target, cached, 1)
        sweep = [width for width in widths if width <= _NARROW or repeat % 2 == 0]
        for index, width in enumerate([*sweep, *(width for width in widths if 1 < width <= _NARROWEST)]):
            for each in (width, 1) if index % _SINGLE_EVERY == _SINGLE_EVERY - 1 else (width,):
                samples[each].append(pass_seconds(target, cached, each))
    rising = _rising([samples[width] for width in widths])
    return {str(width): value / rising[0] for width, value in zip(widths, rising, strict=True)}


class _Steps(FixedDepth):
    """Stops as automatic k does, without saying so beforehand: a drafter may work ahead for the whole limit."""

    def __init__(self, steps: int) -> None:
        super().__init__(AUTO_MAX_K)
        self._steps = steps

    def stop_reason(self, confidences: Sequence[float], upcoming: float | None) -> str | None:
        return "enough" if len(confidences) >= self._steps else None


def _drafting_costs(run: RunContext, branching: bool) -> Timings:
    """From drafters that take turns: one makes a single step a round, one several, and one several with branches."""
    target = run.target
    kind = DRAFTERS[run.settings.drafter]
    plans = [(1, run.settings), (_STEPS, run.settings)]
    plans += [(_STEPS, structs.replace(run.settings, branches=_ROWS, tree_nodes=_STEPS))] * branching
    drafters = [kind.new_drafter(replace(run, settings=each, sampler=Sampler(Settings()))) for _, each in plans]
    text = filler(target, min(_CONTEXT, target.context // 4) + _REPEATS)  # repeats would invite a drafter to copy
    cached = target.new_cache(0, taps=run.taps)
    tokens = text[:-_REPEATS]
    hidden = cached.prefill(tokens[:-1])[1]
    readings = []
    for drafter in drafters:
        start = time.perf_counter()
        drafter.start(tokens, hidden)
        readings.append((time.perf_counter() - start) / len(tokens))
    samples: list[list[float]] = [[] for _ in drafters]
    passes = []
    depth = 1
    for token in text[-_REPEATS:]:
        for drafter, (steps, _), seconds in zip(drafters, plans, samples, strict=True):
            start = time.perf_counter()
            guesses = drafter.propose(tokens, Budget(_Steps(steps), AUTO_MAX_K, ()))
            seconds.append(time.perf_counter() - start)
            depth = max(depth, *map(len, guessed_before(guesses)))
        start = time.perf_counter()
        logits, hidden = cached.prefill(tokens[-1:])
        float(logits[0, 0])
        passes.append(time.perf_counter() - start)
        tokens = [*tokens, token]
        for drafter in drafters:
            drafter.commit(tokens, hidden)
    single = _typical(passes)
    further = max(1, depth - 1)
    first, chain, *tree = (_typical(seconds) / single for seconds in samples)
    guess = max(0.0, chain - first) / further
    return {
        "guess": guess,
        "opening": max(0.0, first - guess),
        "extra_row": max([_LEAST_ROW_COST * guess, *((each - chain) / further / (_ROWS - 1) for each in tree)]),
        "reading": min(readings) / single,
    }


def _by_guesses(measured: dict[int, float]) -> Sequence[float]:
    costs = np.interp(range(1, AUTO_MAX_K + 2), list(measured), list(measured.values()))
    # Each row also has to be judged and recorded, so no guess is ever quite free.
    return [float(cost) + 0.005 * guesses for guesses, cost in enumerate(costs)]


def _subject(target: Model) -> str:
    return f"{target.info} on {target.machine}"


def measure_widths(target: Model, monitor: Monitor, far: bool = False) -> dict[int, float]:
    widths = [width for width in (*_WIDTHS, *(_FAR_WIDTHS if far else ())) if width <= target.context // 4] or [1]
    costs = remembered(f"widths {widths} of {_subject(target)}", lambda: _relative_widths(target, widths, monitor))
    return {int(width): round(cost, 4) for width, cost in costs.items()}


def measure_costs(run: RunContext, monitor: Monitor, branching: bool = False) -> Costs:
    by_guesses = _by_guesses(measure_widths(run.target, monitor))
    if run.weights is None:  # without a network to run, guessing takes no time to speak of
        return Costs(0.0, by_guesses)
    subject = (
        f"drafting by {run.weights.info} x {run.settings.branches}, branching {branching}, for {_subject(run.target)}"
    )
    return Costs(by_guesses=by_guesses, **remembered(subject, lambda: _drafting_costs(run, branching)))
