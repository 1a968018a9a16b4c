"""Runs one task at a time on a background thread. It holds no Qt object: its owner drains a queue.

A stopped task may be inside a call that can't be interrupted, such as a compilation or a load. It keeps the engine
until it returns, so the same work is never started beside it.
"""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from draftscope.app.errors import Cancelled
from draftscope.app.models.pytorch.torch_libraries import open_torch_libraries
from draftscope.app.progress import Monitor, Progress

if TYPE_CHECKING:
    from draftscope.app.engine.engine import Engine

GetEngine = Callable[[], "Engine"]  # the first call imports torch
Task = Callable[[GetEngine, Monitor], Iterator[object]]

_PATIENCE_S = 3.0
_POLL_S = 0.05
_WAITING = "Waiting for the stopped job to finish a step that can't be interrupted"


@dataclass(frozen=True)
class Finished:
    error: Exception | None = None


@dataclass
class _Execution:
    """One task's thread, with a queue of its own, so that an abandoned task can't talk to the window."""

    is_preload: bool = False
    messages: "queue.SimpleQueue[object]" = field(default_factory=queue.SimpleQueue)
    cancelled: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)
    has_engine: bool = False
    progress: Progress | None = None  # the latest, which may have left the queue before a later task asks

    def report(self, progress: Progress) -> None:
        self.progress = progress
        self.messages.put(progress)


class Worker:
    def __init__(self) -> None:
        self._latest = _Execution()
        self._unfinished: list[_Execution] = []
        self._engine: Engine | None = None
        self._engine_lock = threading.Lock()
        self.threads: list[threading.Thread] = []
        self.before_engine: Callable[[Monitor], None] = lambda monitor: None  # returns once torch can be imported

    def start(self, task: Task, after_previous: bool = False, is_preload: bool = False) -> None:
        """A previous task that is still running is stopped, unless this one is to come after it."""
        if not after_previous:
            self.stop()
        earlier = [each for each in self._unfinished if not each.ended.is_set()]
        self._latest = _Execution(is_preload)
        self._unfinished = [*earlier, self._latest]
        arguments = (task, self._latest, earlier)
        thread = threading.Thread(target=self._work, args=arguments, name="draftscope-worker", daemon=True)
        self.threads = [*(other for other in self.threads if other.is_alive()), thread]
        thread.start()

    def stop(self) -> None:
        for execution in self._unfinished:
            execution.cancelled.set()

    def drain(self) -> list[object]:
        messages = self._latest.messages
        return [messages.get() for _ in range(messages.qsize())]

    def shut_down(self, patience_s: float) -> bool:
        """False if a thread is still inside something that can't be interrupted."""
        self.stop()
        for thread in self.threads:
            thread.join(patience_s / len(self.threads))
        if any(thread.is_alive() for thread in self.threads):
            return False
        if self._engine:
            self._engine.models.close()
        return True

    def _claim_engine(self, execution: _Execution, monitor: Monitor) -> "Engine":
        while not execution.has_engine:
            if execution.cancelled.is_set():
                raise Cancelled
            execution.has_engine = self._engine_lock.acquire(timeout=_POLL_S)
            if not execution.has_engine:
                monitor.report(_WAITING)
        if self._engine is None:
            self.before_engine(monitor)
            monitor.report("Starting torch")
            open_torch_libraries()
            from draftscope.app.engine.engine import Engine

            self._engine = Engine()
        return self._engine

    def _release_engine(self, execution: _Execution) -> None:
        if self._engine and execution.cancelled.is_set():
            self._engine.release_freed_memory()
        self._engine_lock.release()

    def _work(self, task: Task, execution: _Execution, earlier: list[_Execution]) -> None:
        monitor = Monitor(execution.report, execution.cancelled)
        error = None
        try:
            _follow_preloads(earlier, execution)
            _wait_for_stopped(earlier, monitor)
            for message in task(lambda: self._claim_engine(execution, monitor), monitor):
                execution.messages.put(message)
        except Cancelled:
            pass
        except Exception as failure:
            error = failure
        finally:
            if execution.has_engine:
                self._release_engine(execution)
            execution.ended.set()
        execution.messages.put(Finished(error))


def _follow_preloads(earlier: list[_Execution], execution: _Execution) -> None:
    """Shows their progress as this task's own."""
    for other in earlier:
        while other.is_preload and not other.cancelled.is_set() and not other.ended.wait(_POLL_S):
            if (progress := other.progress) and progress != execution.progress:
                execution.report(progress)


def _wait_for_stopped(earlier: list[_Execution], monitor: Monitor) -> None:
    """One may be left behind after a while, so that it can't hold up work that needs no engine. Two never are."""
    deadline = time.monotonic() + _PATIENCE_S
    while stuck := [each for each in earlier if not each.ended.is_set()]:
        if len(stuck) == 1 and time.monotonic() > deadline:
            return
        if not stuck[0].ended.wait(_POLL_S):
            monitor.report(_WAITING)
