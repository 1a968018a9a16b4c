"""The one loop that times a pass by its width. Importing this needs no torch."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from draftscope.app.analysis.width_costs import WidthCosts

PassTimer = Callable[[int], float]  # makes a pass over so many tokens, and gives its seconds
Samples = Mapping[int, list[float]]  # the seconds of each pass, by width

REPEATS = 3

_NARROW = 8  # wider passes take long and are seldom made, so they are timed in every other sweep
_NARROWEST = 4  # up to here they are quick and decide whether to guess at all, so they are timed twice in a sweep
_SINGLE_EVERY = 3
_FEWEST_WIDTHS = 3  # that are timed however late it is
_SHORTEST_S = 1e-9  # a server may report no time at all


def trimmed_mean(seconds: Sequence[float]) -> float:
    """The mean without the fastest and the slowest quarter, which is steadier than the median of so few."""
    cut = (len(seconds) + 1) // 4
    return max(_SHORTEST_S, statistics.fmean(sorted(seconds)[cut : len(seconds) - cut]))


def as_timed(samples: Samples) -> WidthCosts:
    """Each width by itself. Kernels work in tiles, so a wider pass can really be the quicker one."""
    return WidthCosts({width: trimmed_mean(seconds) for width, seconds in samples.items()})


def isotonic(samples: Samples) -> WidthCosts:
    """A curve that never falls. Neighbours out of order pool their times, so that most of them outvote a stall."""
    pools: list[tuple[list[int], list[float]]] = []
    for width in sorted(samples):
        widths = [width]
        seconds = samples[width]
        while pools and trimmed_mean(pools[-1][1]) > trimmed_mean(seconds):
            narrower, earlier = pools.pop()
            widths = narrower + widths
            seconds = earlier + seconds
        pools.append((widths, seconds))
    return WidthCosts({width: trimmed_mean(seconds) for widths, seconds in pools for width in widths})


def order_of_passes(widths: Sequence[int], repeats: int) -> Iterator[int]:
    """Sweeps, so that the machine's drift falls on all widths alike. The single pass, the unit, comes most often."""
    narrow = [width for width in widths if width <= _NARROW]
    narrowest = [width for width in widths if 1 < width <= _NARROWEST]
    for sweep in range(2 * repeats - 1):
        for place, width in enumerate([*(narrow if sweep % 2 else widths), *narrowest], 1):
            yield width
            if place % _SINGLE_EVERY == 0:
                yield 1


def time_widths(
    time_pass: PassTimer,
    widths: Sequence[int],
    report: Callable[[float], None],
    *,
    repeats: int = REPEATS,
    seconds: float = math.inf,
    fit: Callable[[Samples], WidthCosts] = as_timed,
) -> Iterator[WidthCosts]:
    """The curve so far, after each pass. Every width is timed at least `repeats` times, unless `seconds` run out.

    `widths` are timed in their order, which starts with 1. `report` is told the share that is done.
    """
    deadline = time.monotonic() + seconds
    order = list(order_of_passes(widths, repeats))
    samples: dict[int, list[float]] = {}
    time_pass(min(2, max(widths)))  # the first pass pays for setting things up
    for done, width in enumerate(order):
        if time.monotonic() > deadline and len(samples) >= min(_FEWEST_WIDTHS, len(widths)):
            return
        report(done / len(order))
        samples.setdefault(width, []).append(time_pass(width))
        yield fit(samples)
