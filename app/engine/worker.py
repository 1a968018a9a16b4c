"""Runs one task at a time on a background thread. It holds no Qt object: its owner drains a queue."""

import queue
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from app.engine.torch_libraries import open_torch_libraries
from app.errors import Cancelled
from app.progress import Monitor, Progress

if TYPE_CHECKING:
    from app.engine.engine import Engine

GetEngine = Callable[[], "Engine"]  # the first call imports torch
Task = Callable[[GetEngine, Monitor], Iterator[object]]

_PATIENCE_S = 3.0
_FOLLOW_S = 0.01


@dataclass(frozen=True)
class Finished:
    error: Exception | None = None


@dataclass
class _Execution:
    """One task's thread, with a queue of its own, so that an abandoned task can't talk to the window."""

    messages: "queue.SimpleQueue[object]" = field(default_factory=queue.SimpleQueue)
    cancelled: threading.Event = field(default_factory=threading.Event)
    engine: "Engine | None" = None
    thread: threading.Thread | None = None
    abandoned: bool = False
    loads_ahead: bool = False  # or waits for a task that does. That never downloads, so it can't get stuck
    progress: Progress | None = None  # the latest, which may have left the queue before a later task asks

    def report(self, progress: Progress) -> None:
        self.progress = progress
        self.messages.put(progress)


class Worker:
    def __init__(self) -> None:
        self._execution = _Execution()
        self.threads: list[threading.Thread] = []
        self.before_engine: Callable[[Monitor], None] = lambda monitor: None  # returns once torch can be imported

    def start(self, task: Task, after_previous: bool = False, is_preload: bool = False) -> None:
        """A previous task that is still running is stopped, unless this one is to come after it."""
        previous = self._execution
        self._execution = _Execution(loads_ahead=is_preload or previous.loads_ahead)
        if not after_previous:
            previous.cancelled.set()
        arguments = (task, self._execution, [previous], is_preload, self.before_engine)
        thread = threading.Thread(target=_work, args=arguments, name="draftscope-worker", daemon=True)
        self._execution.thread = thread
        self.threads = [*(other for other in self.threads if other.is_alive()), thread]
        thread.start()

    def stop(self) -> None:
        self._execution.cancelled.set()

    def drain(self) -> list[object]:
        messages = self._execution.messages
        return [messages.get() for _ in range(messages.qsize())]

    def shut_down(self, patience_s: float) -> bool:
        """False if a thread is still inside something that can't be interrupted."""
        self.stop()
        for thread in self.threads:
            thread.join(patience_s / len(self.threads))
        if any(thread.is_alive() for thread in self.threads):
            return False
        if self._execution.engine:
            self._execution.engine.models.close()
        return True


def _wait_for_preload(previous: _Execution, execution: _Execution) -> None:
    """Shows its progress as this task's own, and passes on a Stop."""
    while previous.loads_ahead and previous.thread and previous.thread.is_alive():
        if execution.cancelled.is_set():
            previous.cancelled.set()
        if (progress := previous.progress) and progress != execution.progress:
            execution.report(progress)
        previous.thread.join(_FOLLOW_S)


def _inherit_engine(previous: _Execution) -> "Engine | None":
    if previous.thread:
        previous.thread.join(_PATIENCE_S)
    if not (previous.thread and previous.thread.is_alive()):
        return previous.engine
    # It is stuck, say in a stalled download. It keeps its engine but not the models, which would be loaded twice.
    previous.abandoned = True
    if previous.engine is None:
        return None
    engine = type(previous.engine)()
    engine.models = previous.engine.models.hand_over()
    return engine


def _work(
    task: Task,
    execution: _Execution,
    handover: list[_Execution],
    is_preload: bool,
    before_engine: Callable[[Monitor], None],
) -> None:
    monitor, error = Monitor(execution.report, execution.cancelled), None

    def get_engine() -> "Engine":
        if execution.engine is None:
            before_engine(monitor)
            monitor.report("Starting torch")
            open_torch_libraries()
            from app.engine.engine import Engine

            execution.engine = Engine()
        return execution.engine

    try:
        _wait_for_preload(handover[0], execution)
        execution.engine = _inherit_engine(handover.pop())
        execution.loads_ahead = is_preload
        for message in task(get_engine, monitor):
            execution.messages.put(message)
    except Cancelled:
        pass
    except Exception as failure:
        error = failure
    if execution.abandoned and execution.engine:
        execution.engine.models.close()  # whatever it finished loading in the end
    execution.messages.put(Finished(error))
