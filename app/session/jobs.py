"""The job in progress: a task on the worker thread, and whoever is to hear from it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from psygnal import Signal

from draftscope.app.analysis.labels import short_name
from draftscope.app.engine.worker import Finished, Task, Worker
from draftscope.app.errors import DraftscopeError
from draftscope.app.progress import Progress
from draftscope.app.session.notices import Notices
from draftscope.app.session.tasks import Needs, NeedsDownload, NeedsSoftware, once_prepared
from draftscope.app.settings.schema import Settings

_STOP_PATIENCE_S = 2.0
_SECONDS_BEFORE_ESTIMATING = 1.5


@dataclass(frozen=True)
class Job:
    task: Task
    receive: Callable[[list[object]], None] = lambda messages: None
    finish: Callable[[], None] = lambda: None  # however it ends
    start: Callable[[], None] = lambda: None


def download_question(sizes: dict[str, int]) -> str:
    total = sum(sizes.values())
    names = " and ".join(map(short_name, sizes))
    size = f"{total / 1e9:.1f} GB" if total >= 1e9 else f"{max(1, total / 1e6):,.0f} MB"
    return f"This needs a download of {size}: {names}."


class Jobs:
    changed = Signal()  # whether it is busy
    progressed = Signal()
    stopping = Signal()

    def __init__(self, notices: Notices) -> None:
        self.worker = Worker()
        self.progress = Progress("")
        self.make_way: Callable[[Settings | None], bool] = lambda needs: False  # True if a load should go on first
        self._notices = notices
        self._job: Job | None = None
        self._needs: Needs | None = None
        self._give_up_at: float | None = None
        self._activity = ("", 0.0, 0.0)  # what is being done, since when, and from what fraction

    @property
    def busy(self) -> bool:
        return self._job is not None

    @property
    def seconds_left(self) -> float | None:
        """Of the present activity, at its speed so far."""
        _, since, start = self._activity
        spent = time.monotonic() - since
        fraction = self.progress.fraction or 0.0
        if spent < _SECONDS_BEFORE_ESTIMATING or fraction <= start:
            return None
        return spent * (1 - fraction) / (fraction - start)

    def start(self, job: Job, needs: Needs | None = None) -> None:
        """If it needs models that aren't downloaded yet, the user is asked first."""
        self.poll()
        self._finish()
        after_previous = self.make_way(needs.settings if needs else None)
        self._job, self._needs = job, needs
        self.worker.start(once_prepared(needs, job.task) if needs else job.task, after_previous)
        job.start()
        self._report(Progress("Starting"))
        self.changed.emit()

    def stop(self) -> None:
        if self.busy and self._give_up_at is None:
            self.worker.stop()
            self._report(Progress("Stopping"))
            self._give_up_at = time.monotonic() + _STOP_PATIENCE_S
            self.stopping.emit()

    def abandon(self) -> None:
        """Ends the job at once, with what it has sent so far."""
        self.stop()
        self.poll()
        self._finish()

    def _report(self, progress: Progress) -> None:
        activity = progress.activity
        fraction = progress.fraction or 0.0
        if activity != self._activity[0] or not fraction or fraction < (self.progress.fraction or 0.0):
            self._activity = (activity, time.monotonic(), fraction)
        self.progress = progress
        self.progressed.emit()

    def _finish(self) -> None:
        job, self._job, self._give_up_at = self._job, None, None
        if job:
            try:
                job.finish()
            finally:
                self.changed.emit()

    def _offer(self, job: Job, question: str, answer: str, **consent: Any) -> None:
        assert self._needs is not None
        agreed = replace(self._needs, **consent)
        self._notices.offer(question, answer, lambda: self.start(job, agreed))

    def poll(self) -> None:
        """Hands on what the task has sent. The window calls this on a timer."""
        job = self._job
        if job is None:
            return
        progress = None
        finished = None
        others = []
        for message in self.worker.drain():
            match message:
                case Progress():
                    progress = message
                case Finished():
                    finished = message
                case NeedsDownload():
                    self._offer(job, download_question(message.sizes), "Download", may_download=True)
                case NeedsSoftware(installable=True):
                    self._offer(job, message.problem, "Install", may_install=True)
                case NeedsSoftware():
                    self._notices.fail(DraftscopeError(message.problem))
                case _:
                    others.append(message)
        while not self._notices.from_workers.empty():
            self._notices.tell(self._notices.from_workers.get())
        try:
            if others:
                job.receive(others)
        except Exception as error:  # the task's last message may be among those drained, so nothing else would end it
            self.worker.stop()
            finished = Finished(error)
        if progress and self._give_up_at is None:
            self._report(progress)
        # A stalled download or a long load can't be interrupted, so in the end we stop waiting for it.
        if finished or (self._give_up_at is not None and time.monotonic() > self._give_up_at):
            self._finish()
        if finished and finished.error:
            self._notices.fail(finished.error)
