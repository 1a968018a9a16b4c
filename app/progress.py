"""How long jobs report progress and learn that they should stop."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import TypeVar

from app.errors import Cancelled

Result = TypeVar("Result")

_POLL_SECONDS = 0.05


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

    def wait_for(self, call: Callable[[], Result]) -> Result:
        """Makes a blocking call stoppable. After a stop, the call runs out on its own thread, unobserved."""
        outcomes: SimpleQueue[tuple[Result] | BaseException] = SimpleQueue()

        def work() -> None:
            try:
                outcomes.put((call(),))
            except BaseException as error:
                outcomes.put(error)

        threading.Thread(target=work, daemon=True).start()
        while True:
            try:
                outcome = outcomes.get(timeout=_POLL_SECONDS)
            except Empty:
                outcome = None
            if self.cancelled.is_set():
                raise Cancelled
            if isinstance(outcome, BaseException):
                raise outcome
            if outcome:
                return outcome[0]
