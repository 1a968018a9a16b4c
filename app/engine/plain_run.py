"""Plain decoding, a pass at a time, so that it can take turns with a speculative run."""

from collections.abc import Iterator

from draftscope.app.trace.events import Baseline, Committed, Event
from draftscope.app.trace.metrics import baseline_of


class PlainRun:
    """A run without guesses that advances a pass at a time."""

    def __init__(self, stream: Iterator[Event]) -> None:
        self._stream = stream
        self._events: list[Event] = []
        self.passes = 0

    def step(self) -> float | None:
        """Runs one more pass and gives its seconds, or None once the text is whole. The prefill isn't counted."""
        for event in self._stream:
            self._events.append(event)
            if isinstance(event, Committed):
                self.passes += 1
                return baseline_of(self._events[-4:]).seconds[0]
        return None

    def baseline(self) -> Baseline:
        return baseline_of(self._events)
