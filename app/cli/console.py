"""Progress on standard error, and Ctrl-C."""

import io
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TYPE_CHECKING, NoReturn

from draftscope.app.analysis.labels import harmless
from draftscope.app.progress import Monitor, Progress

if TYPE_CHECKING:
    from tqdm import tqdm

_PIPE_SECONDS = 10.0
_TERMINAL_SECONDS = 0.1


def prepare_output() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console's code page may lack what a model writes
    if sys.platform == "win32":
        import colorama

        colorama.just_fix_windows_console()  # the classic console prints colour codes until it is asked to obey them


class ProgressLine:
    """A bar on a terminal. In a pipe, a line for each activity and then one every ten seconds."""

    def __init__(self) -> None:
        self._terminal = sys.stderr.isatty()
        self._activity = ""
        self._shown_at = 0.0
        self._bar: tqdm[NoReturn] | None = None
        self.muted = False

    def __call__(self, progress: Progress) -> None:
        activity = progress.activity
        now = time.monotonic()
        due = now - self._shown_at >= (_TERMINAL_SECONDS if self._terminal else _PIPE_SECONDS)
        if self.muted or not (due or activity != self._activity):
            return
        self._activity = activity
        self._shown_at = now
        message = " ".join(harmless(progress.with_outlook).split())
        if self._terminal:
            self._draw(message, progress.fraction)
        else:
            print(message + (f" ({progress.fraction:.0%})" if progress.fraction else ""), file=sys.stderr, flush=True)

    def _draw(self, message: str, fraction: float | None) -> None:
        from tqdm import tqdm  # slow to import, and the window would wait for it

        if self._bar is None:
            self._bar = tqdm(total=1, file=sys.stderr, leave=False, dynamic_ncols=True, bar_format="{desc}")
        self._bar.bar_format = "{desc}" if fraction is None else "{desc} {percentage:3.0f}%|{bar}|"
        self._bar.n = min(1.0, max(0.0, fraction or 0.0))
        self._bar.set_description_str(message)

    def clear(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
            self._activity = ""


@contextmanager
def monitored(line: ProgressLine) -> Iterator[Monitor]:
    """A monitor that Ctrl-C cancels at the next safe point, so that files stay whole. A second one stops at once."""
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
