"""Follows a run's events in a terminal."""

from collections.abc import Callable, Iterator

from draftscope.app.cli.console import ProgressLine
from draftscope.app.cli.report import TokenPrinter
from draftscope.app.trace import events
from draftscope.app.trace.rounds import Fate
from draftscope.app.trace.trace import Trace


def follow(
    stream: Iterator[events.Event],
    write: Callable[[events.Event], None],
    line: ProgressLine,
    prints_tokens: bool,
    report: Callable[[Trace], None] | None,
) -> Trace:
    """Writes each event, and reports the run once it has an end, even if it then fails."""
    header = next(stream)
    assert isinstance(header, events.Header)
    write(header)
    trace = Trace(header)
    printer = TokenPrinter(trace)
    try:
        for event in stream:
            write(event)
            trace.append(event)
            if not prints_tokens:
                continue
            if isinstance(event, events.Prefill) and event.choice:
                line.clear()
                line.muted = True
                printer.token(event.choice.token, Fate.PLAIN)
            elif isinstance(event, events.Committed):
                printer.round(len(trace.rounds) - 1)
            elif isinstance(event, events.End):
                printer.finish()
                line.muted = False
    finally:
        line.clear()
        if trace.end and report:
            report(trace)
    return trace
