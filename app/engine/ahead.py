"""Takes a first run's steps ahead, in a child process of low priority. Needs no torch."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

import psutil

from draftscope.app.engine.first_run import followed, steps_ahead
from draftscope.app.errors import Cancelled, DraftscopeError
from draftscope.app.processes.python import PythonProcess
from draftscope.app.progress import Downloads, Monitor, Progress, Stage
from draftscope.app.settings.schema import Settings

NEED_THE_MACHINE = (Stage.PROBING, Stage.LOADING, Stage.TIMING, Stage.DECODING)  # a helper gives way to these

if sys.platform == "win32":  # it starves its lowest class, and a run may wait for a kernel that the helper compiles
    _LOW_PRIORITY = psutil.BELOW_NORMAL_PRIORITY_CLASS
else:
    _LOW_PRIORITY = 19


class Helper:
    """The service in the child."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = replace(monitor, downloads=Downloads.NONE)
        gc.disable()  # it would walk the libraries again and again while they are imported
        with suppress(psutil.Error, OSError):
            psutil.Process().nice(_LOW_PRIORITY)

    def take_steps(self, settings: Settings) -> None:
        for step in steps_ahead(settings).values():
            step(self._monitor)


def work_ahead(settings: Settings, monitor: Monitor) -> None:
    """Returns once no step is left that needs no weights. It starts no process if there is none."""
    if steps_ahead(settings):
        monitor.raise_if_cancelled()
        with closing(PythonProcess(f"{__name__}:{Helper.__name__}")) as helper:
            helper.cancelled = monitor.cancelled
            helper.invoke("take_steps", settings, listener=monitor.send)


@contextmanager
def helped(settings: Settings, monitor: Monitor) -> Iterator[Monitor]:
    """The monitor for a run that a user waits for. A helper compiles beside the run, and while it downloads."""
    monitor.hurried.set()
    helpers = Monitor()

    def work() -> None:
        with suppress(Cancelled, DraftscopeError):  # the run then takes the steps itself
            work_ahead(settings, helpers)

    def listen(progress: Progress) -> None:
        if progress.stage in NEED_THE_MACHINE:
            helpers.cancelled.set()
        monitor.listener(progress)

    if Stage.COMPILING in steps_ahead(settings):
        threading.Thread(target=work, name="draftscope-ahead", daemon=True).start()
    try:
        with followed(settings, replace(monitor, listener=listen)) as own:
            yield own
    finally:
        helpers.cancelled.set()
