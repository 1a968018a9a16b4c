"""One run of a job, on a thread of its own."""

import queue
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from typing import Any, Generic

from draftscope.app.engine.first_run import followed
from draftscope.app.engine.shared import WAITING_FOR_STOPPED, SharedEngine
from draftscope.app.errors import Cancelled
from draftscope.app.progress import Downloads, Monitor, Progress
from draftscope.app.session.jobs.job import Job, JobContext, Result
from draftscope.app.session.jobs.preparing import Consent, prepare, prepare_unasked

_PATIENCE_S = 3.0
_POLL_S = 0.05


class JobThread(threading.Thread, Generic[Result]):
    """A job's thread. It keeps its own results and progress, so an abandoned one can't talk to the window."""

    def __init__(
        self, job: Job[Result], consent: Consent, engine: SharedEngine, earlier: Sequence["JobThread[Any]"]
    ) -> None:
        super().__init__(name="draftscope-job", daemon=True)
        self.job = job
        self.consent = consent
        self.progress: Progress | None = None
        self._error: Exception | None = None
        self.cancelled = threading.Event()
        self.superseded = threading.Event()  # it is to end with its next result
        self.hurried = threading.Event()
        self._engine = engine
        self._earlier = earlier
        self._results = queue.SimpleQueue[Result]()

    def drain(self) -> list[Result]:
        return [self._results.get() for _ in range(self._results.qsize())]

    def take_error(self) -> Exception | None:
        """What ended the job, if it failed. It isn't kept, since its frames would keep the job's models in memory."""
        error = self._error
        self._error = None
        return error

    def _report(self, progress: Progress) -> None:
        self.progress = progress

    @property
    def _downloads(self) -> Downloads:
        if self.job.background:
            return Downloads.NONE
        return Downloads.WEIGHTS if Consent.DOWNLOAD in self.consent else Downloads.SMALL_FILES

    def run(self) -> None:
        monitor = Monitor(self._report, self.cancelled, self._downloads, self.hurried)
        # The engine goes back only once the exception is gone, whose frames hold what a stopped load has allocated.
        with ExitStack() as held:
            try:
                self._wait_for_earlier(monitor)
                self._work(monitor, held)
            except Cancelled:
                pass
            except Exception as error:
                self._error = error
        self._earlier = ()

    def _work(self, monitor: Monitor, held: ExitStack) -> None:
        job = self.job
        plan = None
        if job.needs:
            plan = prepare_unasked(job.needs, monitor) if job.background else prepare(job.needs, self.consent, monitor)
            if job.needs.software:
                monitor = held.enter_context(followed(plan.settings, monitor))
        engine = cache(lambda: held.enter_context(self._engine.borrowed(monitor)))
        for result in job.work(JobContext(monitor, engine, plan, Consent.RELOAD in self.consent)):
            self._results.put(result)
            if self.superseded.is_set():
                break

    def _wait_for_earlier(self, monitor: Monitor) -> None:
        """Waits for earlier jobs. A superseded one is loading what this one needs, so its progress is shown instead.

        One stopped job is left behind after a while, so that it can't hold up work that needs no engine. Two never are.
        """
        for other in self._earlier:
            while other.is_alive() and not other.cancelled.is_set():
                self.progress = other.progress or self.progress
                other.join(_POLL_S)
        deadline = time.monotonic() + _PATIENCE_S
        while stuck := [other for other in self._earlier if other.is_alive()]:
            if len(stuck) == 1 and time.monotonic() > deadline:
                return
            stuck[0].join(_POLL_S)
            if stuck[0].is_alive():
                monitor.send(WAITING_FOR_STOPPED)
