"""Drives the real window from a script, without touching the user's own preferences or library."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer

from draftscope.app.library import store
from draftscope.app.settings import preferences
from draftscope.widgets.shell.application import MainThreadCollector, new_application
from draftscope.widgets.shell.window import MainWindow

_scratch = tempfile.TemporaryDirectory()


def wait(until: Callable[[], object] = lambda: True, seconds: float = 0.02) -> None:
    loop = QEventLoop()
    timer = QTimer(interval=round(seconds * 1000))
    timer.timeout.connect(lambda: loop.quit() if until() else None)
    timer.start()
    loop.exec()
    timer.stop()


def open_window(width: int = 1280, height: int = 720) -> MainWindow:
    vars(preferences)["config_folder"] = vars(store)["data_folder"] = lambda: Path(_scratch.name)
    new_application()
    window = MainWindow()
    MainThreadCollector(window)
    window.resize(width, height)
    window.show()
    wait(seconds=0.3)
    return window
