"""Runs an export in a child process, and reports on it through signals."""

import io
import pickle
import threading
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import msgspec
from PySide6.QtCore import QCoreApplication, QObject, QTimer, Signal

from draftscope.app.errors import Cancelled, DraftscopeError, describe
from draftscope.app.exports.export import Export
from draftscope.app.processes.child import ProcessFailedError
from draftscope.app.processes.python import PythonProcess
from draftscope.app.progress import Monitor, Progress
from draftscope.app.storage.files import remove_partials
from draftscope.app.trace.events import Event
from draftscope.app.trace.file import encode
from draftscope.app.trace.trace import Trace

_SERVICE = "draftscope.widgets.exports.child:ExportService"
_PATIENCE_SECONDS = 3.0
_DRAIN_MS = 30

_News = Progress | Path | BaseException  # the last is the written file, or why there is none


def _decoded(lines: bytes) -> Trace:
    return Trace.of(msgspec.json.Decoder(Event).decode_lines(lines))


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Pickles a trace in its own encoding, which for a long one is many times faster than its events."""
        return (_decoded, (encode(value),)) if isinstance(value, Trace) else NotImplemented


def _write(pickled_export: bytes, path: Path, monitor: Monitor) -> None:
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


def _work(pickled_export: bytes, path: Path, cancelled: threading.Event, news: SimpleQueue[_News]) -> None:
    """Runs on a thread, and so holds no Qt object."""
    try:
        _write(pickled_export, path, Monitor(news.put, cancelled))
    except (Exception, Cancelled) as error:
        news.put(error)
    else:
        news.put(path)


class ExportProcess(QObject):
    """One export at a time. Each ends in exactly one of `done`, `failed` and `stopped`."""

    progressed = Signal(Progress)
    done = Signal(Path)
    failed = Signal(str)
    stopped = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._thread: threading.Thread | None = None
        self._cancelled = cancelled = threading.Event()
        self._news: SimpleQueue[_News] = SimpleQueue()
        self._timer = QTimer(self, interval=_DRAIN_MS)
        self._timer.timeout.connect(self._drain)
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
        arguments = (pickled.getvalue(), export.path, self._cancelled, self._news)
        self._thread = threading.Thread(target=_work, args=arguments, name="draftscope-export", daemon=True)
        self._thread.start()
        self._timer.start()

    def stop(self) -> None:
        self._cancelled.set()

    def shut_down(self) -> None:
        """Stops it and waits, for when the app quits and there is no event loop left to wait in."""
        if self._thread:
            self.stop()
            self._thread.join()
            self._drain()

    def _drain(self) -> None:
        while not self._news.empty():
            news = self._news.get()
            if not isinstance(news, Progress):
                self._finish(news)
            elif not self._cancelled.is_set():
                self.progressed.emit(news)

    def _finish(self, outcome: Path | BaseException) -> None:
        self._timer.stop()
        self._thread = None
        if isinstance(outcome, Path):
            self.done.emit(outcome)
        elif self._cancelled.is_set():
            self.stopped.emit()
        else:
            self.failed.emit(describe(outcome))
