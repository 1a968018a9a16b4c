"""Whether a stream's bursts are its server's rounds.

Plain decoding also arrives in bursts if something holds its tokens up. But it keeps its pace: two bursts in a row
take as long as their tokens do one by one. Rounds don't.
"""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from draftscope.app.servers.inference.bursts import USUAL_LATENESS, Burst, lone_waits
from draftscope.app.servers.inference.path import FEW, is_buffered, is_punctual, is_whole_rounds, leaves_no_doubt
from draftscope.app.trace.events import Arrivals

_FEWEST_BURSTS = 5
_RECENT = 32  # lone tokens that give the pace, which drifts as the context grows
_PACE_NOISE = 0.1  # of the time that some tokens take
_RESTLESS_NOISE = 0.15  # where lone tokens differ by more than that
_CLEAR = 2.5  # times the noise
_CATCHING_UP = 0.75  # a wait below this share of a pass follows a chunk that was late
_TWO_ROUNDS = 1.8  # times the usual round
_NONE = Burst(range(0), 0, 0.0, gathered=False, trickled=False)


def _lower_quartile(waits: Sequence[float]) -> float:
    return sorted(waits)[len(waits) // 4]


def _plain_pace(bursts: Sequence[Burst]) -> float:
    """The seconds a token, if this were plain decoding. Without lone tokens, the fewest that it could be."""
    if lone := lone_waits(bursts):
        usual = median(lone[-_RECENT:])
        quick = _lower_quartile([burst.wait for burst in bursts[1:-1]])
        return usual if usual * _CATCHING_UP < quick else quick  # a few lone tokens may all end long rounds
    smallest = min((burst.tokens for burst in bursts[1:-1]), default=0)
    return median([burst.wait for burst in bursts[1:-1] if burst.tokens == smallest] or [0.0]) / (smallest + 1)


class Evidence:
    """What the bursts so far show."""

    def __init__(self, bursts: Sequence[Burst]) -> None:
        self._bursts = bursts
        self._lone = lone_waits(bursts)[-_RECENT:]
        self._pace = _plain_pace(bursts)
        spread = median(abs(wait - self._pace) for wait in self._lone) if self._lone else 0.0
        self._noise = _PACE_NOISE if 2 * spread <= _PACE_NOISE * self._pace else _RESTLESS_NOISE
        overdue = [burst.wait - self._pace for burst, after in pairwise(bursts[1:-1]) if self._catches_up(after)]
        self._lateness = max(USUAL_LATENESS, 8 * spread, 3 * max(overdue, default=0.0))
        self._usual_round = median([burst.wait for burst in bursts[1:] if burst.tokens > 1] or [0.0])

    def finding(self) -> Arrivals:
        bursts = self._bursts
        tokens = sum(burst.tokens for burst in bursts)
        if len(bursts) < _FEWEST_BURSTS:
            return "buffered" if tokens > 4 * _FEWEST_BURSTS else "too few"
        if is_buffered(bursts):
            return "buffered"
        are_rounds = is_whole_rounds(bursts) or any(map(self._proves_rounds, bursts[1:], bursts[2:]))
        if are_rounds and is_punctual(bursts, self._pace):
            return "rounds"
        if sum(burst.gathered for burst in bursts) > FEW * len(bursts):
            return "gathered"
        together = [index for index, burst in enumerate(bursts) if burst.tokens > 1]
        if sum(bursts[index].tokens for index in together) <= FEW * tokens and all(map(self.was_late, together)):
            return "singly"
        return "uneven" if len(self._lone) > FEW * len(bursts) else "buffered"

    def was_late(self, index: int) -> bool:
        """Whether this burst looks like plain tokens, of which the first ones came late."""
        burst = self._bursts[index]
        following = self._following(index)
        if not self._lone or (index > 0 and abs(self._gain(burst, following)) > self._noise):
            return False
        return self._may_be_late(burst) or self._catches_up(following)

    def doubts(self, index: int) -> bool:
        """Whether a burst among rounds may be several passes, or part of one."""
        burst = self._bursts[index]
        if burst.gathered or burst.tokens == 1 or index == 0:
            return burst.gathered
        if self._is_split(index) or self._is_split(index + 1):
            return True
        may_be_held = burst.shares_chunks or self._catches_up(self._following(index))
        return (may_be_held and burst.wait > _TWO_ROUNDS * self._usual_round) or self.was_late(index)

    def _is_split(self, index: int) -> bool:
        """Whether this burst came too soon for a pass of its own. The last pass may be short, having no guesses."""
        if not (self._lone and 0 < index < len(self._bursts) - 1):
            return False
        return self._bursts[index].wait < min(self._pace, _lower_quartile(self._lone)) / 3

    def _following(self, index: int) -> Burst:
        return self._bursts[index + 1] if index + 1 < len(self._bursts) else _NONE

    def _gain(self, burst: Burst, following: Burst) -> float:
        """The share of plain decoding's time that the two save, which is negative if they take longer."""
        plain = (burst.tokens + following.tokens) * self._pace
        return 1 - (burst.wait + following.wait) / plain if plain else 0.0

    def _may_be_late(self, burst: Burst) -> bool:
        """Whether this stream could have held up the burst's first token until its last one."""
        return burst.shares_chunks or (burst.tokens - 1) * self._pace <= self._lateness

    def _catches_up(self, following: Burst) -> bool:
        return following.tokens > 0 and following.wait < _CATCHING_UP * self._pace

    def _proves_rounds(self, burst: Burst, following: Burst) -> bool:
        """Whether neither lateness nor a buffer explains this burst."""
        if burst.tokens == 1 or burst.gathered or self._catches_up(following):
            return False
        gain = self._gain(burst, following)
        # On a CPU, a lookup's round with one hit is slower than the plain passes around it.
        is_among_plain = len(self._lone) >= min(_RECENT, len(self._bursts) / 2)
        if is_among_plain and not self._may_be_late(burst) and (gain < -self._noise or burst.tokens > 2):
            return abs(gain) > self._noise or burst.trickled
        least = _CLEAR * self._noise if self._lone else 2 * self._noise  # that pace is already the least possible
        return gain > least and leaves_no_doubt(self._bursts)
