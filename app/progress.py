"""How long jobs report progress and learn that they should stop."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from draftscope.app.errors import Cancelled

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


@dataclass(frozen=True)
class Progress:
    message: str
    fraction: float | None = None


@dataclass
class Monitor:
    listener: Callable[[Progress], None] = lambda progress: None
    cancelled: threading.Event = field(default_factory=threading.Event)

    def report(self, message: str, fraction: float | None = None) -> None:
        """Every report is also a point at which the job can be stopped."""
        if self.cancelled.is_set():
            raise Cancelled
        self.listener(Progress(message, fraction))

    def wait_for(self, call: Callable[[], Result], key: Hashable = None) -> Result:
        """Makes a blocking call stoppable. After a stop, the call runs out on its own thread.

        If it is asked for again meanwhile under the same `key`, that thread's outcome serves.
        """
        if self.cancelled.is_set():
            raise Cancelled
        running = _join_or_start(call, key)
        while True:
            ended = running.ended.wait(_POLL_SECONDS)
            if self.cancelled.is_set():
                raise Cancelled
            if ended:
                return running.result()
