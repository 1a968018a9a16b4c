"""Compiles and probes for the chosen models while the user is still in the tour, so that a first Run has less to do."""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from draftscope.app.engine.ahead import NEED_THE_MACHINE, work_ahead
from draftscope.app.session.jobs.job import Job, JobContext
from draftscope.app.session.jobs.jobs import Jobs, JobState
from draftscope.app.session.notices import Notices
from draftscope.app.session.setup import Setup
from draftscope.app.settings.schema import Settings

_SETTLING_S = 1.0  # so that the window opens first, and stepping through a list of models prepares only the last


def _all_that_compiles(settings: Settings) -> tuple[object, ...]:
    return *settings.target_choice, settings.drafter, settings.draft_int8, settings.draft_model


def _work(settings: Settings, hurry: threading.Event, context: JobContext) -> Iterator[None]:
    hurry.wait(_SETTLING_S)
    work_ahead(settings, context.monitor)
    yield


class HeadStart:
    """Decides when that job runs. It goes on beside a run of the same models, until the run needs the whole machine."""

    def __init__(self, setup: Setup, others: Jobs, notices: Notices, allowed: Callable[[], bool]) -> None:
        self.jobs = Jobs(notices)
        self._setup = setup
        self._others = others
        self._allowed = allowed
        self._enabled = False
        self._tried: tuple[object, ...] = ()
        self._hurry = threading.Event()
        others.started.connect(self._join)
        others.progressed.connect(self._give_way)

    def set_enabled(self, enabled: bool) -> None:
        self._enabled = enabled
        self.consider()

    def consider(self) -> None:
        if not (self._enabled and self._allowed()):
            self._tried = ()
            self.jobs.stop()
        elif self._others.state is JobState.IDLE:
            self._start(self._setup.settings)

    def _start(self, settings: Settings) -> None:
        if _all_that_compiles(settings) != self._tried:
            self._tried = _all_that_compiles(settings)
            self._hurry = threading.Event()
            self.jobs.start(Job(partial(_work, settings, self._hurry), background=True))

    def _join(self, job: Job[Any]) -> None:
        if job.needs and job.needs.software and self._enabled and self._allowed():
            self._start(job.needs.settings)
            self._hurry.set()
        else:  # it may time a server on this machine
            self.jobs.stop()

    def _give_way(self) -> None:
        if self._others.progress.stage in NEED_THE_MACHINE:
            self.jobs.stop()
