"""The engine as jobs share it: started when one first needs it, and lent to one at a time. Only that imports torch."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from draftscope.app.installing.torch_libraries import open_torch_libraries
from draftscope.app.progress import Monitor, Progress, Stage

if TYPE_CHECKING:
    from draftscope.app.engine.engine import Engine

WAITING_FOR_STOPPED = Progress(
    "Waiting for the stopped job to finish a step that can't be interrupted", stage=Stage.WAITING
)

_POLL_S = 0.05


class SharedEngine:
    """Lends the one engine to jobs.

    A stopped job may be inside a compilation or a load. It keeps the engine, so that never starts twice.
    """

    def __init__(self) -> None:
        self.wait_until_installed: Callable[[Monitor], None] = lambda monitor: None
        self._engine: Engine | None = None
        self._lock = threading.Lock()

    @contextmanager
    def borrowed(self, monitor: Monitor) -> Iterator["Engine"]:
        monitor.raise_if_cancelled()
        while not self._lock.acquire(timeout=_POLL_S):
            monitor.send(WAITING_FOR_STOPPED)
        try:
            self._engine = self._engine or self._start(monitor)
            yield self._engine
        finally:
            if self._engine and monitor.cancelled.is_set():
                self._engine.models.release_freed_memory()
            self._lock.release()

    def _start(self, monitor: Monitor) -> "Engine":
        self.wait_until_installed(monitor)
        monitor.report("Starting torch")
        open_torch_libraries()
        from draftscope.app.engine.engine import Engine

        return Engine()

    def close(self) -> None:
        if self._engine:
            self._engine.models.close()
