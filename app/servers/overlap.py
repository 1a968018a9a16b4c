"""How many requests a server worked on while it wrote a reply, as far as the relay's times show it.

A request that only waits in the server's queue slows nobody. So one counts once its first token has come, and then
from when it was sent or, if that is later, from when another last made room.
"""

import math
from dataclasses import dataclass

_SLACK = 0.1  # of a user, for times that the network blurs


@dataclass(eq=False)
class Span:
    """One request's times."""

    sent: float
    streamed: bool
    start: float | None = None  # of the server's work on it
    first: float | None = None  # token
    end: float | None = None

    def share_of(self, start: float, end: float, since: float) -> float:
        """The part of that time in which it ran, if it did so from `since`."""
        until = end if self.end is None else min(end, self.end)
        return max(0.0, until - max(start, since)) / (end - start)


class Overlap:
    def __init__(self) -> None:
        self._spans: list[Span] = []
        self._open: set[Span] = set()
        self._slots = 1  # the most requests that the server was seen to work on at once

    def open(self, span: Span) -> None:
        self._spans.append(span)
        self._open.add(span)

    def begin(self, span: Span, first: float) -> None:
        """Notes its first token."""
        if span.first is None:
            ends = (each.end for each in self._spans if each is not span and each.end is not None and each.end <= first)
            span.start = min(first, max([span.sent, *ends]))
            span.first = first

    def finish(self, span: Span, end: float) -> None:
        """Notes its last token."""
        if span.end is None:
            span.end = end

    def users(self, span: Span) -> float:
        """The average over a finished request's decoding, with itself."""
        assert span.start is not None and span.first is not None and span.end is not None
        start = span.first if span.first < span.end else span.start
        if start >= span.end:
            return 1.0
        others = [other for other in self._spans if other is not span]
        users = 1 + sum(other.share_of(start, span.end, other.start) for other in others if other.start is not None)
        self._slots = max(self._slots, math.ceil(users - _SLACK))
        # One that isn't streamed shows nothing until its end. It is taken to run if the server has room.
        silent = (other for other in others if other.start is None and other.end is None and not other.streamed)
        possible = users + sum(other.share_of(start, span.end, other.sent) for other in silent)
        return round(max(users, min(possible, self._slots)), 2)

    def close(self, span: Span, at: float) -> None:
        """Notes that its connection has ended, and drops the requests that no open one has overlapped."""
        self.finish(span, at)
        self._open.discard(span)
        oldest = min((each.sent for each in self._open), default=math.inf)
        self._spans = [each for each in self._spans if each.end is None or each.end >= oldest]

    def forget_server(self) -> None:
        self._slots = 1
