"""The rest of a first install, which goes on behind the window. Whatever needs torch waits for it."""

import sys
from collections.abc import Iterator
from typing import Literal

from psygnal import Signal

from draftscope.app.errors import DraftscopeError
from draftscope.app.installing import environment
from draftscope.app.progress import Monitor, Progress, Stage
from draftscope.app.session.jobs.job import Job, JobContext
from draftscope.app.session.jobs.jobs import Jobs
from draftscope.app.session.notices import Notices
from draftscope.app.storage.log import log_failure

State = Literal["ready", "installing", "failed", "needs a restart"]

TORCH_LOADS_FIRST = sys.platform == "win32"  # its DLLs can fail to load after Qt's

_WAIT_S = 0.1
_WAITING = Progress("This starts by itself once the install has finished", stage=Stage.WAITING)
_RESTARTING = Progress("Restarting", stage=Stage.RESTARTING)


def _needs_restart() -> bool:
    return TORCH_LOADS_FIRST and "torch" not in sys.modules


def _install(context: JobContext) -> Iterator[str]:
    """Yields what went wrong, if anything does."""
    from draftscope.app.installing.running import InstallError, install

    try:
        install(environment.APP, "The libraries that run models", context.monitor)
    except InstallError as error:
        error.add_note(error.output[-5000:])  # for the log
        log_failure(error)
        yield str(error)


class Installation:
    changed = Signal()
    restart_wanted = Signal()

    def __init__(self, waiting: Jobs, notices: Notices) -> None:
        self.jobs = Jobs(notices)  # its own, since it goes on beside other work
        self.state: State = "ready"
        self.problem = ""
        self._waiting = waiting
        self._notices = notices
        waiting.engine.wait_until_installed = self._wait
        waiting.progressed.connect(self._restart_if_wanted)

    def _set(self, state: State) -> None:
        self.state = state
        self.changed.emit()

    def begin(self) -> None:
        """Installs whatever the launcher has left, or tries again."""
        if environment.is_unfinished():
            self.problem = ""
            self.jobs.start(Job(_install, self._receive, self._finish, lambda: self._set("installing")))
        else:
            self._set("needs a restart" if _needs_restart() else "ready")

    def _receive(self, problems: list[str]) -> None:
        self.problem = problems[-1]

    def _finish(self) -> None:
        if environment.is_unfinished():
            self.problem = self.problem or "The libraries that run models aren't installed."
            self._set("failed")
        elif _needs_restart():
            self._set("needs a restart")
        else:
            self._set("ready")
            if self._notices.current is None and not self._waiting.busy:
                self._notices.tell("Everything is installed. Press Run to decode on this machine.")

    def _wait(self, monitor: Monitor) -> None:
        """Holds up a job's thread until the install is done.

        A restart waits until torch is needed, so that it interrupts no lesson.
        """
        while (state := self.state) != "ready":
            if state == "failed":
                raise DraftscopeError("Models can't run until the install has finished. Press Try again.")
            monitor.send(_RESTARTING if state == "needs a restart" else _WAITING)
            monitor.cancelled.wait(_WAIT_S)

    def _restart_if_wanted(self) -> None:
        if self._waiting.progress.stage is Stage.RESTARTING:
            self.restart_wanted.emit()
