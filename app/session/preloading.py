"""Loads the chosen models while the user types a prompt, so that Run finds them ready."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing

from msgspec.structs import replace
from psygnal import Signal

from draftscope.app.drafters.registry import kind_named
from draftscope.app.engine.options import check_options
from draftscope.app.engine.request import Request
from draftscope.app.engine.worker import Finished, GetEngine, Task
from draftscope.app.progress import Downloads, Monitor
from draftscope.app.session.jobs import Jobs
from draftscope.app.session.playback import Playback
from draftscope.app.session.setup import Setup
from draftscope.app.session.tasks import models_of
from draftscope.app.settings.schema import Settings
from draftscope.app.storage import measurements

_SETTLING_S = 0.3  # so that stepping through a list of models loads only the last
_REHEARSAL_PROMPT = "Name three colours."
_REHEARSAL_TOKENS = 4


def _target_of(settings: Settings) -> tuple[object, ...]:
    return settings.server, settings.target.strip(), settings.device, settings.kernels


def _all_that_loads(settings: Settings) -> tuple[object, ...]:
    own = map(settings.value, kind_named(settings.drafter).settings)
    return *_target_of(settings), settings.drafter, settings.k == "auto", *own


def _preload_task(chosen: Settings, superseded: threading.Event) -> Task:
    """A few tokens of a run end it, and take the first-use costs: probes, compiled code and automatic k's timings."""
    settings = chosen.without_guesses() if kind_named(chosen.drafter).runs_user_code else chosen
    settings = replace(settings, prompt=_REHEARSAL_PROMPT, history=(), system="", max_new_tokens=_REHEARSAL_TOKENS)

    def steps(get_engine: GetEngine, monitor: Monitor) -> Generator[object, None, None]:
        from draftscope.app.models import prerequisites

        check_options(settings)
        if prerequisites.can_load_unasked(models_of(settings)):
            monitor.report("Starting torch")
            engine = get_engine()
            yield engine.models.load_target(settings, monitor)
            yield engine.load_drafter(settings, monitor)
            yield from engine.run(Request(settings), monitor)

    def task(get_engine: GetEngine, monitor: Monitor) -> Iterator[object]:
        if not superseded.wait(_SETTLING_S):
            with closing(steps(get_engine, Monitor(monitor.listener, monitor.cancelled, Downloads.NONE))) as remaining:
                for _ in remaining:
                    if superseded.is_set():
                        break
        return iter(())

    return task


class Preloader:
    """It uses the jobs' own worker while that is idle, so it never runs beside one. It reports no failure: Run will."""

    changed = Signal()

    def __init__(self, setup: Setup, jobs: Jobs, playback: Playback, allowed: Callable[[], bool]) -> None:
        self._setup = setup
        self._jobs = jobs
        self._playback = playback
        self._allowed = allowed
        self.enabled = False
        self.loading: Settings | None = None
        self.working = False  # it has found something to do
        self._touched = self._was_measuring = False
        self._tried: tuple[object, ...] = ()
        self._superseded = threading.Event()
        jobs.make_way = self._make_way
        jobs.stopping.connect(self._forget)
        setup.changed.connect(self._consider)

    def touch(self) -> None:
        """The user has turned to the prompt. From now on, the loaded models follow the choice."""
        self._touched = True
        self._consider()

    def _consider(self) -> None:
        settings = self._setup.settings
        if not (self.enabled and self._touched) or self._jobs.busy or _all_that_loads(settings) == self._tried:
            return
        if settings.server or not self._allowed():
            self.stop()
            return
        goes_on = self._make_way(settings)
        self.loading, self._superseded = settings, threading.Event()
        self._jobs.worker.start(_preload_task(settings, self._superseded), after_previous=goes_on, is_preload=True)
        self.changed.emit()

    def _make_way(self, settings: Settings | None) -> bool:
        """For work with these settings. True if the load in progress serves it too, and so should be finished."""
        before = self.loading
        self._tried = _all_that_loads(settings) if settings else ()
        self._end()
        return before is not None and settings is not None and _target_of(before) == _target_of(settings)

    def _forget(self) -> None:
        self._tried = ()

    def _end(self) -> None:
        self._superseded.set()
        if self.loading:
            self.loading, self.working, self._was_measuring = None, False, False
            self.changed.emit()

    def stop(self) -> None:
        if self.loading:
            self._jobs.worker.stop()
            self._forget()
            self._end()

    def poll(self) -> None:
        """The window calls this on a timer."""
        if self.loading is None:
            return
        messages = self._jobs.worker.drain()
        if any(isinstance(message, Finished) for message in messages):
            self._end()
        elif not self._allowed():
            self.stop()
        else:
            self._keep_measurements_clean()
            if messages and self.loading and not self.working:
                self.working = True
                self.changed.emit()

    def _keep_measurements_clean(self) -> None:
        """They are remembered, and drawing would skew them. So playback pauses, and resuming it stops them."""
        was_measuring = self._was_measuring
        self._was_measuring = measurements.under_way.is_set()
        if self._was_measuring and self._playback.playing:
            if was_measuring:
                self.stop()
            else:
                self._playback.set_playing(False)
