"""What a first run does on top of later ones: which steps are left, and taking some ahead. Needs no torch."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace

from draftscope.app.engine.options import models_of
from draftscope.app.errors import DraftscopeError
from draftscope.app.kernels import compiling
from draftscope.app.models.registry import choose_backend, is_local
from draftscope.app.progress import Monitor, Progress, Stage
from draftscope.app.settings.declaration import AUTO
from draftscope.app.settings.schema import Settings
from draftscope.app.storage import measurements
from draftscope.app.storage.cache import CacheEntry

_ORDER = (Stage.DOWNLOADING, Stage.COMPILING, Stage.PROBING, Stage.LOADING, Stage.TIMING)
_USUAL = {Stage.DOWNLOADING, Stage.LOADING}


def steps_ahead(settings: Settings) -> Mapping[Stage, Callable[[Monitor], None]]:
    """The steps that are left and need no weights. Whatever is wrong with the settings is left for a run to report."""
    with suppress(DraftscopeError):
        if names := models_of(settings):
            backend = choose_backend(names[0], settings.backend, settings.device).backend
            return backend.first_steps(settings, names)
    return {}


def _all_local(settings: Settings) -> bool:
    return all(map(is_local, models_of(settings)))


def compile_for(settings: Settings, monitor: Monitor) -> None:
    """Compiles what these models will need, sharing the work with any helper. It holds up no download."""
    if _all_local(settings) and (step := steps_ahead(settings).get(Stage.COMPILING)):
        step(monitor)


def _timed(settings: Settings) -> CacheEntry[bool]:
    drafting = (models_of(settings), settings.drafter, settings.draft_int8, settings.branches)
    return measurements.taken((settings.target_choice, drafting))


def _times(settings: Settings) -> bool:
    return settings.speculates and settings.k == AUTO


def _steps_left(settings: Settings) -> set[Stage]:
    left = {*steps_ahead(settings), Stage.LOADING}
    if not _all_local(settings):
        left.add(Stage.DOWNLOADING)
    if _times(settings) and not _timed(settings).read():
        left.add(Stage.TIMING)
    return left


class _Follower:
    """Adds the steps that are left to a run's reports, and speaks for the compiler while that holds the run up."""

    def __init__(self, settings: Settings, listener: Callable[[Progress], None]) -> None:
        self._settings = settings
        self._listener = listener
        self._lock = threading.RLock()  # a load compiles on other threads
        self._latest = Progress("Starting")
        self._compiling = 0  # the threads that are
        self._left = _steps_left(settings)
        if self._left <= _USUAL:
            self._left = set()

    def report(self, progress: Progress) -> None:
        with self._lock:
            if self._left and progress.activity != self._latest.activity:
                self._move_on(progress.stage)
            self._latest = progress
            self._tell()

    def note_compiler(self, change: int) -> None:
        with self._lock:
            self._compiling += change
            self._tell()

    def _move_on(self, stage: Stage) -> None:
        if stage is Stage.DECODING and _times(self._settings):
            _timed(self._settings).write(True)
        if stage is Stage.TIMING:
            self._left = {stage}
        elif stage is Stage.DECODING or self._latest.stage is Stage.TIMING:
            self._left = set()
        else:
            self._left = _steps_left(self._settings)

    def _tell(self) -> None:
        progress = self._latest
        if self._compiling and progress.stage not in (Stage.COMPILING, Stage.DECODING):
            progress = Progress(compiling.ACTIVITY, stage=Stage.COMPILING)
        left = self._left and self._left | {progress.stage}
        steps = tuple(step for step in _ORDER if step in left)
        if progress.stage is Stage.WORKING and steps and steps[0] in _USUAL:
            progress = replace(progress, stage=steps[0])
        self._listener(replace(progress, steps=steps))


@contextmanager
def followed(settings: Settings, monitor: Monitor) -> Iterator[Monitor]:
    """A monitor whose reports also say which steps a first run has left."""
    follower = _Follower(settings, monitor.listener)
    with compiling.heard_by(follower.note_compiler):
        yield replace(monitor, listener=follower.report)
