"""Starts jobs on the worker, and turns what it queues into signals on the window's thread."""

from PySide6.QtCore import QObject, QTimer, Signal

from app.engine.worker import Finished, Job, Notice, Worker
from app.progress import Progress
from app.trace import events
from app.trace.trace import Trace

_DRAIN_MS = 50
_STOP_PATIENCE_MS = 2000


class Jobs(QObject):
    busy_changed = Signal(bool)
    progressed = Signal(object)
    run_started = Signal(object)
    run_grew = Signal(object, bool)  # the trace, and whether frames already shown are affected
    result_arrived = Signal(object)
    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.worker = Worker()
        self.busy = False
        self.live: Trace | None = None
        self._drain_timer = QTimer(self, interval=_DRAIN_MS)
        self._drain_timer.timeout.connect(self._drain)
        self._patience = QTimer(self, singleShot=True, interval=_STOP_PATIENCE_MS)
        self._patience.timeout.connect(self._abandon)

    def start(self, job: Job) -> None:
        self._abandon()
        self.worker.start(job)
        self.busy = True
        self._drain_timer.start()
        self.busy_changed.emit(True)
        self.progressed.emit(Progress("Starting"))

    def stop(self) -> None:
        if self.busy and not self._patience.isActive():
            self.worker.stop()
            self.progressed.emit(Progress("Stopping"))
            self._patience.start()

    def _abandon(self) -> None:
        """A stalled download or a long load can't be interrupted, so the window stops waiting for it."""
        self._drain()
        if self.busy:
            self._finish()

    def _finish(self) -> None:
        if self.live and self.live.end is None:
            self.live.append(events.End("cancelled", self.live.text))
            self.run_grew.emit(self.live, True)
        self._drain_timer.stop()
        self._patience.stop()
        self.busy, self.live = False, None
        self.busy_changed.emit(False)

    def _drain(self) -> None:
        progress, finished, grew, redraw = None, None, False, False
        for message in self.worker.drain() if self.busy else []:
            if isinstance(message, Progress):
                progress = message
            elif isinstance(message, Finished):
                finished = message
            elif isinstance(message, Notice):
                self.failed.emit(message.message)
            elif isinstance(message, events.Header):
                self.live = Trace(message)
                self.run_started.emit(self.live)
            elif isinstance(message, events.Event):
                assert self.live is not None
                self.live.append(message)
                grew = grew or not isinstance(message, events.Pieces | events.Verified | events.Judged)
                redraw = redraw or isinstance(message, events.Baseline | events.Provisional | events.End)
            else:
                self.result_arrived.emit(message)
        if grew:
            self.run_grew.emit(self.live, redraw)
        if progress and not self._patience.isActive():
            self.progressed.emit(progress)
        if finished:
            self._finish()
            if finished.error:
                self.failed.emit(finished.error)
