"""Sorts a stream's chunks into bursts: those that arrived together. No fixed gap suits both a CPU and a GPU."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import median
from typing import NamedTuple

USUAL_LATENESS = 0.02  # seconds by which a busy machine's scheduler may hold up a chunk
SHORTEST_PASS = 0.001  # seconds

_SHORT_SHARE = 0.05  # of the time; the gaps within rounds add up to less
_TOGETHER = 0.3  # of a short pass
_ANY_PASS = 0.02  # of it; the plain passes between a lookup's long rounds take more
_TOO_SOON = 0.6  # of a lone token's wait


class Arrival(NamedTuple):
    """A chunk with text."""

    at: float
    tokens: int = 1  # that it is sure to add; a parser may cut one token's text into several chunks
    gathered: bool = False  # it looks like several tokens, and the server doesn't say how many


class Burst(NamedTuple):
    chunks: range
    tokens: int
    wait: float  # from the last arrival of the burst before to its own last
    gathered: bool
    trickled: bool  # its chunks came in quick reads, as they do when a server writes them one by one

    @property
    def shares_chunks(self) -> bool:
        """Whether a chunk holds several of its tokens, which a parser may have held back."""
        return len(self.chunks) < self.tokens


def _short_pass(gaps: Sequence[float]) -> float:
    """The gap below which a small share of the time lies. The longest may be a stall, so it counts as the next one."""
    ordered = sorted(gaps)
    weights = [*ordered[:-1], ordered[-2]] if len(ordered) > 2 and ordered[-2] >= SHORTEST_PASS else ordered
    least = _SHORT_SHARE * sum(weights)
    return next(gap for gap, below in zip(ordered, accumulate(weights), strict=True) if below >= least)


def _cut_at(arrivals: Sequence[Arrival], starts: Sequence[int]) -> list[Burst]:
    bursts = []
    for start, stop in pairwise([*starts, len(arrivals)]):
        own = arrivals[start:stop]
        wait = own[-1].at - arrivals[start - 1].at if start else 0.0
        tokens = max(1, sum(each.tokens for each in own))
        gathered = any(each.gathered for each in own)
        trickled = any(0 < later.at - earlier.at < SHORTEST_PASS for earlier, later in pairwise(own))
        bursts.append(Burst(range(start, stop), tokens, wait, gathered, trickled))
    return bursts


def lone_waits(bursts: Sequence[Burst]) -> list[float]:
    """The waits for tokens that came alone. The first has none, and the last may yet get company."""
    return [burst.wait for burst in bursts[1:-1] if burst.tokens == 1 and not burst.gathered]


def bursts_of(arrivals: Sequence[Arrival]) -> list[Burst]:
    gaps = [later.at - earlier.at for earlier, later in pairwise(arrivals)]
    if not gaps:
        return _cut_at(arrivals, [0] if arrivals else [])
    short = _short_pass(gaps)
    together = min(max(_TOGETHER * short, SHORTEST_PASS), max(USUAL_LATENESS, _ANY_PASS * short))
    bursts = _cut_at(arrivals, [0, *(index + 1 for index, gap in enumerate(gaps) if gap > together)])
    if not (waits := lone_waits(bursts)):
        return bursts
    # Several tokens that come sooner than any pass could end are the rest of the burst before.
    soonest = min(_TOO_SOON * median(waits), USUAL_LATENESS)
    own = [burst for burst in bursts[1:] if burst.tokens == 1 or burst.wait > soonest]
    return _cut_at(arrivals, [0, *(burst.chunks.start for burst in own)])
