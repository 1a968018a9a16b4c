"""What a stream's bursts show of the way that it came: through a buffer, over a poor network, or straight."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import median, quantiles

from draftscope.app.servers.inference.bursts import Burst, lone_waits

FEW = 0.1  # of the bursts or tokens

_SHORTEST_TICK = 0.095  # seconds; below it, a GPU's rounds are as even as a timer
# The seconds by which a timer's waits may differ. The less else speaks for a timer, the more even they have to be.
_LOOSE_TICK = 0.004
_USUAL_TICK = 0.002
_EXACT_TICK = 0.0006
_TICK_STEP = 0.05  # seconds; timers are set to multiples of it
_WIDE_SPREAD = 1.5  # tokens; plain ones fill every tick alike, to within one
_ALIKE = 0.1  # of a wait
_COMPARED = 3  # earlier bursts of the same size


def _sizes(bursts: Sequence[Burst]) -> list[int]:
    """Without the first and the last, which the reply's start and end have cut."""
    return [burst.tokens for burst in bursts[1:-1]]


def _trickles(bursts: Sequence[Burst]) -> bool:
    """A server writes token by token, where a buffer is flushed in one write."""
    several = [burst for burst in bursts[1:] if len(burst.chunks) > 1]
    return sum(burst.trickled for burst in several) > FEW * len(several)


def _tick_noise(bursts: Sequence[Burst]) -> float:
    """How unevenly the bursts come, in seconds. Infinite where they can't be a timer's flushes."""
    waits = [burst.wait for burst in bursts[1:-1]]
    tick = median(waits)
    if tick < _SHORTEST_TICK or all(len(burst.chunks) == 1 for burst in bursts[1:-1]):
        return math.inf
    return median(abs(wait - tick) for wait in waits)


def _is_even_server(bursts: Sequence[Burst]) -> bool:
    """Whether even waits are a server's: they bring one token as well as many, and nobody sets a timer to them."""
    sizes = _sizes(bursts)
    tick = median(burst.wait for burst in bursts[1:-1])
    is_round_number = abs(tick - _TICK_STEP * round(tick / _TICK_STEP)) <= _LOOSE_TICK
    return not is_round_number and bursts[0].tokens == 1 and max(sizes) > 2 and sizes.count(1) >= FEW * len(sizes)


def is_buffered(bursts: Sequence[Burst]) -> bool:
    """Whether they are the flushes of a buffer that waits for some bytes, some chunks or a timer."""
    lets_one_through = bursts[0].tokens == 1 or len(lone_waits(bursts)) >= 2  # the prefill's token comes alone
    ticks = _tick_noise(bursts) <= (_EXACT_TICK if _trickles(bursts) else _LOOSE_TICK)
    return not lets_one_through or (ticks and not _is_even_server(bursts))


def is_near(bursts: Sequence[Burst]) -> bool:
    """Whether so many bursts trickle that nothing can lie in their way. Any noise is then the server's own."""
    return sum(burst.trickled for burst in bursts) >= max(3, sum(len(burst.chunks) > 1 for burst in bursts) / 3)


def is_punctual(bursts: Sequence[Burst], pace: float) -> bool:
    """Whether bursts of one size take alike, and few come too soon for a pass. A poor network smears their times."""
    earlier = defaultdict[int, list[float]](list)
    alike = []
    for before, burst in pairwise(bursts[:-1]):
        waits = earlier[burst.tokens]
        is_alike = any(abs(wait - burst.wait) <= _ALIKE * wait for wait in waits[-_COMPARED:] or [before.wait])
        if waits or is_alike:
            alike.append(is_alike)
        waits.append(burst.wait)
    least = (len(alike) + math.sqrt(len(alike))) / 2  # of a few, half are often alike by chance
    early = sum(burst.wait < pace / 2 for burst in bursts[1:-1])
    return (is_near(bursts) or sum(alike) >= max(2, least)) and 2 * early <= sum(size > 1 for size in _sizes(bursts))


def leaves_no_doubt(bursts: Sequence[Burst]) -> bool:
    """Whether no buffer gives such bursts. A quick timer lets lone tokens through, but spreads them evenly."""
    sizes = _sizes(bursts)
    is_irregular = max(sizes) > 2 or {(1, 1), (2, 2)} <= set(pairwise(sizes))
    has_lone = is_irregular and sizes.count(1) >= max(2, FEW * len(sizes))
    lower, _, upper = quantiles(sizes, method="inclusive")
    outpaces_timers = median(burst.wait for burst in bursts[1:-1]) < _SHORTEST_TICK and upper - lower >= _WIDE_SPREAD
    return _trickles(bursts) or has_lone or (bursts[0].tokens == 1 and outpaces_timers)


def is_whole_rounds(bursts: Sequence[Burst]) -> bool:
    """Whether they are rounds that keep a steady pace, because nearly every guess is accepted."""
    sizes = _sizes(bursts)
    are_whole = max(sizes) > 2 and sizes.count(max(sizes)) >= (1 - 2 * FEW) * len(sizes)
    return are_whole and bursts[0].tokens == 1 and _trickles(bursts) and _tick_noise(bursts) > _USUAL_TICK
