"""Runs an export in a child process, and reports on it through signals."""

import glob
import os
import pickle
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from PySide6.QtCore import QCoreApplication, QObject, QProcess, QProcessEnvironment, QTimer, Signal

from draftscope.app.exports.export import Export
from draftscope.app.progress import Progress
from draftscope.app.storage.paths import RESOURCES
from draftscope.app.trace.events import Event
from draftscope.app.trace.file import encode
from draftscope.app.trace.trace import Trace

_PATIENCE_MS = 3000


class _Report(msgspec.Struct):
    message: str = ""
    fraction: float | None = None
    error: str = ""


def _decoded(lines: bytes) -> Trace:
    return Trace.of(msgspec.json.Decoder(Event).decode_lines(lines))


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A long trace's own encoding is many times faster than pickling its events."""
        return (_decoded, (encode(value),)) if isinstance(value, Trace) else NotImplemented


class ExportProcess(QObject):
    """One export at a time. Each ends in exactly one of `done`, `failed` and `stopped`."""

    progressed = Signal(Progress)
    done = Signal(Path)
    failed = Signal(str)
    stopped = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._running: tuple[Path, Path] | None = None  # the export's file, and the request's
        self._error = ""
        self._stopping = False
        self._child = QProcess(self)
        environment = QProcessEnvironment.systemEnvironment()
        # Installed, `app` and `widgets` sit inside the package. -P keeps the working folder's modules out.
        paths = filter(None, (str(RESOURCES.parent), environment.value("PYTHONPATH")))
        environment.insert("PYTHONPATH", os.pathsep.join(paths))
        self._child.setProcessEnvironment(environment)
        self._child.setProcessChannelMode(QProcess.ProcessChannelMode.ForwardedErrorChannel)
        self._child.readyReadStandardOutput.connect(self._read)
        self._child.finished.connect(self._finished)
        self._child.errorOccurred.connect(self._not_started)
        self._deadline = QTimer(self, singleShot=True, interval=_PATIENCE_MS)
        self._deadline.timeout.connect(self._child.kill)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.shut_down)

    @property
    def busy(self) -> bool:
        return self._running is not None

    def start(self, export: Export) -> None:
        assert not self.busy
        try:
            with tempfile.NamedTemporaryFile(prefix="draftscope-export-", delete=False) as request:
                self._running, self._error, self._stopping = (export.path, Path(request.name)), "", False
                _Pickler(request).dump(export)
        except OSError as error:
            self._end()
            self.failed.emit(f"Can't write to {tempfile.gettempdir()}: {error.strerror}.")
            return
        self._child.start(sys.executable, ["-P", "-m", "draftscope.widgets.exports.child", request.name])

    def stop(self) -> None:
        if self.busy and not self._stopping:
            self._stopping = True
            self._child.closeWriteChannel()
            self._deadline.start()

    def shut_down(self) -> None:
        """For when the app quits, and there is no event loop left to wait in."""
        self.stop()
        if self.busy and not self._child.waitForFinished(_PATIENCE_MS):
            self._child.kill()
            self._child.waitForFinished(_PATIENCE_MS)

    def _read(self) -> None:
        while self._child.canReadLine():
            with suppress(msgspec.DecodeError):  # a library may print something of its own
                report = msgspec.json.decode(self._child.readLine().data(), type=_Report)
                self._error = report.error
                if report.message and not self._stopping:
                    self.progressed.emit(Progress(report.message, report.fraction))

    def _end(self) -> None:
        self._deadline.stop()
        if self._running:
            self._running[1].unlink(missing_ok=True)
        self._running = None

    def _not_started(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            self._end()
            self.failed.emit(f"Can't start the export: {self._child.errorString()}.")

    def _finished(self, status: int, manner: QProcess.ExitStatus) -> None:
        assert self._running
        path = self._running[0]
        killed = manner == QProcess.ExitStatus.CrashExit
        self._read()
        self._end()
        if killed:  # so it had no chance to remove its unfinished file
            real = Path(os.path.realpath(path))
            for partial in real.parent.glob(f".{glob.escape(real.name)}.*.part"):
                with suppress(OSError):
                    partial.unlink()
        if status == 0 and not killed:
            self.done.emit(path)
        elif self._stopping:
            self.stopped.emit()
        else:
            self.failed.emit(self._error or "The export broke off. If memory ran out, try a smaller size.")
