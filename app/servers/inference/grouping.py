"""Decides, while a reply streams, which of its chunks make a round. A decision is final, so doubt waits."""

from typing import NamedTuple

from draftscope.app.servers.inference.bursts import SHORTEST_PASS, Arrival, Burst, bursts_of, lone_waits
from draftscope.app.servers.inference.evidence import Evidence
from draftscope.app.servers.inference.path import is_near
from draftscope.app.trace.events import MAX_GUESSES, Arrivals

_WINDOW = 256  # chunks before the held ones that give the evidence
_LEAST_SEEN = 12  # bursts, before a reply that goes on counts as rounds
_LEAST_SEEN_NEAR = 7
_MOST_HELD_BURSTS = 40
_MOST_HELD_CHUNKS = 512
_AT_ONCE = 0.1  # of the wait for the first chunk


class Group(NamedTuple):
    """The next chunks of the stream. Unless they are a round, each stands for itself."""

    chunks: int
    is_round: bool = False
    merged: bool = False  # among rounds, they may be several


class RoundGrouper:
    def __init__(self, starts_with_a_round: bool = False) -> None:
        self._starts_with_a_round = starts_with_a_round
        self._arrivals: list[Arrival] = []
        self._given = 0
        self.first_burst = 1  # its chunks
        self.finding: Arrivals | None = None  # once it is settled

    def add(self, arrival: Arrival) -> list[Group]:
        self._arrivals.append(arrival)
        if len(self._arrivals) == 1 or self.finding not in (None, "rounds"):
            return self._singly(len(self._arrivals))
        may_end_a_burst = arrival.at - self._arrivals[-2].at > SHORTEST_PASS
        return self._decide(ended=False) if may_end_a_burst else []

    def finish(self) -> list[Group]:
        groups = self._decide(ended=True) if self._arrivals and self.finding in (None, "rounds") else []
        self.finding = self.finding or "too few"
        if self.finding in ("buffered", "too few") and self._came_at_once():
            self.finding = "at once"
        return groups

    def would_show_rounds(self) -> bool:
        """Whether it would, if the reply ended here."""
        return (self.finding or self._evidence(bursts_of(self._arrivals)).finding()) == "rounds"

    def _evidence(self, bursts: list[Burst]) -> Evidence:
        """Several tokens in the first burst are a sign of a buffer, unless this server starts so."""
        return Evidence([bursts[0]._replace(tokens=1), *bursts[1:]] if self._starts_with_a_round else bursts)

    def _came_at_once(self) -> bool:
        """Whether the reply's times are only those of reading it, after a proxy had held all of it."""
        if len(self._arrivals) < _LEAST_SEEN:
            return False
        first = self._arrivals[0].at
        is_quick = self._arrivals[-1].at - first < _AT_ONCE * first
        return self.first_burst == len(self._arrivals) or (self.finding == "buffered" and is_quick)

    def _singly(self, stop: int) -> list[Group]:
        count = stop - self._given
        self._given = stop
        return [Group(count)] if count else []

    def _decide(self, ended: bool) -> list[Group]:
        start = 0 if ended and self.finding is None else max(0, self._given - _WINDOW)
        bursts = bursts_of(self._arrivals[start:])
        evidence = self._evidence(bursts)
        if self._given < bursts[0].chunks.stop and not start:
            self.first_burst = bursts[0].chunks.stop
        held = [index for index, burst in enumerate(bursts) if start + burst.chunks.stop > self._given]
        if self.finding is None and (ended or any(bursts[index].tokens > 1 for index in held)):
            self._settle(evidence.finding(), bursts, len(held), ended)
        if self.finding not in (None, "rounds"):
            return self._singly(len(self._arrivals))
        groups = []
        for index in held if ended else held[:-1]:  # the last may go on
            stop = start + bursts[index].chunks.stop
            # A burst is judged by the one after it, which has to be whole.
            if bursts[index].tokens > 1 and not ended and index == held[-2]:
                break
            if self.finding == "rounds":
                groups.append(self._among_rounds(bursts[index], stop, evidence.doubts(index)))
            elif bursts[index].tokens == 1 or (len(bursts) >= _LEAST_SEEN and evidence.was_late(index)):
                groups += self._singly(stop)
            else:
                break
        return groups

    def _settle(self, finding: Arrivals, bursts: list[Burst], held: int, ended: bool) -> None:
        waited_enough = held > _MOST_HELD_BURSTS or len(self._arrivals) - self._given > _MOST_HELD_CHUNKS
        is_direct = is_near(bursts) and lone_waits(bursts)  # a slow timer lets no token through alone
        seen_enough = len(bursts) >= (_LEAST_SEEN_NEAR if is_direct else _LEAST_SEEN)
        if ended or waited_enough or (finding == "rounds" and seen_enough):
            self.finding = finding

    def _among_rounds(self, burst: Burst, stop: int, doubted: bool) -> Group:
        count = stop - self._given
        self._given = stop
        is_whole = count == len(burst.chunks) or stop == self.first_burst  # the prefill has its first chunk
        is_round = is_whole and count <= MAX_GUESSES + 1 and not doubted
        return Group(count, is_round, merged=not is_round)
