"""How long jobs report progress and learn that they should stop."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from draftscope.app.errors import Cancelled, DownloadNotAgreedError

Result = TypeVar("Result")

_POLL_SECONDS = 0.05
_JOINABLE_SECONDS = 60  # an older call may never return, as on a dead connection


class _Call(Generic[Result]):
    """A blocking call on a thread of its own."""

    def __init__(self, call: Callable[[], Result]) -> None:
        self.ended = threading.Event()
        self._started = time.monotonic()
        self._error: BaseException | None = None
        threading.Thread(target=self._run, args=(call,), name="draftscope-call", daemon=True).start()

    def _run(self, call: Callable[[], Result]) -> None:
        try:
            self._value = call()
        except BaseException as error:
            self._error = error
        self.ended.set()

    @property
    def joinable(self) -> bool:
        return not self.ended.is_set() and time.monotonic() - self._started < _JOINABLE_SECONDS

    def result(self) -> Result:
        if self._error is not None:
            raise self._error
        return self._value


# A call stays in here for as long as its thread or a waiter refers to it.
_calls: WeakValueDictionary[Hashable, _Call[Any]] = WeakValueDictionary()
_calls_lock = threading.Lock()


def _join_or_start(call: Callable[[], Result], key: Hashable) -> _Call[Result]:
    if key is None:
        return _Call(call)
    with _calls_lock:
        running = _calls.get(key)
        if running is None or not running.joinable:
            running = _calls[key] = _Call(call)
        return running


class Stage(Enum):
    """The part of a job that a report is about. Code goes by this, and never by a report's words."""

    WORKING = auto()
    DECODING = auto()  # a single run, which an experiment of many runs doesn't show
    WAITING = auto()  # for another job or program
    RESTARTING = auto()
    DOWNLOADING = auto()
    COMPILING = auto()
    PROBING = auto()
    LOADING = auto()
    TIMING = auto()


STEP_NAMES = {
    Stage.DOWNLOADING: "downloading",
    Stage.COMPILING: "compiling",
    Stage.PROBING: "probing",
    Stage.LOADING: "loading",
    Stage.TIMING: "timing",
}


@dataclass(frozen=True)
class Progress:
    """What a job is doing. The activity stays the same while its detail and its fraction change."""

    activity: str
    fraction: float | None = None
    detail: str = ""
    stage: Stage = Stage.WORKING
    steps: tuple[Stage, ...] = ()  # those that a first run has left, in order, with this one

    @property
    def message(self) -> str:
        return f"{self.activity}: {self.detail}" if self.detail else self.activity

    @property
    def with_outlook(self) -> str:
        """The message, and what a first run will do after this."""
        later = ", ".join(STEP_NAMES[step] for step in self.steps if step is not self.stage)
        if later:
            return f"{self.message} (first run; still to come: {later})"
        return f"{self.message} (first run only)" if self.steps else self.message


class Downloads(IntEnum):
    """What a job may fetch from the hub. Each includes those before it."""

    NONE = 0
    SMALL_FILES = 1  # configs and tokenizers
    WEIGHTS = 2


@dataclass(frozen=True)
class Monitor:
    """A job's link to whoever started it: where its progress goes, whether to stop, and what it may download."""

    listener: Callable[[Progress], None] = lambda progress: None
    cancelled: threading.Event = field(default_factory=threading.Event)
    downloads: Downloads = Downloads.WEIGHTS
    hurried: threading.Event = field(default_factory=threading.Event)  # set once a user waits for a first token

    def raise_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise Cancelled

    def send(self, progress: Progress) -> None:
        """Reports progress. Every report is also a point at which the job can be stopped."""
        self.raise_if_cancelled()
        self.listener(progress)

    def report(
        self, activity: str, fraction: float | None = None, detail: str = "", stage: Stage = Stage.WORKING
    ) -> None:
        self.send(Progress(activity, fraction, detail, stage))

    def begin_download(self, name: str, what: Downloads, size: int = 0) -> None:
        """Announces a download, or refuses one that wasn't agreed to. Every download starts here."""
        if what > self.downloads:
            raise DownloadNotAgreedError(name, size)
        self.report(f"Downloading {name}")

    def wait_for(self, call: Callable[[], Result], key: Hashable = None) -> Result:
        """Makes a blocking call stoppable. After a stop, the call runs out on its own thread.

        If it is asked for again meanwhile under the same `key`, that thread's outcome serves.
        """
        self.raise_if_cancelled()
        running = _join_or_start(call, key)
        while True:
            ended = running.ended.wait(_POLL_SECONDS)
            self.raise_if_cancelled()
            if ended:
                return running.result()
