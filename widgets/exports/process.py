"""Runs an export in a child process, and reports on it through signals."""

import io
import pickle
import threading
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QCoreApplication, QObject, QTimer, Signal

from draftscope.app.engine.shared import SharedEngine
from draftscope.app.errors import Cancelled, DraftscopeError, describe
from draftscope.app.exports.export import Export
from draftscope.app.processes.child import ProcessFailedError
from draftscope.app.processes.python import PythonProcess
from draftscope.app.progress import Progress
from draftscope.app.session.jobs.job import Job, JobContext
from draftscope.app.session.jobs.preparing import Consent
from draftscope.app.session.jobs.thread import JobThread
from draftscope.app.storage.files import remove_partials
from draftscope.app.trace.file import encode
from draftscope.app.trace.trace import Trace
from draftscope.widgets.exports.child import decoded_trace

_SERVICE = "draftscope.widgets.exports.child:ExportService"
_PATIENCE_SECONDS = 3.0
_POLL_MS = 30


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Pickles a trace in its own encoding, which for a long one is many times faster than its events."""
        return (decoded_trace, (encode(value), value.lent_plain)) if isinstance(value, Trace) else NotImplemented


def _write(pickled_export: bytes, path: Path, context: JobContext) -> list[Path]:
    monitor = context.monitor
    process = PythonProcess(_SERVICE, logged=False, stop_seconds=_PATIENCE_SECONDS, exit_seconds=_PATIENCE_SECONDS)
    process.cancelled = monitor.cancelled
    try:
        process.invoke("write", pickled_export, listener=monitor.send)
    except ProcessFailedError as error:
        remove_partials(path)
        raise DraftscopeError(f"The export's process {error.cause}. If memory ran out, try a smaller size.") from error
    except Cancelled:
        remove_partials(path)  # in case it had to be killed
        raise
    finally:
        process.kill()  # tearing Qt down would only take time
    return [path]


class ExportProcess(QObject):
    """One export at a time. Each ends in exactly one of `done`, `failed` and `stopped`.

    Unlike `Jobs`, it waits for a stopped job to end, so that no partial file outlasts `stopped`.
    """

    progressed = Signal(Progress)
    done = Signal(Path)
    failed = Signal(str)
    stopped = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._thread: JobThread[Path] | None = None
        self._cancelled = cancelled = threading.Event()
        self._shown: Progress | None = None
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)
        self.destroyed.connect(lambda: cancelled.set())
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.shut_down)

    @property
    def busy(self) -> bool:
        return self._thread is not None

    def start(self, export: Export) -> None:
        assert not self.busy
        pickled = io.BytesIO()
        _Pickler(pickled).dump(export)  # on this thread, since a live run's trace grows on it
        self._cancelled.clear()
        job = Job(partial(_write, pickled.getvalue(), export.path))
        self._thread = JobThread(job, Consent.NOTHING, SharedEngine(), earlier=())
        self._thread.cancelled = self._cancelled
        self._thread.start()
        self._timer.start()

    def stop(self) -> None:
        self._cancelled.set()

    def shut_down(self) -> None:
        """Stops it and waits, for when the app quits and there is no event loop left to wait in."""
        if self._thread:
            self.stop()
            self._thread.join()
            self._poll()

    def _poll(self) -> None:
        thread = self._thread
        if thread is None:
            return
        ended = not thread.is_alive()
        if thread.progress and thread.progress is not self._shown and not self._cancelled.is_set():
            self._shown = thread.progress
            self.progressed.emit(self._shown)
        if ended:
            self._finish(thread.drain(), thread.take_error())

    def _finish(self, written: list[Path], error: Exception | None) -> None:
        self._timer.stop()
        self._thread = None
        if written:
            self.done.emit(written[0])
        elif error and not self._cancelled.is_set():
            self.failed.emit(describe(error))
        else:
            self.stopped.emit()
