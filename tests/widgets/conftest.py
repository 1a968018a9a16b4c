import gc
import threading

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from widgets.shell.window import MainWindow


@pytest.fixture
def open_window(qtbot, qapp):
    """Opens real windows, and fails a test that leaks a worker thread."""
    qapp.setStyle("Fusion")
    gc.disable()  # as in the app, so that no Qt object is collected on the worker thread
    windows = []

    def open_one():
        window = MainWindow()
        windows.append(window)
        window.resize(1280, 720)
        with qtbot.waitActive(window):
            window.show()
            window.activateWindow()
        window.apply_theme()
        window.playback.set_playing(False)
        return window

    yield open_one
    for window in windows:
        window.close()
        assert window.jobs.worker.shut_down(30)
        window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.enable()
    gc.collect(1)
    assert not [thread for thread in threading.enumerate() if thread.name == "draftscope-worker"]


@pytest.fixture
def window(open_window):
    return open_window()


@pytest.fixture
def press(qtbot):
    from PySide6.QtGui import QKeySequence
    from PySide6.QtTest import QTest

    def send(*keys):
        for key in keys:
            QTest.keySequence(QApplication.focusWidget() or QApplication.activeWindow(), QKeySequence(key))
            QApplication.processEvents()

    return send


@pytest.fixture
def finish(qtbot):
    return lambda window: qtbot.waitUntil(lambda: not window.jobs.busy, timeout=600_000)


@pytest.fixture
def run_live(finish):
    def run(window, settings):
        window.setup.set_settings(settings)
        window.setup.run_button.click()
        finish(window)
        return window.playback.trace

    return run
