"""The life of the process that shows the window."""

import gc
import os
import signal
import sys
import traceback
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QApplication

from draftscope.app.session.notices import NoticeHandler
from draftscope.app.storage.notices import notices
from draftscope.widgets.shell.restart import Restart, resume
from draftscope.widgets.shell.window import MainWindow

_COLLECT_MS = 300
_FULL_COLLECTION_EVERY = 100
_EXIT_PATIENCE_S = 1.0


class MainThreadCollector(QObject):
    """Runs Python's garbage collector on the window's thread only.

    It would run on whichever thread allocates, and a Qt object destroyed on a job's thread crashes.
    """

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._session = window.session
        self._ticks = 0
        gc.disable()
        timer = QTimer(self, interval=_COLLECT_MS)
        timer.timeout.connect(self._collect)
        timer.start()

    def _collect(self) -> None:
        self._ticks += 1
        session = self._session
        idle = not (session.jobs.busy or session.preloader.loading or session.chores.busy)
        if self._ticks >= _FULL_COLLECTION_EVERY and idle and gc.get_count()[2] > 10:
            self._ticks = 0
            gc.collect()  # with torch loaded this takes long enough to be felt, so never during a run
        elif gc.get_count()[0] > 700:
            gc.collect(1)


def new_application() -> QApplication:
    application = QApplication(sys.argv[:1])
    application.setApplicationName("Draftscope")
    application.setDesktopFileName("draftscope")
    application.setStyle("Fusion")
    return application


def run_window(trace: Path | None, head_start: bool = False) -> None:
    """With `head_start`, a child process prepares for a first run."""
    gc.freeze()  # the modules are here to stay, and a collection that walked them would hold up the first frames
    application = new_application()
    window = MainWindow()
    MainThreadCollector(window)

    def report(kind: type[BaseException], error: BaseException, frames: TracebackType | None) -> None:
        traceback.print_exception(error)
        window.session.notices.fail(error)

    sys.excepthook = report
    signal.signal(signal.SIGINT, lambda *_: application.exit(130))
    notices.addHandler(NoticeHandler(window.session.notices))
    session = window.session
    restart = Restart(window)
    session.preloader.enabled = True
    session.installation.begin()
    window.show()
    session.greet()
    if trace:
        session.runs.open_file(trace)
    resume(session)
    session.head_start.set_enabled(head_start)
    status = application.exec()
    window.sync()  # after Ctrl-C, which doesn't close it
    session.exercise.try_to_save()
    finished = [jobs.shut_down(_EXIT_PATIENCE_S) for jobs in session.all_jobs]
    if restart.reason:
        status = restart.run_successor()
    if not all(finished) or status:
        # Python would wait for the thread's pools, or abort on tearing torch down under it.
        sys.stderr.flush()
        os._exit(status)
