"""Runs one job at a time on a background thread. It holds no Qt object: the window drains a queue."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from app.engine.request import Request
from app.errors import Cancelled, DraftscopeError, describe
from app.experiments.results import Plan
from app.library import unsaved
from app.progress import Monitor
from app.trace.events import Header

if TYPE_CHECKING:
    from app.engine.engine import Engine

Job = Callable[["Engine", Monitor], Iterator[object]]

_PATIENCE_S = 3.0


@dataclass(frozen=True)
class Notice:
    message: str


@dataclass(frozen=True)
class Finished:
    error: str = ""


def run_job(request: Request) -> Job:
    def job(engine: "Engine", monitor: Monitor) -> Iterator[object]:
        journal = None
        with ExitStack() as stack:
            for event in engine.run(request, monitor):
                try:
                    if isinstance(event, Header):
                        journal = stack.enter_context(unsaved.new_journal(event.run_id))
                    if journal:
                        journal.write(event)
                except DraftscopeError as error:
                    journal = None
                    yield Notice(f"{error} The run goes on, but wouldn't survive a crash.")
                yield event

    return job


def experiment_job(name: str, plan: Plan) -> Job:
    def job(engine: "Engine", monitor: Monitor) -> Iterator[object]:
        from app.experiments.bench import bench
        from app.experiments.lab import EXPERIMENTS

        yield from (bench if name == "bench" else EXPERIMENTS[name])(engine, plan, monitor)

    return job


@dataclass
class _Shift:
    """One job's thread, with a queue of its own, so that an abandoned job can't talk to the window."""

    messages: "queue.SimpleQueue[object]" = field(default_factory=queue.SimpleQueue)
    cancelled: threading.Event = field(default_factory=threading.Event)
    engine: "Engine | None" = None
    thread: threading.Thread | None = None


class Worker:
    def __init__(self) -> None:
        self._shift = _Shift()
        self.threads: list[threading.Thread] = []

    def start(self, job: Job) -> None:
        previous, self._shift = self._shift, _Shift()
        previous.cancelled.set()
        thread = threading.Thread(
            target=_work, args=(job, self._shift, [previous]), name="draftscope-worker", daemon=True
        )
        self._shift.thread = thread
        self.threads = [*(other for other in self.threads if other.is_alive()), thread]
        thread.start()

    def stop(self) -> None:
        self._shift.cancelled.set()

    def drain(self) -> list[object]:
        messages = self._shift.messages
        return [messages.get() for _ in range(messages.qsize())]

    def shut_down(self, patience_s: float) -> bool:
        """False if a thread is still inside something that can't be interrupted."""
        self.stop()
        for thread in self.threads:
            thread.join(patience_s / len(self.threads))
        return not any(thread.is_alive() for thread in self.threads)


def _inherit_engine(previous: _Shift) -> "Engine | None":
    """A thread that is stuck, say in a stalled download, keeps its engine, and we start anew."""
    if previous.thread:
        previous.thread.join(_PATIENCE_S)
    return None if previous.thread and previous.thread.is_alive() else previous.engine


def _work(job: Job, shift: _Shift, handover: list[_Shift]) -> None:
    monitor, error = Monitor(shift.messages.put, shift.cancelled), ""
    try:
        shift.engine = _inherit_engine(handover.pop())
        if shift.engine is None:
            monitor.report("Starting torch")
            from app.engine.engine import Engine

            shift.engine = Engine()
        for message in job(shift.engine, monitor):
            shift.messages.put(message)
    except Cancelled:
        pass
    except Exception as failure:
        error = describe(failure)
    shift.messages.put(Finished(error))
