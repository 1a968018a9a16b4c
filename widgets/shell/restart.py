"""Starting the app again where it was, which Windows needs once torch has been installed behind the window."""

import os
import subprocess
import sys

from PySide6.QtWidgets import QApplication

from draftscope.app.session.session import Session
from draftscope.app.storage.paths import RESOURCES
from draftscope.widgets.shell.window import MainWindow

_VARIABLE = "DRAFTSCOPE_RESTARTED"
_TO_RUN = "run"
_TO_LOOK = "look"


class Restart:
    def __init__(self, window: MainWindow) -> None:
        self._window = window
        self.reason = ""
        window.session.installation.restart_wanted.connect(self._close)

    def _close(self) -> None:
        """Closes the window for a restart. That stores the place and the settings, as it always does."""
        if not self.reason:
            self.reason = _TO_RUN if self._window.session.keep_waiting_run() else _TO_LOOK
            if self._window.close():
                QApplication.exit()
            else:  # it asks about unsaved work first, and the next Run restarts
                self.reason = ""
                self._window.session.jobs.stop()

    def run_successor(self) -> int:
        """Starts the app again and waits for it, so that a console's prompt and the exit status come when it ends."""
        command = [sys.executable, str(RESOURCES.parent / "main.py")]
        return subprocess.call(command, env=dict(os.environ) | {_VARIABLE: self.reason})


def resume(session: Session) -> None:
    reason = os.environ.pop(_VARIABLE, "")
    if reason == _TO_RUN:
        session.run()
    elif reason:
        session.notices.tell("Draftscope has restarted, and can run models now.")
