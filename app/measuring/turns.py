"""Runs that take turns, a round each.

A machine's speed drifts by a quarter within a minute. Runs that advance together all feel the
same drift, and each times only its own rounds, so their ratios hold still.
"""

from collections.abc import Callable, Iterator, Sequence

from draftscope.app.trace.events import Committed, Event, Header
from draftscope.app.trace.trace import Trace


def take_turns(streams: Sequence[Iterator[Event]], report: Callable[[int], None] = lambda tokens: None) -> list[Trace]:
    """A whole trace for each run. The one with the fewest tokens goes next, and `report` is told how many it has."""
    traces = []
    for stream in streams:
        header = next(stream)
        assert isinstance(header, Header)
        traces.append(Trace(header))
    while running := [index for index, trace in enumerate(traces) if trace.end is None]:
        last = min(running, key=lambda index: len(traces[index].tokens))
        report(len(traces[last].tokens))
        for event in streams[last]:
            traces[last].append(event)
            if isinstance(event, Committed):
                break
    return traces
