import gc
import threading

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication


@pytest.fixture
def open_window(qtbot, qapp):
    """Opens real windows, paused and without motion, and fails a test that leaks a worker thread."""
    from draftscope.widgets.shell.window import MainWindow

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
        window.session.playback.animated = False
        window.session.playback.move(lambda frame: 1)
        return window

    yield open_one
    for window in windows:
        window.close()
        assert window.session.jobs.shut_down(30)
        assert window.session.relay.jobs.shut_down(30)
        window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.enable()
    gc.collect(1)
    for thread in threading.enumerate():
        if thread.name == "draftscope-job":
            thread.join(10)
            assert not thread.is_alive()


@pytest.fixture
def window(open_window):
    return open_window()


@pytest.fixture
def press():
    def send(*keys):
        for key in keys:
            QTest.keySequence(QApplication.focusWidget() or QApplication.activeWindow(), QKeySequence(key))
            QApplication.processEvents()

    return send


@pytest.fixture
def finish(qtbot):
    return lambda window: qtbot.waitUntil(lambda: not window.session.jobs.busy, timeout=600_000)
