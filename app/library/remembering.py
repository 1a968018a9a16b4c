"""Which runs a lookup with a memory may draw on."""

from collections.abc import Iterable, Sequence
from weakref import WeakKeyDictionary

from draftscope.app.drafters.remembered import Memory, Remembered, latest_that_fit
from draftscope.app.library.entries import run_name
from draftscope.app.trace.events import Header
from draftscope.app.trace.trace import Trace

_remembered: WeakKeyDictionary[Trace, Remembered] = WeakKeyDictionary()


def remembered(trace: Trace) -> Remembered:
    if trace not in _remembered:
        _remembered[trace] = Remembered.of(trace, run_name(trace.header))
    return _remembered[trace]


def _original(header: Header, traces: Sequence[Trace]) -> Header:
    """The run that a branch or a replay goes back to, as far as it is among these."""
    unvisited = {trace.header.run_id: trace.header for trace in traces}
    while (origin := header.parent or header.replayed) and origin.run_id in unvisited:
        header = unvisited.pop(origin.run_id)
    return header


def _before(header: Header, traces: Sequence[Trace]) -> list[Trace]:
    """Times are in whole seconds, so within one the order of `traces` decides."""
    ids = [trace.header.run_id for trace in traces]
    if header.run_id in ids:
        return list(traces[: ids.index(header.run_id)])
    return [trace for trace in traces if trace.header.created < header.created]


def memory_of(traces: Iterable[Trace], before: Header | None = None) -> Memory:
    """The latest of these runs that have ended. With `before`, only those that can't know that run's text."""
    ordered = sorted(traces, key=lambda trace: trace.header.created)
    if before:
        ordered = _before(_original(before, ordered), ordered)
    written = (trace for trace in reversed(ordered) if trace.end and trace.tokens and not trace.header.replayed)
    return latest_that_fit(map(remembered, written))
