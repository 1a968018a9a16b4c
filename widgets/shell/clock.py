"""Drives the session from Qt's timers: it moves the cursor, collects what jobs have sent, and does chores."""

import time

from PySide6.QtCore import QObject, Qt, QTimer

from draftscope.app.session.jobs.jobs import JobState
from draftscope.app.session.session import Session

_FRAME_MS = 16
_BUSY_FRAME_MS = 44  # while one of its cores draws, the whole decoder waits
_POLL_MS = 44
_IDLE_MS = 0  # Qt then runs a timer whenever no event is waiting
_LONGEST_FRAME_S = 0.25  # after a stall, motion goes on from where it was


class Clock(QObject):
    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._playback = session.playback
        self._all_jobs = session.all_jobs
        self._preloader = session.preloader
        self._frames = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._frames.timeout.connect(self._tick)
        self._polls = QTimer(self, interval=_POLL_MS)
        self._polls.timeout.connect(self._poll)
        self._ticked_at = 0.0
        self._waited_s = 0.0
        self._ticking = False
        self._playback.state_changed.connect(self._wake)
        self._playback.grown.connect(self._wake)
        for jobs in self._all_jobs:
            jobs.changed.connect(self._follow_jobs)
        self._chores = session.chores
        self._idle = QTimer(self, interval=_IDLE_MS)
        self._idle.timeout.connect(self._chores.work)
        self._chores.changed.connect(self._follow_chores)
        self._wake()

    def _follow_chores(self) -> None:
        (self._idle.start if self._chores.busy else self._idle.stop)()

    def _follow_jobs(self) -> None:
        working = any(jobs.state is not JobState.IDLE for jobs in self._all_jobs)
        (self._polls.start if working else self._polls.stop)()

    def _poll(self) -> None:
        for jobs in self._all_jobs:
            jobs.poll()

    def _schedule(self) -> None:
        idle = self._playback.idle_seconds
        if idle is not None:
            self._waited_s = idle
            frame_ms = _BUSY_FRAME_MS if self._all_jobs[0].busy or self._preloader.working else _FRAME_MS
            spent_ms = round(1000 * (time.monotonic() - self._ticked_at))
            self._frames.start(max(1, frame_ms - spent_ms, round(1000 * idle)))

    def _wake(self) -> None:
        resting = self._frames.isActive() and self._waited_s > 0
        if not self._ticking and (not self._frames.isActive() or (resting and not self._playback.idle_seconds)):
            self._ticked_at = time.monotonic()
            self._schedule()

    def _tick(self) -> None:
        now = time.monotonic()
        elapsed = now - self._ticked_at
        self._ticked_at = now
        self._ticking = True
        try:
            self._playback.advance(min(elapsed, self._waited_s + _LONGEST_FRAME_S))
        finally:
            self._ticking = False
        self._schedule()
