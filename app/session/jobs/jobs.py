"""Runs one job at a time, and hands what it sends to the window's thread."""

import time
from enum import Enum, auto
from typing import Any

from psygnal import Signal

from draftscope.app.engine.shared import SharedEngine
from draftscope.app.progress import Progress
from draftscope.app.session.jobs.job import Job
from draftscope.app.session.jobs.preparing import Consent, as_question
from draftscope.app.session.jobs.thread import JobThread
from draftscope.app.session.notices import Notices

_STOP_PATIENCE_S = 2.0
_SECONDS_BEFORE_ESTIMATING = 1.5


class JobState(Enum):
    IDLE = auto()
    BACKGROUND = auto()
    RUNNING = auto()
    STOPPING = auto()


def _same_target(one: Job[Any], other: Job[Any]) -> bool:
    if one.needs is None or other.needs is None:
        return False
    return one.needs.settings.target_choice == other.needs.settings.target_choice


class Jobs:
    """A slot for one job at a time, with its state and its progress."""

    changed = Signal()  # its state
    started = Signal(Job)
    progressed = Signal()
    polled = Signal()
    stopping = Signal()

    def __init__(self, notices: Notices) -> None:
        self.engine = SharedEngine()
        self.progress = Progress("")
        self.threads: list[JobThread[Any]] = []  # with those that were abandoned, until they end
        self._notices = notices
        self._current: JobThread[Any] | None = None
        self._give_up_at: float | None = None
        self._since = 0.0  # when the present activity began
        self._first_fraction = 0.0

    @property
    def state(self) -> JobState:
        if self._current is None:
            return JobState.IDLE
        if self._current.job.background:
            return JobState.BACKGROUND
        return JobState.RUNNING if self._give_up_at is None else JobState.STOPPING

    @property
    def busy(self) -> bool:
        """Whether a job that the user asked for is under way."""
        return self.state in (JobState.RUNNING, JobState.STOPPING)

    @property
    def seconds_left(self) -> float | None:
        """What the present activity will still take, at its speed so far."""
        spent = time.monotonic() - self._since
        fraction = self.progress.fraction or 0.0
        if spent < _SECONDS_BEFORE_ESTIMATING or fraction <= self._first_fraction:
            return None
        return spent * (1 - fraction) / (fraction - self._first_fraction)

    def start(self, job: Job[Any], consent: Consent = Consent.NOTHING) -> None:
        """Starts a job, and stops the one in progress. A background load of the same target is finished first."""
        self.poll()
        previous = self._current
        if previous and previous.job.background and _same_target(previous.job, job):
            previous.superseded.set()
            previous.hurried.set()
        else:
            self._cancel()
        self._finish()
        earlier = [thread for thread in self.threads if thread.is_alive()]
        self._current = JobThread(job, consent, self.engine, earlier)
        self.threads = [*earlier, self._current]
        self._current.start()
        job.start()
        self.started.emit(job)
        if not job.background:
            self._report(Progress("Starting"))
        self.changed.emit()

    def stop(self) -> None:
        if self.state in (JobState.IDLE, JobState.STOPPING):
            return
        self._cancel()
        if self.state is JobState.BACKGROUND:
            self._finish()
        else:
            self._report(Progress("Stopping"))
            self._give_up_at = time.monotonic() + _STOP_PATIENCE_S
        self.stopping.emit()

    def abandon(self) -> None:
        """Ends the job at once, with what it has sent so far."""
        self.stop()
        self.poll()
        self._finish()

    def shut_down(self, patience_s: float) -> bool:
        """Stops all jobs. False if a thread is still inside something that can't be interrupted."""
        self._cancel()
        for thread in self.threads:
            thread.join(patience_s / len(self.threads))
        if any(thread.is_alive() for thread in self.threads):
            return False
        self.engine.close()
        return True

    def _cancel(self) -> None:
        for thread in self.threads:
            thread.cancelled.set()

    def _report(self, progress: Progress) -> None:
        fraction = progress.fraction or 0.0
        if progress.activity != self.progress.activity or not fraction or fraction < (self.progress.fraction or 0.0):
            self._since = time.monotonic()
            self._first_fraction = fraction
        self.progress = progress
        self.progressed.emit()

    def _finish(self) -> None:
        thread = self._current
        self._current = None
        self._give_up_at = None
        if thread:
            try:
                thread.job.finish()
            finally:
                self.changed.emit()

    def poll(self) -> None:
        """Hands on what the job has sent. The window calls this on a timer."""
        thread = self._current
        if thread is None:
            return
        ended = not thread.is_alive()  # asked first, so that its last results aren't missed
        error = thread.take_error() if ended else None
        self._notices.deliver()
        try:
            if results := thread.drain():
                thread.job.receive(results)
        except Exception as failure:
            self._cancel()
            ended = True
            error = failure
        progress = thread.progress
        if progress and progress is not self.progress and self.state is not JobState.STOPPING:
            self._report(progress)
        # A stalled download or a long load can't be interrupted, so in the end we stop waiting for it.
        given_up = self._give_up_at is not None and time.monotonic() > self._give_up_at
        if (ended or given_up) and thread is self._current:
            self._finish()
        if error and not thread.job.background:
            self._explain(thread, error)
        self.polled.emit()

    def _explain(self, thread: JobThread[Any], error: Exception) -> None:
        if question := as_question(error):
            consent = thread.consent | question.consent
            self._notices.offer(str(question), question.answer, lambda: self.start(thread.job, consent))
        else:
            self._notices.fail(error)
