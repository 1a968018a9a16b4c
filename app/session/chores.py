"""Long work on files, done on the window's own thread in slices between its frames.

A second thread would hold Python's lock against every call that Qt makes to paint.
"""

import time
from collections.abc import Iterator

from psygnal import Signal

from draftscope.app.errors import DraftscopeError
from draftscope.app.session.notices import Notices

_SLICE_S = 0.015


class Chores:
    """A queue of chores, done one after another. A chore is an iterator whose steps are short."""

    changed = Signal()  # whether it is busy

    def __init__(self, notices: Notices) -> None:
        self._notices = notices
        self._due: list[Iterator[object]] = []
        self._waiting: list[Iterator[object]] = []

    @property
    def busy(self) -> bool:
        return bool(self._due or self._waiting)

    def add(self, chore: Iterator[object], can_wait: bool = False) -> None:
        """Queues a chore. One that can wait gives way to the others, and is dropped if the window closes."""
        (self._waiting if can_wait else self._due).append(chore)
        self.changed.emit()

    def cancel(self, chore: Iterator[object]) -> None:
        self._due = [each for each in self._due if each is not chore]
        self._waiting = [each for each in self._waiting if each is not chore]
        self.changed.emit()

    def work(self) -> None:
        """Does one slice of the work. The window calls this whenever it has nothing else to do."""
        deadline = time.monotonic() + _SLICE_S
        while self.busy and time.monotonic() < deadline:
            self._step()

    def finish(self) -> None:
        self._waiting = []
        while self._due:
            self._step()

    def _step(self) -> None:
        chore = (self._due or self._waiting)[0]
        try:
            next(chore)
        except StopIteration:
            self.cancel(chore)
        except DraftscopeError as error:
            self.cancel(chore)
            self._notices.fail(error)
