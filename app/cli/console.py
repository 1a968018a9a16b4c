"""Progress on standard error, and Ctrl-C."""

import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from app.analysis.labels import harmless
from app.progress import Monitor, Progress

_PIPE_SECONDS = 10.0
_TERMINAL_SECONDS = 0.1


class ProgressLine:
    def __init__(self) -> None:
        self._terminal = sys.stderr.isatty()
        self._activity, self._shown_at = "", 0.0
        self.muted = False

    def __call__(self, progress: Progress) -> None:
        activity, now = progress.message.partition(":")[0], time.monotonic()
        due = now - self._shown_at >= (_TERMINAL_SECONDS if self._terminal else _PIPE_SECONDS)
        if self.muted or not (due or activity != self._activity):
            return
        self._activity, self._shown_at = activity, now
        line = harmless(progress.message) + (f" ({progress.fraction:.0%})" if progress.fraction else "")
        fitted = f"\r\x1b[K{line[: shutil.get_terminal_size().columns - 1]}" if self._terminal else f"{line}\n"
        print(fitted, end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._terminal and self._activity:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._activity = ""


@contextmanager
def monitored(line: ProgressLine) -> Iterator[Monitor]:
    """Ctrl-C stops the work at its next safe point, so that files stay whole. A second one stops it at once."""
    monitor = Monitor(line)

    def interrupt(number: int, frame: FrameType | None) -> None:
        if monitor.cancelled.is_set():
            raise KeyboardInterrupt
        monitor.cancelled.set()

    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        yield monitor
    finally:
        signal.signal(signal.SIGINT, previous)
        line.clear()
